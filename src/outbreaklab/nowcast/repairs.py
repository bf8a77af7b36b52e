"""Undoing the reporting artefacts of daily counts. Each day is repaired from its past alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from outbreaklab.core.panel import Panel, Repairs
from outbreaklab.transforms.changes import Changes

_MEMORY = 14
# At this daily level a true zero is rarer than one day in a hundred.
_NEVER_ZERO_LEVEL = 5
_DUMP_RATIO, _DUMP_KEPT = 4, 2
# A place that turns to weekly reports is silent for this long.
_LONGEST_FIRST_SILENCE = 6
_HABIT_DAYS = 4 * _MEMORY

GAP, NO_REPORT, BATCH, DUMP = range(4)
KINDS = ("gap", "no report (zero)", "batch of several days", "backlog dump")
_LASTING = "start of a lasting change, believed once it lasted"


class Repaired(NamedTuple):
    """Daily series without their reporting artefacts, as arrays of shape (series, days).

    Args:
        daily: Each day's best estimate on that day.
        smooth: The mean of the last seven days, with batches spread over the days they cover.
        kind: An index into `KINDS`, or -1 where nothing was repaired.
        if_true: For a repair that has no precedent in its series, the day's rate if the report
            was true after all; NaN elsewhere.
        lasted: The repairs that later days showed to be the start of a step or a stop.
    """

    daily: np.ndarray
    smooth: np.ndarray
    kind: np.ndarray
    if_true: np.ndarray
    lasted: np.ndarray


_REPAIRED: WeakKeyDictionary[Panel, Repaired] = WeakKeyDictionary()


def _repaired(panel: Panel) -> Repaired:
    """Worked out once for each panel, since every origin has the same donors."""
    if panel not in _REPAIRED:
        _REPAIRED[panel] = repair(panel.values, counts=np.isinf(panel.ceiling))
    return _REPAIRED[panel]


def with_repairs(panel: Panel, *, believed: bool = False) -> Panel:
    """A daily panel with its `repaired` set. If `believed`, a doubted newest value stays true."""
    if not panel.calendar.has_weekdays:
        return panel
    found = _repaired(panel)
    repaired = np.stack([found.daily, found.smooth, found.kind == NO_REPORT])
    if believed:
        rows = np.flatnonzero(np.isfinite(found.if_true[np.arange(len(panel)), panel.last_time()]))
        times = panel.last_time()[rows]
        repaired[:, rows, times] = np.outer([1, 1, 0], found.if_true[rows, times])
    return replace(panel, repaired=Repairs(*repaired))


def repair(values: np.ndarray, *, counts: bool) -> Repaired:
    """Fill gaps; for `counts`, also spread batches over their silent days and trim one-day dumps."""
    found = Repaired(
        daily=np.empty(values.shape),
        smooth=np.empty(values.shape),
        kind=np.full(values.shape, -1, np.int8),
        if_true=np.full(values.shape, np.nan),
        lasted=np.zeros(values.shape, bool),
    )
    days, firsts = np.array(values, float, order="C"), np.isfinite(values).argmax(axis=1)
    for row, first in enumerate(firsts):
        recent = np.full(_MEMORY + days.shape[1], days[row, first])
        _compiled()(days[row], first, bool(counts), recent, *(own[row] for own in found))
    return found


@cache
def _compiled() -> Callable[..., None]:
    """Each day depends on the repairs before it, so NumPy cannot do the days at once."""
    import numba

    return numba.njit(_repair_series)


def _repair_series(
    values: np.ndarray,
    first: int,
    counts: bool,
    rates: np.ndarray,
    daily: np.ndarray,
    smooth: np.ndarray,
    kind: np.ndarray,
    if_true: np.ndarray,
    lasted: np.ndarray,
) -> None:
    """Fill one row of each array of `Repaired`.

    Args:
        first: The day of the first value.
        rates: Room for each day's rate as later days revise it, after `_MEMORY` of that value.
    """
    level, dumped = rates[0], np.nan
    waiting, longest_silence, zeros = 0, 0, False
    for day in range(len(values)):
        reported, today = values[day], day + _MEMORY
        gap, usual = reported != reported, counts and level >= _NEVER_ZERO_LEVEL
        stopped = False
        if gap or (usual and reported == 0 and waiting < _MEMORY - 1):
            rates[today] = level if counts else rates[today - 1]
            unprecedented = not gap and waiting >= longest_silence
            stopped = unprecedented and waiting >= _LONGEST_FIRST_SILENCE
            if stopped:
                for before in range(day - waiting, day):
                    lasted[before] = True
            elif day > first:
                kind[day] = GAP if gap else NO_REPORT
                if_true[day] = 0 if unprecedented else np.nan
            waiting, zeros = waiting + (day > first), zeros or not gap
        else:
            # After blank days, only a value of several days' size is taken to include them.
            large = usual and 1 < waiting < _MEMORY and reported > (1 + waiting / 2) * level
            covered = waiting if zeros or large else 0
            if (zeros or large) and reported != 0:
                kind[day] = BATCH
            rate, peak = reported / (1 + covered), rates[day]
            for before in range(day, today):
                peak = rates[before] if rates[before] > peak else peak
            # A second report in a row at that height is no backlog: the level has moved.
            stepped, dumped = rate > dumped / 2 and rate > peak, np.nan
            if stepped:
                for before in range(day - waiting - 1, day):
                    lasted[before] = True
            elif usual and day >= first + _MEMORY and rate > _DUMP_RATIO * peak:
                kind[day], if_true[day], dumped, rate = DUMP, rate, rate, _DUMP_KEPT * peak
            for before in range(day + 1 if stepped else today - covered, today + 1):
                rates[before] = rate
            level = 0.0
            for before in range(today - 6, today + 1):
                level += rates[before]
            level /= 7
            if reported > 0 and covered > longest_silence:
                longest_silence = covered
            waiting, zeros = 0, False
        # The level is remembered through a stop, in case a batch ends it.
        daily[day], smooth[day] = (0.0, 0.0) if stopped else (rates[today], level)


def daily_changes(panel: Panel) -> list[Changes]:
    """What `with_repairs` changes."""
    if not panel.calendar.has_weekdays:
        return []
    found = _repaired(panel)
    changed = (found.kind >= 0) & (np.arange(len(panel.dates)) <= panel.last_time()[:, None])
    lasting = found.lasted & np.isin(found.kind, (NO_REPORT, DUMP))
    kinds = {name: ~lasting & (found.kind == code) for code, name in enumerate(KINDS)}
    return [
        Changes(name, panel, changed & where, found.daily)
        for name, where in ({_LASTING: lasting} | kinds).items()
    ]


def daily_doubts(panel: Panel) -> list[Changes]:
    """The newest repairs that have no precedent, each with the silence that led up to it."""
    if not (changes := daily_changes(panel)):
        return []
    found, days, last = _repaired(panel), np.arange(len(panel.dates)), panel.last_time()[:, None]
    open_days = np.isin(found.kind, (GAP, NO_REPORT)) | (days >= last)
    newest = np.logical_and.accumulate(open_days[:, ::-1], axis=1)[:, ::-1]
    doubted = newest & np.isfinite(np.take_along_axis(found.if_true, last, axis=1))
    return [replace(own, where=own.where & doubted) for own in changes]


def lone_backlogs(panel: Panel) -> list[Changes]:
    """A recent batch with the silence before it, spread evenly, where it is a series' only one.

    Models learn a series' habits of reporting, and would take that one for a new habit.
    """
    if not panel.calendar.has_weekdays:
        return []
    found, used = _repaired(panel), panel.values.copy()
    kind, days = found.kind, np.arange(len(panel.dates))
    batches = (kind == BATCH) & (days >= len(days) - _HABIT_DAYS)
    for row in np.flatnonzero(batches.sum(axis=1) == 1):
        last = batches[row].argmax()
        first = np.flatnonzero(~np.isin(kind[row, :last], (GAP, NO_REPORT)))[-1] + 1
        used[row, first : last + 1] = found.daily[row, last]
    changed, used = np.isfinite(used) & (used != panel.values), panel.bounded(used)
    return [
        Changes(KINDS[code], panel, changed & (kind == code), used)
        for code in (GAP, NO_REPORT, BATCH)
    ]
