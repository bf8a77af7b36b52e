"""Distinct rows with their counts, which are all that a network learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from outbreaklab.core.table import number_rows


@dataclass(frozen=True)
class Counts:
    """A table's distinct rows, with how often each occurs.

    Args:
        rows: State numbers of shape (nodes, distinct rows), where `sizes[node]` means unknown.
    """

    rows: np.ndarray
    weights: np.ndarray
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, columns: Sequence[np.ndarray], weights: np.ndarray, sizes: Sequence[int]) -> Self:
        numbers, first = number_rows(columns)
        rows = np.array([column[first] for column in columns])
        return cls(rows, np.bincount(numbers, weights), tuple(sizes))

    def resampled(self, rng: np.random.Generator) -> Self:
        """A bootstrap sample of the records."""
        total = self.weights.sum()
        return replace(
            self, weights=rng.multinomial(round(total), self.weights / total).astype(float)
        )

    def _with_unknown(self, nodes: Sequence[int]) -> np.ndarray:
        shape = [self.sizes[node] + 1 for node in nodes]
        cells = np.ravel_multi_index(tuple(self.rows[list(nodes)]), shape)
        return np.bincount(cells, self.weights, int(np.prod(shape))).reshape(shape)

    def observed(self, nodes: Sequence[int]) -> np.ndarray:
        """The contingency table of the records in which all `nodes` are known."""
        return self._with_unknown(nodes)[(slice(-1),) * len(nodes)]

    def occurs(self, nodes: Sequence[int]) -> np.ndarray:
        """Whether any record has each combination of states. Each axis ends with `unknown`."""
        return self._with_unknown(nodes) > 0

    def completed(self, nodes: Sequence[int]) -> np.ndarray:
        """The contingency table with unknown values shared out as their column's known ones are.

        Graphs can be compared only on the same records, and this invents no dependence.
        """
        table = self._with_unknown(nodes)
        for node in nodes:
            known, unknown = np.moveaxis(table[:-1], 0, -1), table[-1]
            if unknown.any():
                totals = self.observed([node]) + 1e-9
                known = known + unknown[..., None] * (totals / totals.sum())
            table = known
        return table
