"""The hybrid forecast: a blend of trend and wave, weighted by their earlier errors."""

import copy
import datetime as dt
import math
from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
from pydantic import PositiveInt

from outbreaklab.core import Panel
from outbreaklab.evaluation import Tags, View
from outbreaklab.executor.threads import in_chunks
from outbreaklab.models.curves.fitting import CELLS_IN_CACHE
from outbreaklab.models.curves.trend import STF, Window, curve_corrections
from outbreaklab.models.curves.wave import LTF, RECONSTRUCTION
from outbreaklab.models.point import PointForecaster, outcomes
from outbreaklab.nowcast.corrections import Corrections
from outbreaklab.options import learned, options

_WEIGHTS = np.linspace(0, 1, 11)
_FEWEST_FORECASTS = 20


@options
class Hybrid(PointForecaster):
    """Until a series is long enough for a wave curve, this is the trend alone.

    Args:
        memory: How many recent origins decide the weights.
    """

    tags = Tags(series=True, local=True)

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
            best = partial(_best_weights, trend, wave, observed)
            weights = in_chunks(best, len(panel), math.ceil(CELLS_IN_CACHE / trend[0].size), axis=0)
            model.trend_weights_ = dict(zip(panel.labels, weights, strict=True))
        return models

    @property
    def corrections(self) -> Corrections:
        return curve_corrections(self.repair)

    def points(self, panel: Panel, times: np.ndarray, steps: int) -> np.ndarray:
        trend, wave = self._both(panel, times, steps)
        known = (self.trend_weights_.get(label, np.array([0.5])) for label in panel.labels)
        weights = np.stack([own.take(np.arange(steps), mode="clip") for own in known])[:, None]
        return np.where(np.isfinite(wave), weights * trend + (1 - weights) * wave, trend)

    def remarks(self) -> list[str]:
        return [RECONSTRUCTION]


def _best_weights(
    trend: np.ndarray, wave: np.ndarray, observed: np.ndarray, rows: slice
) -> np.ndarray:
    """The trend's weight with the least absolute error, shape (rows, steps)."""
    gap, miss = trend[rows] - wave[rows], wave[rows] - observed[rows]
    known = np.isfinite(gap + miss)
    gap, miss = np.where(known, [gap, miss], 0)
    errors = [np.abs(weight * gap + miss).sum(axis=1) for weight in _WEIGHTS]
    enough = known.sum(axis=1) >= _FEWEST_FORECASTS
    return np.where(enough, _WEIGHTS[np.argmin(errors, axis=0)], 0.5)
