"""The hybrid forecast: a blend of trend and wave, weighted by their earlier errors."""

import copy
import datetime as dt
from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import PositiveInt

from outbreaklab.core import Panel
from outbreaklab.evaluation import View
from outbreaklab.models.curves.trend import STF, Window
from outbreaklab.models.curves.wave import LTF, RECONSTRUCTION
from outbreaklab.models.point import PointForecaster, outcomes
from outbreaklab.options import learned, options
from outbreaklab.transforms.changes import Changes
from outbreaklab.transforms.repairs import daily_changes

_WEIGHTS = np.linspace(0, 1, 11)
_FEWEST_FORECASTS = 20


@options
class Hybrid(PointForecaster):
    """Until a series is long enough for a wave curve, this is the trend alone.

    Args:
        memory: How many recent origins decide the weights.
    """

    window: Window | None = None
    segments: tuple[dt.date, ...] = ()
    repair: bool = True
    memory: PositiveInt = 120

    trend_weights_: dict[str, np.ndarray] = learned()

    def _both(self, panel: Panel, times: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
        return (
            STF(window=self.window, repair=self.repair).points(panel, times, steps),
            LTF(segments=self.segments, repair=self.repair).points(panel, times, steps),
        )

    def learn(self, views: Sequence[View], seeds: Sequence[int]) -> list[Self]:
        models = [copy.copy(self) for _ in views]
        for model, view in zip(models, views, strict=True):
            panel, times = view.panel, np.arange(len(view.panel.dates))[-self.memory :]
            trend, wave = self._both(panel, np.tile(times, (len(panel), 1)), view.prediction_length)
            observed = outcomes(panel, times, view.prediction_length)
            errors = [
                np.nansum(np.abs(w * trend + (1 - w) * wave - observed), axis=1) for w in _WEIGHTS
            ]
            enough = np.isfinite(trend + wave + observed).sum(axis=1) >= _FEWEST_FORECASTS
            weights = np.where(enough, _WEIGHTS[np.argmin(errors, axis=0)], 0.5)
            model.trend_weights_ = dict(zip(panel.labels, weights, strict=True))
        return models

    def changes(self, view: View) -> list[Changes]:
        return daily_changes(view.panel) if self.repair else []

    def points(self, panel: Panel, times: np.ndarray, steps: int) -> np.ndarray:
        trend, wave = self._both(panel, times, steps)
        known = (self.trend_weights_.get(label, np.array([0.5])) for label in panel.labels)
        weights = np.stack([own.take(np.arange(steps), mode="clip") for own in known])[:, None]
        return np.where(np.isfinite(wave), weights * trend + (1 - weights) * wave, trend)

    def remarks(self) -> list[str]:
        return [RECONSTRUCTION]
