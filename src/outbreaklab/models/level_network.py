"""Networks as the papers use them: scaled values in, scaled values out, one fit for each place."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from outbreaklab.core import Panel
from outbreaklab.core.storage import Storable
from outbreaklab.evaluation import View
from outbreaklab.models.point import PointForecaster, outcomes
from outbreaklab.options import learned, options
from outbreaklab.training.architectures import Shape
from outbreaklab.training.fitting import FittedNetworks, Trainable, fit_networks
from outbreaklab.training.transfer import Rows, TrainingData
from outbreaklab.transforms.scaling import fill_forward

_CHOICE_SHARE = 0.2


@dataclass(frozen=True)
class Group(Storable):
    """The series that one network takes in and gives out, with their scaling."""

    labels: list[str]
    offset: np.ndarray
    spread: np.ndarray

    def scaled(self, values: np.ndarray) -> np.ndarray:
        return ((values.T - self.offset) / self.spread).T

    def inputs(self, values: np.ndarray, times: np.ndarray, window: int) -> np.ndarray:
        """Rows of `window` steps of every series, oldest step first."""
        lags = np.maximum(times[:, None] - np.arange(window)[::-1], 0)
        return self.scaled(fill_forward(values)).T[lags].reshape(len(times), -1).astype(np.float32)


@options
class LevelNetwork(PointForecaster):
    """A network that maps a window of scaled values to the next ones.

    Args:
        windows: Input lengths. Of several, the best on the last fifth of the history is refitted.
        joint: Whether all targets of a location go in and come out together.
    """

    network: Trainable
    windows: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (3,)
    joint: bool = True
    scaling: Literal["minmax", "standard"] = "minmax"
    loss: Literal["huber", "mse", "mae"] = "huber"

    fits_: list[tuple[Group, FittedNetworks]] = learned()

    def history_needed(self, panel: Panel) -> int:
        return max(self.windows) + 5

    def can_forecast(self, view: View) -> np.ndarray:
        able = super().can_forecast(view)
        if "fits_" not in vars(self):
            return able
        labels = pd.Index(view.panel.labels)
        whole = [group.labels for group, _ in self.fits_ if set(group.labels) <= set(labels)]
        return able & labels.isin([label for names in whole for label in names])

    def learn(self, views: Sequence[View], seeds: Sequence[int]) -> list[Self]:
        fits = [(n, group) for n, view in enumerate(views) for group in self._groups(view.panel)]
        own_seeds = [seeds[n] for n, _ in fits]

        def train(network: Trainable, windows: Sequence[int]) -> list[FittedNetworks]:
            pairs = [
                _training_data(views[n], group, window)
                for (n, group), window in zip(fits, windows, strict=True)
            ]
            return fit_networks(
                [network] * len(pairs),
                [pair[0] for pair in pairs],
                [pair[1] for pair in pairs],
                own_seeds,
                self.loss,
            )

        chosen = np.zeros(len(fits), int)
        if len(self.windows) > 1 and fits:
            trial = copy.copy(self.network)
            trial.training = replace(
                trial.training, validation=_CHOICE_SHARE, validate_on="tail", members=1
            )
            losses = [
                [fit.losses["validation"].min() for fit in train(trial, [w] * len(fits))]
                for w in self.windows
            ]
            chosen = np.argmin(losses, axis=0)
        models = [copy.copy(self) for _ in views]
        for model in models:
            model.fits_ = []
        for (n, group), networks in zip(
            fits, train(self.network, [self.windows[n] for n in chosen]), strict=True
        ):
            models[n].fits_.append((group, networks))
        return models

    def _groups(self, panel: Panel) -> list[Group]:
        usable = panel.series[np.isfinite(panel.values).sum(axis=1) >= self.history_needed(panel)]
        groups = []
        for _, series in usable.groupby(["location"] if self.joint else ["location", "target"]):
            values = panel.values[series.index]
            if self.scaling == "minmax":
                offset = np.nanmin(values, axis=1)
                spread = np.nanmax(values, axis=1) - offset
            else:
                offset, spread = np.nanmean(values, axis=1), np.nanstd(values, axis=1)
            groups.append(Group([panel.labels[row] for row in series.index], offset, spread + 1e-9))
        return groups

    def points(self, panel: Panel, times: np.ndarray, steps: int) -> np.ndarray:
        points, labels = np.full((*times.shape, steps), np.nan), pd.Index(panel.labels)
        for group, networks in self.fits_:
            rows, shape = labels.get_indexer(group.labels), networks.shape
            if (rows < 0).any():
                continue
            distinct, where = np.unique(times[rows], return_inverse=True)
            outputs = networks.outputs(
                self.network, group.inputs(panel.values[rows], distinct, shape.window)
            )
            outputs = outputs.mean(axis=0).reshape(
                len(distinct), len(rows), shape.prediction_length
            )
            own = outputs[where, np.arange(len(rows))[:, None]].take(
                np.arange(steps), axis=2, mode="clip"
            )
            points[rows] = (own.T * group.spread + group.offset).T
        return points

    def losses(self) -> pd.DataFrame | None:
        return pd.concat([networks.losses for _, networks in self.fits_]) if self.fits_ else None


def _training_data(view: View, group: Group, window: int) -> tuple[TrainingData, Shape]:
    panel = view.panel
    rows, times = (
        pd.Index(panel.labels).get_indexer(group.labels),
        np.arange(window - 1, len(panel.dates) - 1),
    )
    future = (
        group.scaled(outcomes(panel, times, view.prediction_length)[rows])
        .transpose(1, 0, 2)
        .reshape(len(times), -1)
    )
    keep = np.isfinite(future).any(axis=1)
    inputs = group.inputs(panel.values[rows], times[keep], window)
    shape = Shape(
        inputs=inputs.shape[1],
        window=window,
        channels=len(rows),
        prediction_length=view.prediction_length,
        per_step=len(rows),
    )
    return TrainingData(Rows(inputs, future[keep].astype(np.float32), times[keep])), shape
