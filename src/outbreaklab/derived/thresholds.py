"""Levels that matter to a reader: the same for all, by location, or as rates."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from outbreaklab.errors import UserError, listed

BY_LOCATION = "threshold"


def by_location(series: pd.DataFrame, levels: Mapping[str, float], option: str) -> np.ndarray:
    places = series["location"]
    if unknown := sorted(set(levels) - set(places)):
        raise UserError(
            f"{option}: there is no location {listed(unknown)}. There are {listed(places.unique())}."
        )
    return places.map(levels).to_numpy(float)


def limits_of(
    series: pd.DataFrame, levels: Sequence[float] | Mapping[str, float], rates: Sequence[float]
) -> dict[str, np.ndarray]:
    """Each threshold's value for every series, NaN where it has none, by its name in columns."""
    if isinstance(levels, Mapping):
        limits = {BY_LOCATION: by_location(series, levels, "thresholds")}
    else:
        limits = {f"{level:.12g}": np.full(len(series), level) for level in levels}
    people = series["population"].to_numpy(float)
    if rates and np.isnan(people).all():
        raise UserError(
            "rate_thresholds needs populations. Name their column with data.population."
        )
    return limits | {f"{rate:g}_per_100k": rate * people / 1e5 for rate in rates}
