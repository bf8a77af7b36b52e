"""Series that are named by several columns, and those that are sums of others."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from outbreaklab.errors import UserError, listed

SEPARATOR = " / "
Sums = dict[str, tuple[str, ...]]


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


def sums_of_parents(parents: Mapping[str, str]) -> Sums:
    """For each parent at any level, its descendants that have no children."""
    sums: dict[str, list[str]] = {}
    for leaf in sorted(parents.keys() - set(parents.values())):
        line = [leaf]
        while line[-1] in parents:
            if parents[line[-1]] in line:
                raise UserError(f"data.parent: {listed(line[1:])} are each other's parents.")
            line.append(parents[line[-1]])
            sums.setdefault(line[-1], []).append(leaf)
    return {name: tuple(parts) for name, parts in sums.items()}


def parents_of(records: pd.DataFrame) -> dict[str, str]:
    """From each record's `location` and `parent`, which is empty or the location itself at the top."""
    pairs = (
        records[["location", "parent"]]
        .drop_duplicates()
        .astype(str)
        .query("parent != '' and parent != location")
    )
    if (twice := pairs["location"].duplicated()).any():
        raise UserError(
            f"data.parent: {pairs['location'][twice].iloc[0]} has two parents. Keep one."
        )
    return dict(zip(pairs["location"], pairs["parent"], strict=True))


def with_absent_sums(records: pd.DataFrame, sums: Sums) -> pd.DataFrame:
    """Add the records of each parent that has none of its own. One missing part makes a sum missing."""
    parts, present = [records], set(records["location"].unique())
    for name in sorted(sums.keys() - present):
        own = records[records["location"].isin(sums[name])]
        if "as_of" in own:
            days = own[["target", "date", "as_of"]].drop_duplicates()
            stated = days.merge(own, on=["target", "date"], suffixes=("", "_own")).query(
                "as_of_own <= as_of"
            )
            own = stated.sort_values("as_of_own").drop_duplicates(["location", *days], keep="last")
        groups = own.groupby(
            [key for key in ("target", "date", "as_of") if key in own], observed=True
        )
        total = groups[[key for key in ("value", "population") if key in own]].sum(skipna=False)
        total["value"] = np.where(groups.size() == len(sums[name]), total["value"], np.nan)
        parts.append(total.reset_index().assign(location=name, censored=False))
    return pd.concat(parts).astype({"location": str}) if len(parts) > 1 else records
