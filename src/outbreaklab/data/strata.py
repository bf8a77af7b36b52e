"""Series that are named by several columns, and those that are sums of others."""

from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd

from outbreaklab.core.facts import Facts, Sums
from outbreaklab.errors import UserError, listed

SEPARATOR = " / "


def joined(columns: Sequence[pd.Categorical]) -> pd.Categorical:
    """One label for each row, such as `Kent / 0-14`."""
    if len(columns) == 1:
        return columns[0]
    codes, keys = pd.MultiIndex.from_arrays(columns).factorize(sort=True)
    return pd.Categorical.from_codes(codes, [SEPARATOR.join(key) for key in keys])


def is_total(location: str, totals: Sequence[str]) -> bool:
    return location in totals or any(part in totals for part in location.split(SEPARATOR))


def sums_of_totals(locations: Sequence[str], totals: Sequence[str]) -> Sums:
    """A total adds up the locations that are no totals, and that share its other keys."""
    leaves = [name for name in locations if not is_total(name, totals)]

    def belongs(leaf: str, total: str) -> bool:
        pairs = zip(leaf.split(SEPARATOR), total.split(SEPARATOR), strict=False)
        return total in totals or all(own == key or key in totals for own, key in pairs)

    found = {
        name: tuple(leaf for leaf in leaves if belongs(leaf, name))
        for name in locations
        if is_total(name, totals)
    }
    return {name: parts for name, parts in found.items() if parts}


def parents_of(records: pd.DataFrame, days: np.ndarray) -> pd.DataFrame:
    """Each `location` with its `parent`, and the first of `days` on which a record named that.

    At the top, the parent is empty or the location itself.
    """
    pairs = records[["location", "parent"]].assign(day=days)
    pairs = pairs.groupby(["location", "parent"], as_index=False, observed=True)["day"].min()
    pairs = pairs.astype({"location": str, "parent": str})
    pairs = pairs.query("parent != '' and parent != location").reset_index(drop=True)
    if (twice := pairs["location"].duplicated()).any():
        raise UserError(
            f"data.parent: {pairs['location'][twice].iloc[0]} has two parents. Keep one."
        )
    return pairs


def with_absent_sums(
    records: pd.DataFrame, facts: Facts, delay: int, apart: Collection[str]
) -> pd.DataFrame:
    """Add the records of each parent, for as long as it has published none of its own.

    Args:
        apart: The targets that cannot be added up.
    """
    stays = records["target"].isin(list(apart)).to_numpy()
    if facts.parents is None or stays.all():
        return records
    records, added = records[~stays], [records[stays]]
    children = {str(name): rows for name, rows in facts.parents.groupby("parent")}
    if facts.first_rows is not None:
        # The zeros that were filled in before a parent's first row give way to the sums.
        first = facts.first_rows.set_index("location")["day"].filter(list(children))
        due = first.reindex(records["location"].astype(str)).to_numpy() - np.timedelta64(delay, "D")
        records = records[~(records["date"].to_numpy() < due)]
    graph = {name: rows["location"] for name, rows in children.items()}
    try:
        upwards = [name for name in TopologicalSorter(graph).static_order() if name in children]
    except CycleError as error:
        circle = listed(sorted(set(error.args[1])))
        raise UserError(f"data.parent: {circle} are each other's parents.") from error
    records, time = records.astype({"location": str}), "as_of" if "as_of" in records else "date"
    found = {str(name): [rows] for name, rows in records.groupby("location")}
    for name in upwards:
        joined_on = children[name].set_index("location")["day"]
        parts = pd.concat(
            [records[:0], *(own for n in joined_on.index for own in found.get(n, ()))]
        )
        since = joined_on[parts["location"]].to_numpy()
        if time == "as_of":
            order = np.argsort(parts["as_of"].to_numpy(), kind="stable")
            parts = parts.assign(as_of=np.maximum(parts["as_of"], since)).iloc[order]
        else:
            parts = parts[parts["date"] + np.timedelta64(delay, "D") >= since]
        total = _added_up(parts).assign(location=name, censored=False)
        for own in found.get(name, ()):
            total = total[total[time] < own[time].min()]
        found.setdefault(name, []).append(total)
        added.append(total)
    return pd.concat([records, *added])


def _added_up(parts: pd.DataFrame) -> pd.DataFrame:
    """The sum in each vintage. A part counts from its first value on, and is then missed if absent."""
    vintages = "as_of" in parts
    parts = parts[["location", "target", "date", "value"]].assign(
        as_of=parts["as_of"] if vintages else parts["date"].max()
    )
    cell = ["target", "date", "as_of"]
    stated = parts[cell].drop_duplicates().merge(parts, on=cell[:2], suffixes=("", "_own"))
    stated = stated.query("as_of_own <= as_of").sort_values("as_of_own", kind="stable")
    latest = stated.drop_duplicates(["location", *cell], keep="last")
    total = latest.groupby(cell, as_index=False, observed=True)["value"].agg(["sum", "count"])
    begun = np.zeros(len(total), int)
    for (_, target), own in parts.dropna().groupby(["location", "target"], observed=True):
        first = own.groupby("as_of")["date"].min().cummin()
        first_date = first.reindex(total["as_of"], method="ffill").to_numpy()
        begun += (total["target"] == target).to_numpy() & (first_date <= total["date"].to_numpy())
    total["value"] = total["sum"].where((total["count"] == begun) & (begun > 0))
    return total[[*(cell if vintages else cell[:2]), "value"]]
