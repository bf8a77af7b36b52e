"""Many series on one grid, and the stretch of its own past that a forecast of each one reads."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from outbreaklab.core.calendar import Frequency
from outbreaklab.transforms.scaling import fill_forward

YEAR = 365.2425
DAYS: dict[Frequency, float] = {"daily": 1.0, "weekly": 7.0, "monthly": YEAR / 12}
FEWEST_VALUES = 2
CONTEXT_LENGTH = 164
"""Steps that a forecast reads: three years of weeks, and a little more."""

_PEAK_DECAY = 0.005
_LARGEST_PEER_CHANGE = 1.5


@dataclass(frozen=True, kw_only=True)
class SeriesSet:
    """Series of one frequency, from any number of panels.

    Attributes:
        values: Shape (series, steps), NaN where missing.
        panel: The panel of each series, numbered from 0 in ascending order. A panel's series are
            each other's peers.
        first_day: The date of each series' first column, in days since 1970; NaN if unknown.
        signal: A covariate of each series, shaped like `values`.
    """

    frequency: Frequency
    values: np.ndarray
    panel: np.ndarray
    first_day: np.ndarray
    signal: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Context:
    """What is known at some origins. Paths have shape (rows, `CONTEXT_LENGTH`), oldest first.

    Attributes:
        peer_change: The mean change in log value over the other locations.
        peer_height: Their mean log distance below their own peaks, at the origin.
        peer_count: How many of them reported at the origin, weighted by the size of their values.
        day: The origin in days since 1970; NaN if unknown.
        provisional: Whether the newest values may still be revised.
    """

    frequency: Frequency
    values: np.ndarray
    signal: np.ndarray
    peer_change: np.ndarray
    peer_height: np.ndarray
    peer_count: np.ndarray
    day: np.ndarray
    provisional: np.ndarray


def context_at(series: SeriesSet, rows: np.ndarray, times: np.ndarray) -> Context:
    """The context of series `rows` at columns `times`. Nothing later reaches it."""
    change, height, count = _peers(series)
    return Context(
        frequency=series.frequency,
        values=_past(series.values, rows, times, np.nan),
        signal=_past(series.signal, rows, times, np.nan),
        peer_change=_past(change, rows, times, 0.0),
        peer_height=height[rows, times],
        peer_count=count[rows, times],
        day=series.first_day[rows] + DAYS[series.frequency] * times,
        provisional=np.zeros(len(rows), bool),
    )


def levels(values: np.ndarray, frequency: Frequency) -> np.ndarray:
    """The values without gaps; for days, the mean of the last seven."""
    if frequency == "daily":
        seen = np.isfinite(values)
        total, count = _weekly_sums(np.where(seen, values, 0)), _weekly_sums(seen)
        values = np.where(count > 0, total / np.maximum(count, 1), np.nan).astype(np.float32)
    return np.nan_to_num(fill_forward(values))


def resolution(values: np.ndarray) -> np.ndarray:
    """What one more case adds to each series, as judged at each step from the steps up to it.

    It is added before a logarithm is taken, so that rates and counts treat a zero alike.
    """
    peak = np.fmax.accumulate(values, axis=1)
    gaps = np.abs(np.diff(values, axis=1, prepend=np.float32(0)))
    smallest = np.minimum.accumulate(np.where(gaps > 0, gaps, np.inf), axis=1)
    fractional = np.logical_or.accumulate(np.abs(values - np.rint(values)) > 0, axis=1)
    unit = np.where(fractional, np.minimum(smallest, 0.25 * peak), 1)
    return np.fmax(unit, 3e-4 * peak)


def _weekly_sums(values: np.ndarray) -> np.ndarray:
    totals = values.cumsum(axis=1, dtype=float)
    totals[:, 7:] -= totals[:, :-7].copy()
    return np.maximum(totals, 0)


def _past(array: np.ndarray, rows: np.ndarray, times: np.ndarray, fill: float) -> np.ndarray:
    padded = np.pad(array, [(0, 0), (CONTEXT_LENGTH - 1, 0)], constant_values=fill)
    return sliding_window_view(padded, CONTEXT_LENGTH, axis=1)[rows, times]


def _peers(series: SeriesSet) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The change, height and count of each series' peers at every step."""
    starts = np.flatnonzero(np.diff(series.panel, prepend=-1))
    if len(starts) == len(series.panel):
        return (np.zeros_like(series.values),) * 3

    def others(array: np.ndarray) -> np.ndarray:
        return np.add.reduceat(array, starts)[series.panel] - array

    seen = np.isfinite(series.values)
    level, unit = levels(series.values, series.frequency), resolution(series.values)
    before = np.hstack([level[:, :1], level[:, :-1]])
    change = np.log((level + unit) / (before + unit))
    change = np.clip(change, -_LARGEST_PEER_CHANGE, _LARGEST_PEER_CHANGE)
    # Small counts say little. Both ends of a change set its weight, or rises would count for more.
    weight = (level + before) / (level + before + 20 * unit) * seen
    weight[:, 1:] *= seen[:, :-1]
    weight[:, 0] = 0
    ramp = _PEAK_DECAY * np.arange(level.shape[1], dtype=np.float32)
    tilted = np.log(level + unit) + ramp
    height = tilted - np.maximum.accumulate(np.where(seen, tilted, -np.inf), axis=1)
    height = np.where(seen, np.maximum(height, -5), 0)
    count = np.maximum(others(weight), 0)
    return (
        others(weight * change) / (count + 0.1),
        others(height) / np.maximum(others(seen.astype(np.float32)), 1),
        count,
    )
