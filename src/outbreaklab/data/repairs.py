"""Undoing the reporting artefacts of daily counts. Each day is repaired from its past alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

_MEMORY = 14
# At this daily level a true zero is rarer than one day in a hundred.
_NEVER_ZERO_LEVEL = 5
_DUMP_RATIO, _DUMP_KEPT = 4, 2

KINDS = (
    "gap",
    "no report (zero)",
    "batch of several days",
    "backlog dump",
)


@dataclass(frozen=True)
class Repaired:
    """Arrays of shape (series, days).

    Attributes:
        daily: Each day's best estimate on that day.
        smooth: The mean of the last seven days, with batches spread over the days they cover.
        kind: An index into `KINDS`, or -1 where nothing was repaired.
    """

    daily: np.ndarray
    smooth: np.ndarray
    kind: np.ndarray


def repair(values: np.ndarray, *, counts: bool) -> Repaired:
    """Fill gaps; for `counts`, also spread batches over their silent days and trim dumps."""
    series, length = values.shape
    first = np.isfinite(values).argmax(axis=1)
    level = values[np.arange(series), first]
    recent = np.tile(level, (_MEMORY, 1))
    waiting, zeros = np.zeros(series, int), np.zeros(series, bool)
    age = np.arange(_MEMORY)[::-1, None]
    daily, smooth = np.empty((2, length, series))
    kind = np.full((length, series), -1, np.int8)
    for day, reported in enumerate(np.ascontiguousarray(values.T)):
        gap, usual = np.isnan(reported), counts & (level >= _NEVER_ZERO_LEVEL)
        silent = usual & (reported == 0) & (waiting < _MEMORY - 1)
        due = ~(gap | silent)
        # After blank days, only a value of several days' size is taken to include them.
        large = usual & (waiting > 1) & (waiting < _MEMORY) & (reported > (1 + waiting / 2) * level)
        batch = due & (zeros | large)
        rate = np.where(due, reported / (1 + waiting * batch), level if counts else recent[-1])
        peak = recent.max(axis=0)
        dump = usual & (day >= first + _MEMORY) & (rate > _DUMP_RATIO * peak)
        daily[day] = rate = np.where(dump, _DUMP_KEPT * peak, rate)
        recent = np.where(age <= waiting * batch, rate, np.roll(recent, -1, axis=0))
        smooth[day] = level = np.where(due, recent[-7:].mean(axis=0), level)
        for code, found in enumerate((gap & (day > first), silent, batch, dump)):
            kind[day, found] = code
        waiting, zeros = np.where(due, 0, waiting + (day > first)), ~due & (zeros | silent)
    return Repaired(daily.T, smooth.T, kind.T)


def events(
    series: pd.DataFrame, dates: np.ndarray, where: np.ndarray, **columns: np.ndarray | str
) -> pd.DataFrame:
    """A row for each true cell of `where`, with the same cell of each of `columns`."""
    rows, times = np.nonzero(where)
    cells = {
        name: cells if isinstance(cells, str) else cells[where] for name, cells in columns.items()
    }
    return series[["location", "target"]].take(rows).assign(date=dates[times], **cells)
