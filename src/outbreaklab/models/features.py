"""The inputs that pooled models learn from: a recent window of each series, and its context.

Values are fourth roots divided by the series' recent peak, so that places of any size, and
donors in other units, look alike. Targets are changes on that scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.data import Panel
from outbreaklab.models.roots import Roots, fill_forward
from outbreaklab.storage import Storable

# Brings typical changes to about one, where networks learn best.
GAIN = 8.0
_PEAK_MEMORY_DAYS = 730
_CONTEXT_WEEKS = (4, 13, 26, 52)
_CHRISTMAS = np.datetime64("2000-12-25")
_SEASONAL_DAYS = 550
_YEAR = 365.2425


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
    """

    window: int
    steps: int
    signals: tuple[str, ...] = ()
    seasonal: bool = True

    @classmethod
    def for_panels(cls, panels: Sequence[Panel], *, window: int | None, steps: int) -> Self:
        """The recipe for learning to forecast the first of `panels` from all of them."""
        return cls(
            window=window or (8 if panels[0].step == 7 else 14),
            steps=steps,
            signals=panels[0].signals,
            # In a short history, the time of year would only tell the model which row it is.
            seasonal=max(len(panel.dates) * panel.step for panel in panels) >= _SEASONAL_DAYS,
        )

    @property
    def channels(self) -> tuple[str, ...]:
        return ("own", "peers", *self.signals)

    def names(self) -> list[str]:
        lags = [f"{name} lag {lag}" for lag in range(self.window)[::-1] for name in self.channels]
        context = [
            *("level", "peer level", "count size", "roughness", "history length", "is donor"),
            *(f"mean of {weeks} weeks" for weeks in _CONTEXT_WEEKS),
            *(f"{signal} level" for signal in self.signals),
        ]
        season = [
            "season cos",
            "season sin",
            "near Christmas",
            "before Christmas",
            "last year's change",
        ]
        return [*lags, *context, *(season if self.seasonal else [])]

    def windows(
        self, panel: Panel, rows: np.ndarray, times: np.ndarray, *, donor: bool = False
    ) -> Windows:
        """The inputs for series `rows` at `times`."""
        roots = Roots.of(panel.values)
        root = roots.of_values(fill_forward(panel.values))
        peak = _trailing_peak(root, _PEAK_MEMORY_DAYS // panel.step)
        seen = np.isfinite(panel.values)
        week = 7 // panel.step
        row, lags = rows[:, None], np.maximum(times[:, None] - np.arange(self.window)[::-1], 0)
        now, scale = root[rows, times], peak[rows, times]

        def from_now(values: np.ndarray) -> np.ndarray:
            return (values.T - now).T * GAIN / (scale if values.ndim == 1 else scale[:, None])

        changes = np.diff(root, prepend=root[:, :1]) / peak
        kind = pd.factorize(panel.series["target"])[0]
        peer_path = _peer_means(changes, seen, kind).cumsum(axis=1) * GAIN
        signals = [_standardised(panel, name) for name in self.signals]
        sequence = [
            from_now(root[row, lags]),
            peer_path[kind[row], lags] - peer_path[kind[rows], times][:, None],
            *(signal[row, lags] - signal[rows, times][:, None] for signal in signals),
        ]
        bends = np.abs(np.diff(changes, prepend=0))
        context = [
            4 * (now / scale - 0.7),
            4 * (_peer_means(root / peak, seen, kind)[kind[rows], times] - 0.7),
            4 * roots.offset[rows] ** 0.25 / scale - 1,
            GAIN * _trailing_mean(bends, rows, times, 8 * week),
            np.minimum(seen.cumsum(axis=1)[rows, times] * panel.step / 365, 1) - 1,
            np.full(len(rows), float(donor)),
            *(from_now(_trailing_mean(root, rows, times, n * week)) / 2 for n in _CONTEXT_WEEKS),
            *(signal[rows, times] for signal in signals),
        ]
        if self.seasonal:
            year_ago = times - 364 // panel.step
            then, after = (root[rows, np.clip(year_ago + n * week, 0, times)] for n in (0, 3))
            context += [
                *_time_of_year(panel.dates[times]),
                (after - then) * (year_ago >= 0) * GAIN / scale,
            ]
        inputs = np.column_stack([np.stack(sequence, axis=2).reshape(len(rows), -1), *context])
        anchor = np.repeat(now[:, None], self.steps, axis=1)
        return Windows(inputs.astype(np.float32), anchor, scale, roots.take(rows))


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


def _standardised(panel: Panel, name: str) -> np.ndarray:
    """A signal with mean 0 and deviation 1 in each series; 0 where the panel lacks it."""
    if name not in panel.signals:
        return np.zeros(panel.values.shape)
    values = np.nan_to_num(fill_forward(panel.cube[:, :, 1 + panel.signals.index(name)]))
    values = np.sign(values) * np.sqrt(np.abs(values))
    deviation = values.std(axis=1, keepdims=True)
    return (values - values.mean(axis=1, keepdims=True)) / np.where(deviation > 1e-12, deviation, 1)


def _time_of_year(dates: np.ndarray) -> list[np.ndarray]:
    days = ((dates - _CHRISTMAS).astype(int) + _YEAR / 2) % _YEAR - _YEAR / 2
    angle, near = 2 * np.pi * days / _YEAR, np.exp(-((days / 14) ** 2))
    return [np.cos(angle), np.sin(angle), 2 * near, -4 * near * days / 14]
