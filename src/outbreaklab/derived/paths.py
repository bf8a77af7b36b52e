"""Joint sample paths through dates and series, from any model's quantiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.derived.dependence import Dependence
from outbreaklab.derived.probabilities import read_quantiles
from outbreaklab.derived.sums import added_up, sums_in

_RECORD = 104
_CELLS, _FEWEST, _MOST = 1_000_000, 400, 4000


def enough_paths(cells: int) -> int:
    """How many paths to draw for a derived quantity, of so many dates and series."""
    return int(np.clip(_CELLS // cells, _FEWEST, _MOST))


def quantiles_of(paths: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    """The last axis goes from paths to levels. Each quantile is one of the values."""
    ranks = np.ceil(np.array(levels) * paths.shape[-1]).astype(int) - 1
    return np.sort(paths, axis=-1)[..., ranks]


@dataclass(frozen=True)
class Paths:
    """Draws the steps after a panel's last date.

    Args:
        panel: Its last values show how errors go together, and its sums which series add up.
        quantiles: Of each step's own value, shape (series, steps, levels).
    """

    panel: Panel
    quantiles: np.ndarray
    levels: tuple[float, ...]

    @cached_property
    def _dependence(self) -> Dependence:
        record, period = self.panel.values[:, -_RECORD:], self.panel.calendar.steps_in(7)
        return Dependence.of(record, period, self.quantiles.shape[1])

    def draw(self, count: int, seed: int = 0) -> np.ndarray:
        """Shape (series, steps, count)."""
        panel = self.panel
        drawn = read_quantiles(self.quantiles, self.levels, self._dependence.scores(count, seed))
        drawn = np.minimum(drawn, panel.ceiling, out=drawn)
        np.rint(drawn, out=drawn, where=panel.are_counts()[:, None, None])
        return added_up(drawn, sums_in(panel))
