"""Many series on one grid, and the scale on which the networks read them."""

from dataclasses import dataclass

import numpy as np

from outbreaklab.core import Calendar
from outbreaklab.transforms.scaling import fill_forward

FEWEST_VALUES = 2


@dataclass(frozen=True, kw_only=True)
class SeriesSet:
    """Series on one calendar, from any number of panels.

    Attributes:
        values: Shape (series, steps), NaN where missing.
        panel: The panel of each series, numbered from 0 in ascending order. A panel's series are
            each other's peers.
        first_day: The date of each series' first column, in days since 1970; NaN if unknown.
        signals: Shape (series, signals, steps): other measures, which may tell of what is to come.
        population: Of each series that counts people; infinite if unknown, as is `ceiling`.
    """

    calendar: Calendar
    values: np.ndarray
    panel: np.ndarray
    first_day: np.ndarray
    signals: np.ndarray
    population: np.ndarray
    ceiling: np.ndarray


def levels(values: np.ndarray, calendar: Calendar) -> np.ndarray:
    """The values without gaps; for days, the mean of the last seven."""
    if calendar.has_weekdays:
        seen = np.isfinite(values)
        total, count = _weekly_sums(np.where(seen, values, 0)), _weekly_sums(seen)
        values = np.where(count > 0, total / np.maximum(count, 1), np.nan).astype(np.float32)
    return np.nan_to_num(fill_forward(values))


def fading(length: int, memory: float) -> np.ndarray:
    """Weights that are 1 for the newest step, and fall by a factor of e in `memory` steps."""
    return np.exp(-np.arange(length, dtype=np.float32)[::-1] / np.float32(memory))


def _weekly_sums(values: np.ndarray) -> np.ndarray:
    totals = values.cumsum(axis=1, dtype=float)
    totals[:, 7:] -= totals[:, :-7].copy()
    return np.maximum(totals, 0)
