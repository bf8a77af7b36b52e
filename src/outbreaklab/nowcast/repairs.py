"""Undoing the reporting artefacts of daily counts. Each day is repaired from its past alone."""

from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class Repaired:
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
    series, length = values.shape
    first = np.isfinite(values).argmax(axis=1)
    level = values[np.arange(series), first].astype(float)
    recent = np.tile(level, (_MEMORY, 1))
    waiting, longest_silence = np.zeros((2, series), int)
    zeros, dumped = np.zeros(series, bool), np.full(series, np.nan)
    age = np.arange(_MEMORY)[::-1, None]
    daily, smooth, if_true = np.empty((3, length, series))
    kind, lasted = np.full((length, series), -1, np.int8), np.zeros((length, series), bool)
    for day, reported in enumerate(np.ascontiguousarray(values.T)):
        gap, usual = np.isnan(reported), counts & (level >= _NEVER_ZERO_LEVEL)
        silent = usual & (reported == 0) & (waiting < _MEMORY - 1)
        unprecedented = silent & (waiting >= longest_silence)
        stopped = unprecedented & (waiting >= _LONGEST_FIRST_SILENCE)
        due = ~(gap | silent)
        # After blank days, only a value of several days' size is taken to include them.
        large = usual & (waiting > 1) & (waiting < _MEMORY) & (reported > (1 + waiting / 2) * level)
        batch = due & (zeros | large)
        covered = np.where(batch, waiting, 0)
        rate = np.where(due, reported / (1 + covered), level if counts else recent[-1])
        peak = recent.max(axis=0)
        # A second report in a row at that height is no backlog: the level has moved.
        stepped = due & (rate > np.fmax(dumped / 2, peak)) & np.isfinite(dumped)
        dump = usual & (day >= first + _MEMORY) & (rate > _DUMP_RATIO * peak) & ~stepped
        if_true[day] = np.where(dump, rate, np.where(unprecedented & ~stopped, 0, np.nan))
        dumped = np.where(dump, rate, np.where(due, np.nan, dumped))
        rate = np.where(dump, _DUMP_KEPT * peak, rate)
        recent[:-1], recent[-1] = recent[1:], rate
        if len(rows := np.flatnonzero((covered > 0) | stepped)):
            rewritten = (age <= covered[rows]) | stepped[rows]
            recent[:, rows] = np.where(rewritten, rate[rows], recent[:, rows])
        level = np.where(due, recent[-7:].mean(axis=0), level)
        # The level is remembered through a stop, in case a batch ends it.
        daily[day], smooth[day] = rate * ~stopped, level * ~stopped
        for code, found in enumerate((gap & (day > first), silent & ~stopped, batch, dump)):
            kind[day][found] = code
        kind[day][batch & (reported == 0)] = -1
        for row in np.flatnonzero(stepped | stopped):
            lasted[day - waiting[row] - int(stepped[row]) : day, row] = True
        longest_silence = np.maximum(longest_silence, np.where(reported > 0, covered, 0))
        waiting = np.where(due | (day <= first), 0, waiting + 1)
        zeros = ~due & (zeros | silent)
    return Repaired(daily.T, smooth.T, kind.T, if_true.T, lasted.T)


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
