"""The naive forecast that every score stands beside."""

from functools import cache, partial

import numpy as np
from pydantic import PositiveInt

from outbreaklab.evaluation import Forecaster, TableModel, Tags, View
from outbreaklab.executor.threads import in_chunks
from outbreaklab.options import options
from outbreaklab.tables.baseline import Constant

_PATHS = 2048
_SERIES_PER_CHUNK = 64


@options
class Baseline(Forecaster):
    """The last value, spread by sums of past one-step changes taken in both directions.

    Args:
        window: How many recent changes to draw from; all by default.

    Example:
        >>> Baseline(window=8).window
        8
    """

    tags = Tags(series=True, tables=True, naive=True)

    window: PositiveInt | None = None

    def predict(self, view: View, dates: np.ndarray) -> np.ndarray:
        panel, levels = view.panel, np.array(view.levels)
        steps = panel.steps_to(dates)
        walked = np.minimum(steps, view.prediction_length)
        sizes = np.abs(np.diff(panel.values, prepend=np.nan))[:, -(self.window or 0) :]
        walk = partial(_walk, steps=view.prediction_length, shares=np.abs(2 * levels - 1))
        spread = in_chunks(lambda rows: walk(sizes[rows]), len(sizes), _SERIES_PER_CHUNK, axis=0)
        spread = np.take_along_axis(spread, walked[:, :, None] - 1, axis=1)
        # For series that are behind, a random walk widens with the root of the distance.
        spread *= np.sqrt(steps / walked)[:, :, None] * np.sign(np.round(levels - 0.5, 9))
        return np.maximum(panel.last_value()[:, None, None] + spread, 0)

    def for_table(self, classifies: bool) -> TableModel:
        return Constant()


@options
class NowcastBaseline(Baseline):
    """The baseline from the nowcast, which is the fair yardstick where reports come late."""

    tags = Tags(series=True)


@cache
def _orders(steps: int) -> list[np.ndarray]:
    """Every step deals out the same changes in another fixed order, so nothing is left to chance."""
    dealer = np.random.default_rng(0)
    return [dealer.permutation(_PATHS) for _ in range(steps)]


def _walk(sizes: np.ndarray, steps: int, shares: np.ndarray) -> np.ndarray:
    """The distance within which `shares` of the walks stay, shape (series, steps, shares)."""
    count = np.isfinite(sizes).sum(axis=1, keepdims=True)
    ranks = ((np.arange(_PATHS // 2) + 0.5) / (_PATHS // 2) * count).astype(int)
    typical = np.nan_to_num(np.take_along_axis(np.sort(sizes, axis=1), ranks, axis=1))
    changes = np.hstack([typical, -typical], dtype=np.float32)
    picks = np.minimum((shares * _PATHS).astype(int), _PATHS - 1)
    position, spread = np.zeros_like(changes), []
    for order in _orders(steps):
        position += changes.take(order, axis=1)
        (distance := np.abs(position)).sort(axis=1)
        spread.append(distance[:, picks])
    return np.stack(spread, axis=1, dtype=float)
