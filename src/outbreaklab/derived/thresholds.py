"""Levels that matter to a reader: the same for all, by location, or as rates."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from outbreaklab.errors import UserError, listed

BY_LOCATION = "threshold"


def limits_of(
    series: pd.DataFrame, levels: Sequence[float] | Mapping[str, float], rates: Sequence[float]
) -> dict[str, np.ndarray]:
    """Each threshold's value for every series, NaN where it has none, by its name in columns."""
    places = series["location"]
    if isinstance(levels, Mapping):
        if unknown := sorted(set(levels) - set(places)):
            raise UserError(
                f"thresholds: there is no location {listed(unknown)}. There are {listed(places.unique())}."
            )
        limits = {BY_LOCATION: places.map(levels).to_numpy(float)}
    else:
        limits = {f"{level:.12g}": np.full(len(series), level) for level in levels}
    people = series["population"].to_numpy(float)
    if rates and np.isnan(people).all():
        raise UserError(
            "rate_thresholds needs populations. Name their column with data.population."
        )
    return limits | {f"{rate:g}_per_100k": rate * people / 1e5 for rate in rates}
