"""The inputs that pooled models learn from: a recent window of each series, and its context.

Values are fourth roots divided by a recent level of the series, so that places of any size, and
donors in other units, look alike. Targets are changes on that scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.data import Panel
from outbreaklab.data.repairs import KINDS
from outbreaklab.models.roots import Roots, fill_forward
from outbreaklab.storage import Storable

# Brings typical changes to about one, where networks learn best.
GAIN, _PEER_GAIN = 7.0, 8.0
_MOST_NEIGHBOURS = 500
_DAILY_NAMES = (
    *(f"weekday share {day}" for day in range(1, 8)),
    "silent days",
    "silent the day before",
    "silent last day",
)
_SEASON_NAMES = (
    "season cos",
    "season sin",
    "near Christmas",
    "before Christmas",
    "last year's change",
)
_PEAK_MEMORY_DAYS = 730
_CONTEXT_WEEKS = (4, 13, 26, 52)
_CHRISTMAS = np.datetime64("2000-12-25")
# The last week counts twice.
_PATTERN_WEEKS = (1, 1, 2, 3, 4, 5)
YOUNG_DAYS = 364
_SEASONAL_DAYS = 5 * 364
_YEAR = 365.2425


def is_young(panel: Panel) -> bool:
    return len(panel.dates) * panel.step < YOUNG_DAYS


@dataclass(frozen=True)
class Windows:
    """Inputs for some (series, time) pairs, and the way between changes and values."""

    inputs: np.ndarray
    anchor: np.ndarray
    scale: np.ndarray
    roots: Roots

    def to_changes(self, values: np.ndarray) -> np.ndarray:
        """`values` of shape (rows, steps) on the scale that models predict."""
        return (self.roots.of_values(values) - self.anchor) * GAIN / self.scale[:, None]

    def to_values(self, changes: np.ndarray) -> np.ndarray:
        """`changes` of shape (rows, steps, levels) on the data's own scale."""
        moved = self.anchor[:, :, None] + changes * (self.scale / GAIN)[:, None, None]
        return self.roots.to_values(moved)


