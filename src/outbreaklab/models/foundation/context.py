"""What is known of a series and its peers at an origin. Nothing later reaches it."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from outbreaklab.core import Calendar
from outbreaklab.models.foundation.series import SeriesSet, levels
from outbreaklab.transforms.scaling import resolution

RECENT = 164
"""Steps of which most inputs are made: three years of weeks, and a little more."""
HISTORY, PEER_HISTORY, SIGNAL_HISTORY = 324, 216, 96
"""Steps in which earlier years and a signal's lead are looked for: six years of a series' own weeks."""

_PEAK_DECAY, _TROUGH_DECAY = 0.005, 0.04
_LARGEST_PEER_CHANGE = 1.5
_PEER_STATES = (
    *("peer count", "peer height", "peers falling", "peers' disagreement"),
    *("leaders' change", "leaders' growth", "leaders' rise"),
)


@dataclass(frozen=True, kw_only=True)
class Context:
    """A row for each origin. Paths have the oldest step first.

    Attributes:
        values: Shape (rows, `HISTORY`).
        signals: Shape (rows, signals, `SIGNAL_HISTORY`).
        peer_change: Shape (rows, `PEER_HISTORY`): the mean change in log value over the other locations.
        peers: The state of those at the origin, by name. Leaders are the ones that have risen most.
        day: The origin in days since 1970; NaN if unknown.
        provisional: Whether the newest values may still be revised.
    """

    calendar: Calendar
    values: np.ndarray
    signals: np.ndarray
    peer_change: np.ndarray
    peers: dict[str, np.ndarray]
    day: np.ndarray
    provisional: np.ndarray
    population: np.ndarray
    ceiling: np.ndarray


def context_at(series: SeriesSet, rows: np.ndarray, times: np.ndarray) -> Context:
    """The context of series `rows` at columns `times`."""
    first = max(0, int(times.min()) + 1 - PEER_HISTORY)
    change, states = _peers(series, np.s_[:, first:])
    return Context(
        calendar=series.calendar,
        values=_past(series.values, HISTORY, np.nan)[rows, times],
        signals=_past(series.signals, SIGNAL_HISTORY, np.nan)[rows, :, times],
        peer_change=_past(change, PEER_HISTORY, 0.0)[rows, times - first],
        peers={
            name: own[rows, times - first] for name, own in zip(_PEER_STATES, states, strict=True)
        },
        day=series.first_day[rows] + series.calendar.mean_days * times,
        provisional=np.zeros(len(rows), bool),
        population=series.population[rows],
        ceiling=series.ceiling[rows],
    )


def rises(logs: np.ndarray, calendar: Calendar) -> np.ndarray:
    """How far each log value lies above its last trough, which is slowly forgotten."""
    pace = np.float32(_TROUGH_DECAY * calendar.mean_days / 7)
    tilted = logs - pace * np.arange(logs.shape[1], dtype=np.float32)
    return tilted - np.minimum.accumulate(tilted, axis=1)


def _past(array: np.ndarray, length: int, fill: float) -> np.ndarray:
    """For each step of the last axis, the `length` steps up to it."""
    padded = np.pad(array, [*[(0, 0)] * (array.ndim - 1), (length - 1, 0)], constant_values=fill)
    return sliding_window_view(padded, length, axis=-1)


def _peers(series: SeriesSet, span: tuple[slice, slice]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The change of each series' peers at every step, and their `_PEER_STATES`."""
    starts, values = np.flatnonzero(np.diff(series.panel, prepend=-1)), series.values[span]
    if len(starts) == len(series.panel):
        return np.zeros_like(values), [np.zeros_like(values)] * len(_PEER_STATES)

    def others(array: np.ndarray) -> np.ndarray:
        return np.add.reduceat(array, starts)[series.panel] - array

    seen, steps = np.isfinite(values), np.arange(values.shape[1])
    level, unit = levels(values, series.calendar), resolution(values)
    before, earlier = (
        level[:, np.maximum(steps - n, 0)] for n in (1, series.calendar.steps_in(7) + 1)
    )
    change, growth = (
        np.log((level + unit) / (then + unit)).clip(-_LARGEST_PEER_CHANGE, _LARGEST_PEER_CHANGE)
        for then in (before, earlier)
    )
    # Small counts say little. Both ends of a change set its weight, or rises would count for more.
    weight = (level + before) / (level + before + 20 * unit) * seen
    weight[:, 1:] *= seen[:, :-1]
    weight[:, 0] = 0
    logs = np.log(level + unit)
    tilted = logs + _PEAK_DECAY * steps.astype(np.float32)
    height = tilted - np.maximum.accumulate(np.where(seen, tilted, -np.inf), axis=1)
    height = np.where(seen, np.maximum(height, -5), 0)
    count = np.maximum(others(weight), 0)
    mean, square, falling = (
        others(weight * own) / (count + 0.1) for own in (growth, growth**2, growth < 0)
    )
    # Taken before the newest steps, or a place would lead because of the very growth that is measured.
    rise = rises(logs, series.calendar)[:, np.maximum(steps - series.calendar.steps_in(7) - 1, 0)]
    lead = weight * rise**3
    leaders = np.maximum(others(lead), 0) + 0.3
    return others(weight * change) / (count + 0.1), [
        count,
        others(height) / np.maximum(others(seen.astype(np.float32)), 1),
        falling,
        np.sqrt(np.maximum(square - mean**2, 0)),
        *(others(lead * own) / leaders for own in (change, growth, rise)),
    ]
