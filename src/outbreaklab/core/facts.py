"""What a file says of its series beside their values, and from which day it said so."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.core.storage import Storable
from outbreaklab.errors import UserError, listed

Sums = dict[str, tuple[str, ...]]
"""For each location that is a sum, the locations that add up to it."""
PERCENT = 100.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Facts(Storable):
    """Each frame has a `location`, and the `day` on which its row was first published.

    Args:
        parents: The `parent` that each location is part of.
        populations: Each location's first `population`.
        static: The `name` and `value` of each static covariate. A label is a name, with value 1.
        first_rows: Where absent rows are zeros: each location's first row, before which nobody
            knew of it.
        unbounded: The day on which a percentage first passed 100.
    """

    parents: pd.DataFrame | None = None
    populations: pd.DataFrame | None = None
    static: pd.DataFrame | None = None
    first_rows: pd.DataFrame | None = None
    unbounded: np.datetime64 | None = None

    def until(self, day: np.datetime64) -> Self:
        frames = {
            name: rows[rows["day"] <= day].reset_index(drop=True)
            for name, rows in vars(self).items()
            if isinstance(rows, pd.DataFrame)
        }
        passed = self.unbounded is not None and self.unbounded <= day
        return replace(self, **frames, unbounded=self.unbounded if passed else None)

    def sums(self) -> Sums:
        """For each parent at any level, its descendants that have no children."""
        if self.parents is None:
            return {}
        parents = dict(zip(self.parents["location"], self.parents["parent"], strict=True))
        sums: dict[str, list[str]] = {}
        for leaf in sorted(parents.keys() - set(parents.values())):
            line = [leaf]
            while line[-1] in parents:
                if parents[line[-1]] in line:
                    raise UserError(f"data.parent: {listed(line[1:])} are each other's parents.")
                line.append(parents[line[-1]])
                sums.setdefault(line[-1], []).append(leaf)
        return {name: tuple(parts) for name, parts in sums.items()}

    def knows(self, locations: pd.Series) -> np.ndarray:
        """A mask of the `locations` that had been heard of."""
        if self.first_rows is None:
            return np.ones(len(locations), bool)
        return locations.isin([*self.first_rows["location"], *self.sums()]).to_numpy()

    def described(self, series: pd.DataFrame) -> pd.DataFrame:
        """`series` with their populations. A parent that has none of its own has its parts'."""
        if self.populations is None:
            return series
        own = self.populations.set_index("location")["population"]
        added = {name: own.reindex(parts).sum(skipna=False) for name, parts in self.sums().items()}
        return series.assign(population=series["location"].map(added | own.to_dict()).astype(float))


def sums_among(sums: Sums, locations: Collection[str]) -> Sums:
    """`sums` without any mention of other locations."""
    known = {
        name: tuple(part for part in parts if part in locations)
        for name, parts in sorted(sums.items())
        if name in locations
    }
    return {name: parts for name, parts in known.items() if parts}
