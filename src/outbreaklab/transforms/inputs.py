"""Each input of the pooled models, as one small function that carries its name."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from outbreaklab.core import Calendar, Panel
from outbreaklab.core.calendar import YEAR, days_from_christmas
from outbreaklab.transforms.scaling import Roots, fill_forward

# These bring typical inputs and changes to about one, where networks learn best.
GAIN, _PEER_GAIN, _LEVEL_GAIN = 7.0, 8.0, 4
# A series' root is typically this share of its peak's.
_TYPICAL_HEIGHT = 0.7
_MOST_NEIGHBOURS = 500
_PEAK_MEMORY_DAYS = 730
_CONTEXT_WEEKS = (4, 13, 26, 52)
# The last week counts twice.
_PATTERN_WEEKS = (1, 1, 2, 3, 4, 5)


class Moments:
    """A panel on the root scale, as seen from series `rows` at `times`.

    Args:
        known: How many dates the statistics of whole series may use; all by default.
        has_peers: Whether the other locations of a target count as its peers.
    """

    def __init__(
        self,
        panel: Panel,
        rows: np.ndarray,
        times: np.ndarray,
        *,
        window: int,
        known: int | None,
        has_peers: bool,
        is_donor: bool,
    ) -> None:
        self.panel, self.rows, self.times, self.is_donor = panel, rows, times, is_donor
        self.known, self.steps_in = slice(known), panel.calendar.steps_in
        self.roots, self.seen = Roots.of(panel.values[:, self.known]), np.isfinite(panel.values)
        self.level = _level(panel)
        self.root = self.roots.of_values(self.level)
        self.peak = trailing_peak(self.root, panel.calendar)
        self.lags = np.maximum(times[:, None] - np.arange(window)[::-1], 0)
        self.now, self.top = self.root[rows, times], self.peak[rows, times]
        # Halfway between the peak and the present, so that quiet weeks also weigh in the loss.
        self.scale = np.sqrt(self.now * self.top)
        self.gain = GAIN / self.scale
        self.changes = np.diff(self.root, prepend=self.root[:, :1]) / self.peak
        self.kind = pd.factorize(panel.series["target"])[0] if has_peers else np.arange(len(panel))

    def at(self, values: np.ndarray) -> np.ndarray:
        return values[self.rows, self.times]

    def lagged(self, values: np.ndarray) -> np.ndarray:
        return values[self.rows[:, None], self.lags]

    def of_peers(self, values: np.ndarray) -> np.ndarray:
        """For each series, the mean of `values` over the locations of its target."""
        return _peer_means(values, self.seen, self.kind)[self.kind]

    def trailing_mean(self, values: np.ndarray, days: int) -> np.ndarray:
        return _trailing_mean(values, self.rows, self.times, self.steps_in(days))

    @cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        return _neighbours(
            self.root, self.peak, self.seen, self.kind, self.steps_in(14), self.known
        )

    @cached_property
    def weekday_pattern(self) -> np.ndarray:
        return _weekday_pattern(self.panel.values, self.level, self.rows, self.times)

    @cached_property
    def usual_roots(self) -> np.ndarray:
        """What each day of the window would have brought, by its level and its weekday."""
        weekdays = np.arange(-self.lags.shape[1], 0) % 7
        return self.roots.take(self.rows).of_values(
            self.lagged(self.level) * self.weekday_pattern[:, weekdays]
        )

    @cached_property
    def silent(self) -> np.ndarray:
        repaired = self.panel.repaired
        return repaired.silent > 0 if repaired else np.zeros(self.seen.shape, bool)

    @cached_property
    def days_from_christmas(self) -> np.ndarray:
        return days_from_christmas(self.panel.dates[self.times].astype(int))


Input = Callable[[Moments], np.ndarray]
"""A channel gives shape (moments, window), and any other input (moments,)."""


def centred(height: np.ndarray) -> np.ndarray:
    """A share of the peak, moved to about zero."""
    return _LEVEL_GAIN * (height - _TYPICAL_HEIGHT)


def own_path(m: Moments) -> np.ndarray:
    return (m.lagged(m.root) - m.now[:, None]) * m.gain[:, None]


def peer_path(m: Moments) -> np.ndarray:
    path = _peer_means(m.changes, m.seen, m.kind).cumsum(axis=1) * _PEER_GAIN
    kind = m.kind[m.rows, None]
    return path[kind, m.lags] - path[kind, m.times[:, None]]


def signal_path(name: str) -> Input:
    def path(m: Moments) -> np.ndarray:
        root, high = _signal(m.panel, name, m.known)
        return _LEVEL_GAIN * (m.lagged(root) - m.at(root)[:, None]) / m.at(high)[:, None]

    return path


def days_excess(m: Moments) -> np.ndarray:
    excess = np.nan_to_num(m.roots.take(m.rows).of_values(m.lagged(m.panel.values)) - m.usual_roots)
    return np.clip(excess * m.gain[:, None], -4, 4)


def level(m: Moments) -> np.ndarray:
    return centred(m.now / m.top)


def peer_level(m: Moments) -> np.ndarray:
    return centred(m.at(m.of_peers(m.root / m.peak)))


def neighbours_change(m: Moments) -> np.ndarray:
    return 2 * _PEER_GAIN * m.at(m.neighbours[0])


def neighbours_level(m: Moments) -> np.ndarray:
    return _LEVEL_GAIN * m.at(m.neighbours[1])


def count_size(m: Moments) -> np.ndarray:
    """High where the peak is a small count, and so chance matters."""
    return _LEVEL_GAIN * m.roots.offset[m.rows] ** 0.25 / m.top - 1


def roughness(m: Moments) -> np.ndarray:
    return _PEER_GAIN * m.trailing_mean(np.abs(np.diff(m.changes, prepend=0)), 56)


def history_length(m: Moments) -> np.ndarray:
    return np.minimum(m.at(m.seen.cumsum(axis=1)) * m.panel.calendar.days / 365, 1) - 1


def is_donor(m: Moments) -> np.ndarray:
    return np.full(len(m.rows), float(m.is_donor))


def mean_of(weeks: int) -> Input:
    return lambda m: (m.trailing_mean(m.root, 7 * weeks) - m.now) * m.gain / 2


def signal_level(name: str) -> Input:
    def height(m: Moments) -> np.ndarray:
        root, high = _signal(m.panel, name, m.known)
        return 2 * m.at(root) / m.at(high) - 1

    return height


def static_value(name: str, centre: float, spread: float) -> Input:
    return lambda m: np.nan_to_num((m.panel.static_values([name])[m.rows, 0] - centre) / spread)


def season(wave: np.ufunc) -> Input:
    return lambda m: wave(2 * np.pi * m.days_from_christmas / YEAR)


def near_christmas(m: Moments) -> np.ndarray:
    return 2 * np.exp(-((m.days_from_christmas / 14) ** 2))


def before_christmas(m: Moments) -> np.ndarray:
    return -2 * near_christmas(m) * m.days_from_christmas / 14


def last_years_change(m: Moments) -> np.ndarray:
    """What the next three weeks brought a year ago."""
    year_ago = m.times - m.steps_in(364)
    then, after = (m.root[m.rows, np.clip(year_ago + n, 0, m.times)] for n in (0, m.steps_in(21)))
    return np.where(year_ago >= 0, (after - then) * m.gain, 0)


def weekday_share(days_ahead: int) -> Input:
    return lambda m: np.sqrt(m.weekday_pattern[:, days_ahead - 1]) - 1


def silent_days(m: Moments) -> np.ndarray:
    return 3 * np.sqrt(m.trailing_mean(m.silent, 28))


def unexpected_silence(lag: int) -> Input:
    """No report on a weekday that usually has one."""

    def silence(m: Moments) -> np.ndarray:
        expected = m.usual_roots[:, -1 - lag] > _TYPICAL_HEIGHT * m.now
        return np.where(m.lagged(m.silent)[:, -1 - lag] & expected, 2.0, 0.0)

    return silence


CONTEXT: dict[str, Input] = {
    "level": level,
    "peer level": peer_level,
    "neighbours' change": neighbours_change,
    "neighbours' level": neighbours_level,
    "count size": count_size,
    "roughness": roughness,
    "history length": history_length,
    "is donor": is_donor,
} | {f"mean of {weeks} weeks": mean_of(weeks) for weeks in _CONTEXT_WEEKS}
SEASONAL: dict[str, Input] = {
    "season cos": season(np.cos),
    "season sin": season(np.sin),
    "near Christmas": near_christmas,
    "before Christmas": before_christmas,
    "last year's change": last_years_change,
}
DAILY: dict[str, Input] = {f"weekday share {day}": weekday_share(day) for day in range(1, 8)} | {
    "silent days": silent_days,
    "silent the day before": unexpected_silence(1),
    "silent last day": unexpected_silence(0),
}


def _level(panel: Panel) -> np.ndarray:
    """Each date's value or, in a daily series, the mean of the week up to it."""
    if panel.repaired:
        return panel.repaired.smooth
    days, filled = panel.calendar.steps_in(7), fill_forward(panel.values)
    return sliding_window_view(np.pad(filled, [(0, 0), (days - 1, 0)], "edge"), days, 1).mean(
        axis=2
    )


