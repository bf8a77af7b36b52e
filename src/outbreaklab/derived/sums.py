"""Making the forecasts of totals and of their parts agree."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.errors import listed

# A total may lack or hold this share beyond its parts, as where some cases have no address.
_TOLERANCE, _RECENT = 0.02, 26


class Sum(NamedTuple):
    """The row of a total, and those of its parts."""

    total: int
    parts: np.ndarray


def sums_in(panel: Panel) -> tuple[Sum, ...]:
    """The declared sums that the recent values bear out. A rate, or a total of more parts, is none."""
    found = []
    recent, places = panel.values[:, -_RECENT:], panel.series["location"]
    for rows in panel.series.groupby("target").indices.values() if panel.sums else ():
        index = pd.Index(places.iloc[rows])
        for name in index.intersection(list(panel.sums or ())):
            own = index.get_indexer(list((panel.sums or {})[name]))
            total, parts = rows[index.get_loc(name)], rows[own[own >= 0]]
            added = np.nansum(recent[parts], axis=0)
            known = np.isfinite(recent[total])
            gap = np.abs(recent[total] - added)[known].sum()
            if len(parts) and known.any() and gap <= _TOLERANCE * added[known].sum():
                found.append(Sum(total, parts))
    return tuple(found)


def added_up(paths: np.ndarray, sums: tuple[Sum, ...]) -> np.ndarray:
    """Bottom-up reconciliation: each total's path becomes the sum of its parts' paths."""
    for total, parts in sums:
        paths[total] = paths[parts].sum(axis=0)
    return paths


def sum_notes(panel: Panel) -> list[str]:
    """The declared totals that `sums_in` leaves out."""
    places = panel.series["location"]
    kept = {places.iloc[own.total] for own in sums_in(panel)}
    apart = sorted(set(panel.sums or ()) & set(places) - kept)
    note = f"Forecast on their own, since their values are not the sums of their parts': {listed(apart)}."
    return [note] if apart and panel.are_counts().all() else []
