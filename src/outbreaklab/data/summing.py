"""Adding up the rows that share a location and a date."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from outbreaklab.data.reading import Sheet
from outbreaklab.errors import UserError

_TOTAL = re.compile(
    r"(grand )?totals?( .*)?|all( \w+){0,2}|overall|both( sexes)?|(ins)?gesamt|alle|tous|todos|0+\+",
    re.IGNORECASE,
)
_MOST_STRATA = 300


def _keys(records: pd.DataFrame) -> list[str]:
    return [key for key in ("location", "target", "date", "as_of") if key in records]


def sum_strata(records: pd.DataFrame, signals: tuple[str, ...]) -> pd.DataFrame:
    """Add up rows that share a key. One missing stratum makes the total missing."""
    groups = records.groupby(_keys(records), observed=True)
    totals = groups[["value", *signals]].sum(skipna=False)
    totals = totals.assign(censored=groups["censored"].any(), blank=groups["blank"].any())
    if "population" in records:
        # A figure repeated on every stratum is the location's; differing ones are the strata's.
        population = groups["population"]
        totals["population"] = population.first().where(population.nunique() == 1, population.sum())
    return totals.reset_index()


def refuse_total_stratum(sheet: Sheet, records: pd.DataFrame, headers: Sequence[str]) -> None:
    """Refuse to add a total to its parts. `records` has one for each row of the sheet."""
    cell = records.groupby(_keys(records), observed=True).ngroup().to_numpy()
    values = records["value"].fillna(0).to_numpy()
    for header in headers:
        strata = sheet.labels(header)
        if 1 < len(strata.categories) <= _MOST_STRATA and (
            total := _total_among(strata, cell, values)
        ):
            raise UserError(
                f"{sheet.name}, column {header!r}: {total!r} is the total of the other strata, so "
                f"adding them up counts each case twice. Keep just it: 'data.filter.{header}={total}'."
            )


def _total_among(strata: pd.Categorical, cell: np.ndarray, values: np.ndarray) -> str | None:
    """The stratum that equals the sum of the rest, or is named as a total and is the largest."""
    sums = pd.Series(values).groupby([cell, strata.codes]).sum()
    cells = sums.groupby(level=0)
    whole, largest, parts = (cells.transform(how) for how in ("sum", "max", "size"))
    shared = (parts > 1) & (whole > 0)
    is_largest = (sums == largest)[shared].groupby(level=1).mean()
    is_sum = ((2 * sums - whole).abs() <= 0.005 * whole)[shared & (parts > 2)].groupby(level=1)
    by_sum = (is_sum.mean() >= 0.9) & (is_sum.size() >= 3)
    for code in is_largest.index[is_largest >= 0.9]:
        if by_sum.get(code, False) or _TOTAL.fullmatch(strata.categories[code]):
            return str(strata.categories[code])
    return None
