"""The distribution of the newest values once their reports are complete."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.transforms.changes import Changes
from outbreaklab.transforms.quantiles import normal_scores


@dataclass(frozen=True, kw_only=True)
class Completion:
    """The last dates of `panel` once complete. Arrays have shape (series, those dates).

    Args:
        expected: NaN where nothing has been reported.
        spread: The scale of the error.
        shared: The correlation of that error with one that all of a series' dates have in common.
        least: The value below which it does not end.
        exposure: The share that is expected to have been reported; 0 if a report says nothing.
        noise: The relative error of that share.
        material: A mask of the series that are so far from complete that a forecast inherits the error.
    """

    panel: Panel
    expected: np.ndarray
    spread: np.ndarray
    shared: np.ndarray
    least: np.ndarray
    exposure: np.ndarray
    noise: np.ndarray
    material: np.ndarray

    @property
    def dates(self) -> np.ndarray:
        return self.panel.dates[-self.expected.shape[1] :]

    def values(self) -> np.ndarray:
        """All of the panel's values, with `expected` for the last."""
        return np.hstack([self.panel.values[:, : -len(self.dates)], self.expected])

    def completed(self, *, small: bool) -> Panel:
        """The panel that models get: its `material` series complete, and with `small` all others.

        The former look as if they were never revised, or a model that is calibrated on earlier
        vintages would count their error a second time.
        """
        panel, values, releases = self.panel, self.panel.values.copy(), self.panel.releases
        assert releases is not None
        if small:
            values[:, -len(self.dates) :] /= np.where(self.exposure > 0, self.exposure, 1)
        values = np.where(self.material[:, None], self.values(), np.minimum(values, panel.ceiling))
        replaced = self.material[releases.series] & (releases.signal == 0)
        final = np.where(replaced, values[releases.series, releases.time], releases.value)
        kept = ~(replaced & np.append(False, releases.repeats_cell()))
        return replace(
            panel.with_values(values), releases=replace(releases, value=final).take(kept)
        )

    def shifted(self, values: np.ndarray, score: float) -> np.ndarray:
        """`values`, had the error of each `material` series' recent level that normal score."""
        # What is each date's own averages out over the days of a week.
        reach = np.sqrt(self.shared**2 + (1 - self.shared**2) / self.panel.calendar.steps_in(7))
        moved = replace(self, expected=self._at(score * reach[..., None])[..., 0])
        return np.where(self.material[:, None], moved.values(), values)

    def changes(self, used: np.ndarray) -> list[Changes]:
        changed, material = np.isfinite(used) & (used != self.panel.values), self.material[:, None]
        return [
            Changes("nowcast", self.panel, changed & material, used),
            Changes("expected revision", self.panel, changed & ~material, used),
        ]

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
