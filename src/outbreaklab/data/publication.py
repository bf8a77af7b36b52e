"""When each row of a user's file was published, and what follows from that."""

import numpy as np
import pandas as pd

from outbreaklab.core.calendar import DAY
from outbreaklab.core.covariates import Covariates
from outbreaklab.core.facts import PERCENT, Facts
from outbreaklab.data.spacing import days_of
from outbreaklab.data.strata import parents_of
from outbreaklab.errors import UserError, listed


def ahead(name: str) -> str:
    """The records' column for a covariate that is known in advance, which may be a signal too."""
    return f"{name} (ahead)"


def constant(name: str) -> str:
    """The records' column for a static covariate."""
    return f"{name} (static)"


def published(records: pd.DataFrame, delay: int) -> np.ndarray:
    if "as_of" in records:
        return records["as_of"].to_numpy("datetime64[D]")
    return days_of(records) + delay * DAY


def covariates_in(records: pd.DataFrame, names: tuple[str, ...]) -> Covariates | None:
    """Strata are averaged, and vintages are kept apart."""
    if not names:
        return None
    keys = [key for key in ("as_of", "location", "date") if key in records]
    rows = records[keys].astype({"location": str})
    rows = rows.assign(**{name: records[ahead(name)].to_numpy() for name in names})
    return Covariates(names, rows.groupby(keys, as_index=False).mean())


def facts_in(
    rows: pd.DataFrame,
    cells: pd.DataFrame,
    delay: int,
    static: tuple[str, ...],
    *,
    filled: bool,
    percent: bool,
) -> Facts | None:
    """From the file's `rows`, and the records of its `cells` once those are counted or added up.

    Args:
        filled: Whether absent rows became zeros.
        percent: Whether the values are percentages, which are bounded until one passes 100.
    """
    days, facts = published(rows, delay), {}
    if "parent" in rows:
        facts["parents"] = parents_of(rows, days)
    if static:
        facts["static"] = pd.concat(
            [_static(rows, days, name) for name in static], ignore_index=True
        )
    if "population" in cells:
        given = cells[["location", "date", "population"]].assign(day=published(cells, delay))
        first = given.query("population > 0").sort_values(["day", "date"], kind="stable")
        facts["populations"] = _by_location(first.drop(columns="date"))
    if filled and "as_of" not in rows:
        facts["first_rows"] = _by_location(rows[["location"]].assign(day=days).sort_values("day"))
    if percent and (above := (rows["value"] > PERCENT).to_numpy()).any():
        facts["unbounded"] = days[above].min()
    return Facts(**facts) if facts else None


def _static(rows: pd.DataFrame, days: np.ndarray, name: str) -> pd.DataFrame:
    given = rows[["location"]].assign(value=rows[constant(name)].to_numpy(), day=days).dropna()
    given = given.sort_values("day", kind="stable").drop_duplicates(["location", "value"])
    if len(varying := given["location"][given["location"].duplicated()].unique()):
        raise UserError(
            f"data.static: {name} is not constant for {listed(varying)}. If it changes over time, "
            "name it in data.signals."
        )
    first = _by_location(given)
    if first["value"].dtype.kind == "f":
        return first.assign(name=name)
    return first.assign(name=f"{name} is " + first["value"].astype(str), value=1.0)


def _by_location(rows: pd.DataFrame) -> pd.DataFrame:
    first = rows.drop_duplicates("location").astype({"location": str})
    return first.sort_values("location", ignore_index=True)