def _neighbours(
    root: np.ndarray, peak: np.ndarray, seen: np.ndarray, kind: np.ndarray, span: int, known: slice
) -> tuple[np.ndarray, np.ndarray]:
    """How the places that have moved most like each series now differ: in change, and in height."""
    if len(root) > _MOST_NEIGHBOURS:
        return np.zeros(root.shape), np.zeros(root.shape)
    change = (root - root[:, np.maximum(np.arange(root.shape[1]) - span, 0)]) / peak
    change = (change - _peer_means(change, seen, kind)[kind]) * seen
    unit = change[:, known] / (np.linalg.norm(change[:, known], axis=1, keepdims=True) + 1e-9)
    likeness = np.maximum(unit @ unit.T, 0) ** 2 * (kind[:, None] == kind)
    np.fill_diagonal(likeness, 0)
    likeness /= likeness.sum(axis=1, keepdims=True) + 1e-9
    height = root / peak
    return likeness @ change, likeness @ height - likeness.sum(axis=1, keepdims=True) * height


def _weekday_pattern(
    values: np.ndarray, level: np.ndarray, rows: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """For the next seven days, the multiple of the level that their weekday has lately brought."""
    days = times[:, None, None] + 1 + np.arange(7)[:, None] - 7 * np.array(_PATTERN_WEEKS)
    row, known = rows[:, None, None], np.maximum(days, 0)
    # A day is compared with the week around it, as far as that was known.
    own, around = values[row, known], level[row, np.minimum(known + 3, times[:, None, None])]
    usable = (days >= 0) & np.isfinite(own) & (around > 0)
    ratios = np.minimum(np.where(usable, own, 0) / np.where(usable, around, 1), 7)
    mean = (ratios.sum(axis=2, keepdims=True) + 1e-9) / (usable.sum(axis=2, keepdims=True) + 1e-9)
    # The median ignores holidays. Sparse counts have a median of zero on every day, and no pattern.
    pattern = np.median(np.where(usable, ratios, mean), axis=2)
    pattern[(pattern.sum(axis=1) < 3.5) | (level[rows, times] == 0)] = 1
    return pattern / pattern.mean(axis=1, keepdims=True)


def trailing_peak(root: np.ndarray, calendar: Calendar) -> np.ndarray:
    length = calendar.steps_in(_PEAK_MEMORY_DAYS)
    if length >= root.shape[1]:
        return np.maximum.accumulate(root, axis=1)
    from scipy.ndimage import maximum_filter1d

    return maximum_filter1d(root, length, axis=1, mode="nearest", origin=(length - 1) // 2)


def _trailing_mean(
    values: np.ndarray, rows: np.ndarray, times: np.ndarray, length: int
) -> np.ndarray:
    totals = np.pad(values.cumsum(axis=1), [(0, 0), (1, 0)])
    start = np.maximum(times + 1 - length, 0)
    return (totals[rows, times + 1] - totals[rows, start]) / (times + 1 - start)


def _peer_means(values: np.ndarray, seen: np.ndarray, kind: np.ndarray) -> np.ndarray:
    """The mean over the locations of each target, shape (targets, dates)."""
    members = (np.arange(kind.max() + 1)[:, None] == kind).astype(float)
    return members @ (values * seen) / np.maximum(members @ seen, 1)


def _signal(panel: Panel, name: str, known: slice) -> tuple[np.ndarray, np.ndarray]:
    """A signal's signed root, and the largest size of that so far. It is 0 where it is unknown."""
    if name not in panel.signals:
        return np.zeros(panel.values.shape), np.ones(panel.values.shape)
    values = panel.cube[:, :, 1 + panel.signals.index(name)]
    started = np.logical_or.accumulate(np.isfinite(values), axis=1)
    values = np.where(started, fill_forward(values), 0)
    root = np.sign(values) * np.sqrt(np.abs(values))
    # Shares mean the same everywhere, so they keep their own scale.
    floor = 1.0 if 0.5 < root[:, known].max() <= 1 else 1e-12
    return root, np.maximum(np.maximum.accumulate(np.abs(root), axis=1), floor)