@dataclass(frozen=True, kw_only=True)
class Features(Storable):
    """A recipe for inputs. They start with `window` steps of each channel, oldest step first.

    Attributes:
        seasonal: Whether the time of year is an input.
        daily: Whether the series is taken apart into a seven-day mean and a weekday pattern.
        young: Whether the dataset is short, so that donors are cut into pieces as short.
        lone: Whether the dataset has no peers, so that donors' series have none either.
        bounds: The lowest and highest value of each input, to which windows are clipped.
    """

    window: int
    steps: int
    signals: tuple[str, ...] = ()
    seasonal: bool = True
    daily: bool = False
    young: bool = False
    lone: bool = False
    bounds: np.ndarray | None = field(default=None, compare=False)

    @classmethod
    def for_panels(
        cls,
        panels: Sequence[Panel],
        *,
        window: int | None,
        steps: int,
        seasonal: bool | None = None,
    ) -> Self:
        """The recipe for learning to forecast the first of `panels` from all of them."""
        # Over a few years, the time of year mostly tells the model which wave it is in.
        long_enough = max(len(panel.dates) * panel.step for panel in panels) >= _SEASONAL_DAYS
        return cls(
            window=window or (8 if panels[0].step == 7 else 14),
            steps=steps,
            signals=panels[0].signals,
            daily=panels[0].step == 1,
            young=is_young(panels[0]),
            lone=panels[0].series["location"].nunique() == 1,
            seasonal=long_enough if seasonal is None else seasonal,
        )

    def within(self, *examples: np.ndarray) -> Self:
        """Keep inputs to the range of `examples`: beyond it, a model's output can grow unchecked."""
        ends = np.vstack(
            [end(rows, axis=0) for rows in examples if len(rows) for end in (np.min, np.max)]
        )
        return replace(self, bounds=np.stack([ends.min(axis=0), ends.max(axis=0)]))

    @property
    def channels(self) -> tuple[str, ...]:
        return ("own", "peers", *self.signals, *(["day's excess"] if self.daily else []))

    def names(self) -> list[str]:
        lags = [f"{name} lag {lag}" for lag in range(self.window)[::-1] for name in self.channels]
        return [
            *lags,
            *("level", "peer level", "neighbours' change", "neighbours' level"),
            *("count size", "roughness", "history length", "is donor"),
            *(f"mean of {weeks} weeks" for weeks in _CONTEXT_WEEKS),
            *(f"{signal} level" for signal in self.signals),
            *(_SEASON_NAMES if self.seasonal else ()),
            *(_DAILY_NAMES if self.daily else ()),
        ]

    def windows(
        self, panel: Panel, rows: np.ndarray, times: np.ndarray, *, donor: bool = False
    ) -> Windows:
        """The inputs for series `rows` at `times`."""
        roots, seen, week = Roots.of(panel.values), np.isfinite(panel.values), 7 // panel.step
        level = panel.repaired().smooth if self.daily else fill_forward(panel.values)
        root = roots.of_values(level)
        peak = _trailing_peak(root, _PEAK_MEMORY_DAYS // panel.step)
        row, at = rows[:, None], times[:, None]
        lags = np.maximum(at - np.arange(self.window)[::-1], 0)
        now, top = root[rows, times], peak[rows, times]
        # Halfway between the peak and the present, so that quiet weeks also weigh in the loss.
        scale = np.sqrt(now * top)
        gain = GAIN / scale
        changes, height = np.diff(root, prepend=root[:, :1]) / peak, root / peak
        kind = np.arange(len(panel)) if self.lone else pd.factorize(panel.series["target"])[0]
        peer_path = _peer_means(changes, seen, kind).cumsum(axis=1) * _PEER_GAIN
        near_change, near_height = _neighbours(root, peak, seen, kind, 2 * week)
        signals = [_signal(panel, name) for name in self.signals]
        sequence = [
            (root[row, lags] - now[:, None]) * gain[:, None],
            peer_path[kind[row], lags] - peer_path[kind[row], at],
            *(4 * (own[row, lags] - own[row, at]) / high[row, at] for own, high in signals),
        ]
        context = [
            4 * (now / top - 0.7),
            4 * (_peer_means(height, seen, kind)[kind[rows], times] - 0.7),
            2 * _PEER_GAIN * near_change[rows, times],
            4 * near_height[rows, times],
            4 * roots.offset[rows] ** 0.25 / top - 1,
            _PEER_GAIN * _trailing_mean(np.abs(np.diff(changes, prepend=0)), rows, times, 8 * week),
            np.minimum(seen.cumsum(axis=1)[rows, times] * panel.step / 365, 1) - 1,
            np.full(len(rows), float(donor)),
            *(
                (_trailing_mean(root, rows, times, n * week) - now) * gain / 2
                for n in _CONTEXT_WEEKS
            ),
            *(2 * own[rows, times] / high[rows, times] - 1 for own, high in signals),
        ]
        if self.seasonal:
            year_ago = times - 52 * week
            then, after = (root[rows, np.clip(year_ago + n * week, 0, times)] for n in (0, 3))
            context += [*_time_of_year(panel.dates[times]), (after - then) * (year_ago >= 0) * gain]
        anchor, own_roots = np.repeat(now[:, None], self.steps, axis=1), roots.take(rows)
        if self.daily:
            pattern = _weekday_pattern(panel.values, level, rows, times)
            anchor = own_roots.of_values(level[row, at] * pattern[:, np.arange(self.steps) % 7])
            usual = own_roots.of_values(
                level[row, lags] * pattern[:, np.arange(-self.window, 0) % 7]
            )
            excess = np.nan_to_num(own_roots.of_values(panel.values[row, lags]) - usual)
            sequence.append(np.clip(excess * gain[:, None], -4, 4))
            silent = panel.repaired().kind == KINDS.index("no report (zero)")
            unexpected = silent[row, lags[:, -2:]] & (usual[:, -2:] > 0.7 * now[:, None])
            context += [
                np.sqrt(pattern) - 1,
                3 * np.sqrt(_trailing_mean(silent, rows, times, 28)),
                2 * unexpected,
            ]
        inputs = np.column_stack([np.stack(sequence, axis=2).reshape(len(rows), -1), *context])
        if self.bounds is not None:
            inputs = np.clip(inputs, *self.bounds)
        return Windows(inputs.astype(np.float32), anchor, scale, own_roots)


def _neighbours(
    root: np.ndarray, peak: np.ndarray, seen: np.ndarray, kind: np.ndarray, span: int
) -> tuple[np.ndarray, np.ndarray]:
    """How the places that have moved most like each series now differ: in change, and in height."""
    if len(root) > _MOST_NEIGHBOURS:
        return np.zeros(root.shape), np.zeros(root.shape)
    change = (root - root[:, np.maximum(np.arange(root.shape[1]) - span, 0)]) / peak
    change = (change - _peer_means(change, seen, kind)[kind]) * seen
    unit = change / (np.linalg.norm(change, axis=1, keepdims=True) + 1e-9)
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


def _trailing_peak(root: np.ndarray, length: int) -> np.ndarray:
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


def _signal(panel: Panel, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A signal's signed root, and the largest size of that so far. It is 0 where it is unknown."""
    if name not in panel.signals:
        return np.zeros(panel.values.shape), np.ones(panel.values.shape)
    values = panel.cube[:, :, 1 + panel.signals.index(name)]
    started = np.logical_or.accumulate(np.isfinite(values), axis=1)
    values = np.where(started, fill_forward(values), 0)
    root = np.sign(values) * np.sqrt(np.abs(values))
    # Shares mean the same everywhere, so they keep their own scale.
    floor = 1.0 if 0.5 < root.max() <= 1 else 1e-12
    return root, np.maximum(np.maximum.accumulate(np.abs(root), axis=1), floor)


def _time_of_year(dates: np.ndarray) -> list[np.ndarray]:
    days = ((dates - _CHRISTMAS).astype(int) + _YEAR / 2) % _YEAR - _YEAR / 2
    angle, near = 2 * np.pi * days / _YEAR, np.exp(-((days / 14) ** 2))
    return [np.cos(angle), np.sin(angle), 2 * near, -4 * near * days / 14]
