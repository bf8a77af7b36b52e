"""What the adapters share: the series that a library is shown, intervals, and saving."""

import copy
import logging
import warnings
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from outbreaklab.core import Panel
from outbreaklab.core.recipe import Recipe, recipe
from outbreaklab.errors import UserError, described
from outbreaklab.evaluation import Tags, View
from outbreaklab.models.point import PointForecaster
from outbreaklab.options import learned, options
from outbreaklab.transforms.quantiles import interpolation
from outbreaklab.transforms.scaling import Roots, fill_forward

if TYPE_CHECKING:
    from torch import nn

QUIET_TRAINER = dict.fromkeys(
    ("logger", "enable_progress_bar", "enable_model_summary", "enable_checkpointing"), False
)
TARGET = "y"


@dataclass(frozen=True)
class History:
    """One series without gaps. `frame` has its dates as index, and `TARGET` and any signals."""

    frame: pd.DataFrame
    static: pd.Series


@options
class Adapter(PointForecaster):
    """Gives a model's own quantiles if it has any, and otherwise those of its past errors.

    Args:
        model: The library's class with its arguments, from which each fit builds a new one.
        roots: Whether it sees fourth roots over each series' peak, in place of the values.
    """

    tags = Tags(series=True, covariates=True)

    model: Recipe = recipe()
    roots: bool = False
    error_origins: PositiveInt | None = 12

    trained_on_: Panel = learned()
    seed_: int = learned()
    steps_: int = learned()
    weights_: dict[str, np.ndarray] = learned()

    @abstractmethod
    def train(self, histories: list[History], *, briefly: bool) -> Any:
        """The library's fitted object. `briefly` makes one update, for weights that are replaced."""

    @abstractmethod
    def network(self, fitted: Any) -> nn.Module | None: ...

    @abstractmethod
    def infer(self, histories: list[History], steps: int) -> tuple[np.ndarray, Sequence[float]]:
        """Shape (histories, at most `steps`, levels), and those levels: 0.5 for a point."""

    @property
    @abstractmethod
    def is_probabilistic(self) -> bool: ...

    @contextmanager
    def in_library(self) -> Iterator[None]:
        before = logging.root.manager.disable
        logging.disable(logging.ERROR)
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except UserError:
            raise
        except Exception as error:
            raise UserError(
                f"{self.model.config['_target_']} failed: {described(error)}"
            ) from error
        finally:
            logging.disable(before)

    @cached_property
    def _untrained(self) -> Any:
        with self.in_library():
            return self.model.build("model")

    def _long_enough(self, panel: Panel, times: np.ndarray) -> np.ndarray:
        first = np.isfinite(panel.values).argmax(axis=1)
        return times - first[:, None] + 1 >= self.history_needed(panel)

    def _histories(self, panel: Panel, times: np.ndarray, scale: Roots) -> list[History]:
        """For each of `times`, of shape (series, any), that has enough before it."""
        values = fill_forward(panel.values)
        values = scale.of_values(values) / scale.top[:, None] if self.roots else values
        week = pd.offsets.Week(weekday=pd.Timestamp(panel.start).day_of_week)
        frequency = panel.calendar.choose(daily="D", weekly=week.freqstr, monthly="ME")
        dates = pd.DatetimeIndex(panel.dates, freq=frequency)
        names = self.trained_on_.static_names
        static, first = panel.static_values(names), np.isfinite(panel.values).argmax(axis=1)
        histories = []
        for row, usable in enumerate(self._long_enough(panel, times)):
            signals = pd.DataFrame(panel.cube[row, :, 1:], dates, list(panel.signals))
            signals = signals.reindex(columns=list(self.trained_on_.signals)).ffill().fillna(0)
            frame = signals.assign(**{TARGET: values[row]}).astype(np.float32)
            own = pd.Series(np.nan_to_num(static[row]), names, np.float32)
            histories += [History(frame[first[row] : time + 1], own) for time in times[row, usable]]
        return histories

    def _trained(self, *, briefly: bool) -> Any:
        panel = self.trained_on_
        histories = self._histories(panel, panel.last_time()[:, None], Roots.of(panel.values))
        with self.in_library():
            return self.train(histories, briefly=briefly)

    def learn(self, views: Sequence[View], seeds: Sequence[int]) -> list[Self]:
        models = [copy.copy(self) for _ in views]
        for model, view, seed in zip(models, views, seeds, strict=True):
            model.trained_on_ = replace(view.panel, releases=None, repaired=None)
            model.seed_, model.steps_ = seed, view.prediction_length
            vars(model)["_fitted"] = model._trained(briefly=False)
            network = model.network(model._fitted)
            state = network.state_dict() if network else {}
            model.weights_ = {name: tensor.cpu().numpy() for name, tensor in state.items()}
        return models

    @cached_property
    def _fitted(self) -> Any:
        """After loading. Both libraries save only pickles, and build their networks only in `fit`."""
        fitted = self._trained(briefly=bool(self.weights_))
        if network := self.network(fitted):
            import torch

            network.load_state_dict(
                {name: torch.tensor(own) for name, own in self.weights_.items()}
            )
        return fitted

    def _forecasts(
        self, panel: Panel, times: np.ndarray, steps: int
    ) -> tuple[np.ndarray, Sequence[float]]:
        """Shape (series, times, steps, levels). Steps beyond the model's last repeat that one."""
        scale = Roots.of(panel.values[:, : int(times.min(axis=1).max()) + 1])
        if not (histories := self._histories(panel, times, scale)):
            return np.full((*times.shape, steps, 1), np.nan), (0.5,)
        with self.in_library():
            made, levels = self.infer(histories, steps)
        whole = np.full((*times.shape, steps, len(levels)), np.nan)
        whole[self._long_enough(panel, times)] = made[
            :, np.arange(steps).clip(max=made.shape[1] - 1)
        ]
        return scale.to_values(
            whole * scale.top[:, None, None, None]
        ) if self.roots else whole, levels

    def points(self, panel: Panel, times: np.ndarray, steps: int) -> np.ndarray:
        return self._forecasts(panel, times, steps)[0][..., 0]

    def fit_many(self, views: Sequence[View], seeds: Sequence[int]) -> list[Self]:
        return self.learn(views, seeds) if self.is_probabilistic else super().fit_many(views, seeds)

    def predict(self, view: View, dates: np.ndarray) -> np.ndarray:
        if not self.is_probabilistic:
            return super().predict(view, dates)
        panel, steps = view.panel, np.minimum(view.panel.steps_to(dates), 2 * len(dates))
        made, levels = self._forecasts(panel, panel.last_time()[:, None], int(steps.max()))
        made = np.take_along_axis(np.sort(made[:, 0]), steps[:, :, None] - 1, axis=1)
        return made @ interpolation(levels, view.levels)

    def imports(self) -> list[str]:
        return list(self.model.unnamed_parts())
