"""Quantiles for methods that give only a point, from their own earlier out-of-sample errors."""

import copy
import warnings
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import PositiveInt

from outbreaklab.core import Panel
from outbreaklab.evaluation import Forecaster, View
from outbreaklab.evaluation.contracts import FitsTogether
from outbreaklab.models.baseline import Baseline
from outbreaklab.options import learned, options
from outbreaklab.transforms.scaling import Roots

_FEWEST_ERRORS = 8
# A series' own errors count against this many of the panel's typical size.
_SHRINKAGE = 5


def outcomes(panel: Panel, times: np.ndarray, steps: int) -> np.ndarray:
    """What followed each of `times`, shape (series, times, steps); NaN beyond the panel."""
    padded = np.pad(panel.values, [(0, 0), (0, steps)], constant_values=np.nan)
    return padded[:, times[:, None] + np.arange(1, steps + 1)]


@options
class PointForecaster(FitsTogether, Forecaster):
    """A method that gives one number, with quantiles from its own past errors.

    Subclasses give `points`, and `learn` if they have anything to learn.

    Args:
        error_origins: How many recent origins supply errors; by default a year of weeks or
            eight weeks of days, but at most half of the history.
    """

    error_origins: PositiveInt | None = None

    spread_: np.ndarray = learned()
    error_sizes_: dict[str, float] = learned()

    @abstractmethod
    def points(self, panel: Panel, times: np.ndarray, steps: int) -> np.ndarray:
        """Forecasts of shape (series, times, steps), each from the data up to its time only.

        `times` has shape (series, times). NaN marks a forecast that cannot be made.
        """

    def learn(self, views: Sequence[View], seeds: Sequence[int]) -> list[Self]:
        """A copy for each view, ready to give `points`."""
        return [copy.copy(self) for _ in views]

    def history_needed(self, panel: Panel) -> int:
        return 2

    def can_forecast(self, view: View) -> np.ndarray:
        panel = view.panel
        current = panel.last_time() >= len(panel.dates) - 1 - view.prediction_length
        return current & (np.isfinite(panel.values).sum(axis=1) >= self.history_needed(panel))

    def fit_many(self, views: Sequence[View], seeds: Sequence[int]) -> list[Self]:
        # A second copy learns from the earlier part alone, so that its errors are out of sample.
        earlier = [replace(view, panel=self._earlier(view.panel)) for view in views]
        copies = self.learn([*views, *earlier], [*seeds, *seeds])
        fitted, trial = copies[: len(views)], copies[len(views) :]
        for model, earlier_fit, view, part in zip(fitted, trial, views, earlier, strict=True):
            model._keep_errors(earlier_fit, view, part.panel.dates[-1])
        return fitted

    def _earlier(self, panel: Panel) -> Panel:
        length = len(panel.dates)
        usual = panel.calendar.choose(daily=56, weekly=52, monthly=36)
        held = min(self.error_origins or usual, length // 2)
        held = max(0, min(held, length - self.history_needed(panel)))
        return panel.between(end=panel.dates[-1 - held])

    def _keep_errors(self, earlier_fit: Self, view: View, first_origin: np.datetime64) -> None:
        panel, steps = view.panel, 2 * view.prediction_length
        times = np.flatnonzero(panel.dates >= first_origin)
        points = earlier_fit.points(panel, np.tile(times, (len(panel), 1)), steps)
        observed = outcomes(panel, times, steps)
        roots = Roots.of(panel.values)
        errors = (
            np.abs(roots.of_values(observed) - roots.of_values(points)) / roots.top[:, None, None]
        )
        count = np.isfinite(errors).sum(axis=(1, 2))
        typical = max(np.nansum(errors) / max(count.sum(), 1), 1e-12)
        sizes = (np.nansum(errors, axis=(1, 2)) + _SHRINKAGE * typical) / (count + _SHRINKAGE)
        self.error_sizes_ = dict(zip(panel.labels, (sizes / typical).tolist(), strict=True))
        pooled = (errors * (typical / sizes)[:, None, None]).reshape(-1, steps)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            spread = np.nanquantile(pooled, np.abs(2 * np.array(view.levels) - 1), axis=0).T
        spread[np.isfinite(pooled).sum(axis=0) < _FEWEST_ERRORS] = np.nan
        self.spread_ = spread

    def predict(self, view: View, dates: np.ndarray) -> np.ndarray:
        panel, spread = view.panel, self.spread_
        steps = np.minimum(panel.steps_to(dates), len(spread)) - 1
        points = self.points(panel, panel.last_time()[:, None], len(spread))[:, 0]
        points = np.clip(np.take_along_axis(points, steps, axis=1), 0, panel.ceiling)[:, :, None]
        roots = Roots.of(panel.values)
        sizes = np.array([self.error_sizes_.get(label, 1.0) for label in panel.labels]) * roots.top
        side = np.sign(np.round(np.array(view.levels) - 0.5, 9))
        quantiles = roots.to_values(
            roots.of_values(points) + side * spread[steps] * sizes[:, None, None]
        )
        if np.isnan(spread[steps]).any():
            # Until enough errors exist, the baseline lends its width.
            width = Baseline().predict(view, dates) - panel.last_value()[:, None, None]
            quantiles = np.where(np.isnan(quantiles), np.maximum(points + width, 0), quantiles)
        return np.where(side == 0, points, quantiles)
