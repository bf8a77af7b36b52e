"""A country's public holidays, as covariates that are known in advance."""

from functools import cache

import numpy as np

from outbreaklab.errors import UserError


@cache
def _holidays(place: str, first: int, last: int) -> dict[str, np.ndarray]:
    import holidays

    country, _, region = place.upper().partition("-")
    try:
        found = holidays.country_holidays(
            country, subdiv=region or None, years=range(first, last + 1), language="en_US"
        )
    except NotImplementedError as error:
        raise UserError(
            f"data.holidays={place}: {error}. Give an ISO code, as in US or DE-BY."
        ) from error
    days: dict[str, list[object]] = {}
    for day, name in sorted(found.items()):
        # A day off in lieu, as in "Christmas Day (observed)", goes with its holiday.
        days.setdefault(name.partition(";")[0].partition(" (")[0], []).append(day)
    return {name: np.array(own, "datetime64[D]") for name, own in days.items()}


def holiday_counts(place: str, edges: np.ndarray) -> np.ndarray:
    """Shape (periods, holidays): the days of each holiday after one of `edges`, up to the next."""
    first, last = edges[[0, -1]].astype("datetime64[Y]").astype(int) + 1970
    days = _holidays(place, int(first), int(last)).values()
    counts = [np.diff(own.searchsorted(edges, "right")) for own in days]
    return np.array(counts, float).reshape(-1, len(edges) - 1).T
