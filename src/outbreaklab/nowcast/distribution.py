"""The distribution of the newest values once their reports are complete."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.transforms.changes import Changes
from outbreaklab.transforms.quantiles import normal_scores

BELIEVED = 0.3
"""The chance that a doubted report is true."""


@dataclass(frozen=True, kw_only=True)
class Nowcast:
    """The last dates of `panel` once complete. Arrays have shape (series, those dates).

    Args:
        expected: NaN where nothing has been reported.
        spread: The scale of the error.
        shared: The correlation of that error with one that all of a series' dates have in common.
        least: The value below which it does not end.
        exposure: The share that is expected to have been reported; 0 if a report says nothing.
        noise: The relative error of that share.
        material: A mask of the series for which models get `expected`.
        guessed: Whether it rests on the look of the newest values alone, for want of vintages.
    """

    panel: Panel
    expected: np.ndarray
    spread: np.ndarray
    shared: np.ndarray
    least: np.ndarray
    exposure: np.ndarray
    noise: np.ndarray
    material: np.ndarray
    guessed: bool = False

    @property
    def dates(self) -> np.ndarray:
        return self.panel.dates[-self.expected.shape[1] :]

    def values(self, series: np.ndarray | None = None) -> np.ndarray:
        """The panel's values, completed for all series or for those of a mask."""
        values, rows = self.panel.values.copy(), slice(None) if series is None else series
        values[rows, -len(self.dates) :] = self.expected[rows]
        return values

    def completed(self) -> Panel:
        """The panel that models get. Its `material` series look as if they were never revised."""
        panel, values = self.panel, self.values(self.material)
        if (releases := panel.releases) is None:
            return panel.with_values(values)
        replaced = self.material[releases.series] & (releases.signal == 0)
        final = np.where(replaced, values[releases.series, releases.time], releases.value)
        kept = ~(replaced & np.append(False, releases.repeats_cell()))
        return replace(
            panel.with_values(values), releases=replace(releases, value=final).take(kept)
        )

    def shifted(self, score: float) -> Panel:
        """`completed`, had the error of its recent level that normal score."""
        # What is each date's own averages out over the days of a week.
        reach = np.sqrt(self.shared**2 + (1 - self.shared**2) / self.panel.calendar.steps_in(7))
        return replace(self, expected=self._at(score * reach[..., None])[..., 0]).completed()

    def changes(self) -> Changes:
        used = self.values(self.material)
        repair = "looks incomplete" if self.guessed else "nowcast"
        return Changes(repair, self.panel, np.isfinite(used) & (used != self.panel.values), used)

    def quantiles(self, levels: Sequence[float]) -> np.ndarray:
        """Shape (series, dates, levels)."""
        return self._at(normal_scores(levels))

    def paths(self, common: np.ndarray, seed: int) -> np.ndarray:
        """Shape (series, dates, paths), from the normal scores of each path's `common` error."""
        shared = self.shared[..., None]
        shape = (*self.expected.shape, common.shape[1])
        own = np.random.default_rng([seed, 1]).standard_normal(shape, np.float32)
        return self._at(shared * common[:, None] + np.sqrt(1 - shared**2) * own)

    def _at(self, scores: np.ndarray) -> np.ndarray:
        """Errors follow Student's t on the square-root scale. Normal `scores` are the last axis."""
        root = np.sqrt(self.expected)[..., None]
        scale = np.sqrt(self.expected + self.spread)[..., None] - root
        made = np.maximum(root + scale * _student(scores), 0) ** 2
        return self.panel.bounded(np.maximum(made, self.least[..., None]))


def _student(scores: np.ndarray) -> np.ndarray:
    """With four degrees of freedom, for which the quantile has a closed form."""
    from scipy.special import ndtr

    tail = ndtr(-np.abs(scores))
    root = np.minimum(2 * np.sqrt(tail * (1 - tail)), 1)
    return 2 * np.sign(scores) * np.sqrt(np.maximum(np.cos(np.arccos(root) / 3) / root - 1, 0))
