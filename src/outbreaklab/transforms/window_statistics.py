"""Inputs that sum up each series' recent past in six statistics, as the SHSOA paper has them."""

from dataclasses import dataclass

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.transforms.features import Features, Windows
from outbreaklab.transforms.inputs import GAIN, centred, trailing_peak
from outbreaklab.transforms.scaling import Roots, fill_forward

STATISTICS = ("mean", "median", "mode", "range", "variance", "deviation")
SPANS = (7, 14, 28)


def statistics(windows: np.ndarray) -> np.ndarray:
    """`STATISTICS` of each row. Of tied modes, the smallest is taken."""
    ordered = np.sort(windows, axis=1)
    repeats = (ordered[:, :, None] == ordered[:, None, :]).sum(axis=2)
    mode = ordered[np.arange(len(ordered)), repeats.argmax(axis=1)]
    variance = ordered.var(axis=1, ddof=1)
    centres = [ordered.mean(axis=1), np.median(ordered, axis=1), mode]
    return np.column_stack([*centres, np.ptp(ordered, axis=1), variance, np.sqrt(variance)])


@dataclass(frozen=True, kw_only=True)
class WindowStatistics(Features):
    """The series' own lags, `STATISTICS` over each of `SPANS`, and its level."""

    def names(self) -> list[str]:
        lags = [f"own lag {lag}" for lag in range(self.window - 1, 0, -1)]
        return [*lags, *(f"{name} of {span}" for span in SPANS for name in STATISTICS), "level"]

    def windows(
        self,
        panel: Panel,
        rows: np.ndarray,
        times: np.ndarray,
        *,
        donor: bool = False,
        known: int | None = None,
    ) -> Windows:
        roots = Roots.of(panel.values[:, :known])
        level = roots.of_values(fill_forward(panel.values))
        now = level[rows, times, None]
        top = trailing_peak(level, panel.calendar)[rows, times, None]
        scale = np.sqrt(now * top)
        past = np.maximum(times[:, None] - np.arange(max(*SPANS, self.window))[::-1], 0)
        path = (level[rows[:, None], past] - now) * GAIN / scale
        summaries = (statistics(path[:, -span:]) for span in SPANS)
        inputs = np.hstack([path[:, -self.window : -1], *summaries, centred(now / scale)])
        anchor = np.repeat(now, self.prediction_length, axis=1)
        return Windows(inputs.astype(np.float32), anchor, scale[:, 0], roots.take(rows))
