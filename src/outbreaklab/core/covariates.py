"""Values that are known in advance, such as holidays or a weather forecast."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.core.storage import Storable

_CELL = ["location", "date"]


@dataclass(frozen=True, eq=False)
class Covariates(Storable):
    """`rows` has `location`, `date` and `names`. With vintages it also has `as_of`, ascending."""

    names: tuple[str, ...]
    rows: pd.DataFrame

    def until(self, day: np.datetime64, locations: pd.Series) -> Self:
        """What had been published for `locations` by `day`."""
        keep = self.rows["location"].isin(locations) & self.rows[list(self.names)].notna().any(
            axis=1
        )
        if "as_of" in self.rows:
            keep &= self.rows["as_of"] <= day
        return self if keep.all() else replace(self, rows=self.rows[keep].reset_index(drop=True))

    def latest(self) -> Self:
        """The newest value of each cell. A blank leaves the one before it standing."""
        if "as_of" not in self.rows:
            return self
        return replace(self, rows=self.rows.groupby(_CELL, as_index=False)[list(self.names)].last())

    def at(self, locations: pd.Series, edges: np.ndarray) -> np.ndarray:
        """Shape (locations, periods, names): the mean after each edge up to the next; NaN if unknown."""
        rows, (places, distinct) = self.latest().rows, pd.factorize(locations)
        place = distinct.get_indexer(rows["location"])
        period = edges.searchsorted(rows["date"].to_numpy("datetime64[D]")) - 1
        cube = np.full((len(distinct) * (len(edges) - 1), len(self.names)), np.nan)
        inside = (place >= 0) & (period >= 0) & (period < len(edges) - 1)
        cell = place * (len(edges) - 1) + period
        means = rows.loc[inside, list(self.names)].groupby(cell[inside]).mean()
        cube[means.index] = means.to_numpy(float)
        return cube.reshape(len(distinct), len(edges) - 1, -1)[places]
