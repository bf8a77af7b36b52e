"""Joint sample paths through dates and series, from any model's quantiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.derived.dependence import Dependence
from outbreaklab.derived.probabilities import read_quantiles
from outbreaklab.derived.sums import Sum, reconcile

_RECORD = 104
_CELLS, _FEWEST, _MOST = 1_000_000, 400, 4000


def enough_paths(cells: int) -> int:
    """How many paths to draw for a derived quantity, of so many dates and series."""
    return int(np.clip(_CELLS // cells, _FEWEST, _MOST))


def quantiles_of(paths: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    """The last axis goes from paths to levels. Each quantile is one of the values."""
    ranks = np.ceil(np.array(levels) * paths.shape[-1]).astype(int) - 1
    return np.sort(paths, axis=-1)[..., ranks]


class Drawn(NamedTuple):
    """Paths of shape (series, steps, paths), and the normal score of the recent past behind each."""

    ahead: np.ndarray
    start: np.ndarray


@dataclass(frozen=True)
class Paths:
    """Draws the steps after a panel's last date.

    Args:
        panel: Its last values show how errors go together, and its bounds hold for the paths.
        quantiles: Of each step's own value, shape (series, steps, levels).
        inherited: Shape (series, steps): the share of the variance that is the recent past's.
    """

    panel: Panel
    quantiles: np.ndarray
    levels: tuple[float, ...]
    inherited: np.ndarray
    sums: tuple[Sum, ...]

    @cached_property
    def _dependence(self) -> Dependence:
        record, period = self.panel.values[:, -_RECORD:], self.panel.calendar.steps_in(7)
        return Dependence.of(record, period, self.quantiles.shape[1])

    def draw(self, count: int, seed: int = 0) -> Drawn:
        scores, inherited = self._dependence.scores(count, seed), self.inherited[..., None]
        start = scores[:, 0].copy()
        scores = np.sqrt(inherited) * scores[:, :1] + np.sqrt(1 - inherited) * scores[:, 1:]
        ahead = self.panel.bounded(read_quantiles(self.quantiles, self.levels, scores))
        reconcile(ahead, start, self.sums, self.panel)
        return Drawn(ahead, start)
