"""Whether samples are joint over the task ids that their hub asks them to be."""

import pandas as pd

from outbreaklab.errors import listed
from outbreaklab.hubs.checks.checker import Checker, group_numbers
from outbreaklab.hubs.config import Json


def check_samples(check: Checker, rows: pd.DataFrame, params: Json) -> None:
    """`rows` are one modelling task's samples. A unit is one combination of its compound task ids."""
    labels = rows["output_type_id"]
    check.report(labels == "", "is a sample without an output_type_id")
    if params.get("type") == "integer":
        check.report(~labels.str.fullmatch(r"-?\d*"), "is not a whole number", "output_type_id")
    if longest := params.get("max_length"):
        check.report(labels.str.len() > longest, f"has over {longest} characters", "output_type_id")
    compound = params.get("compound_taskid_set")
    joint = [name for name in check.free if compound is not None and name not in compound]
    units = group_numbers(rows, [name for name in check.free if name not in joint])
    within = group_numbers(rows, joint)
    partial = within.groupby([units, labels]).transform("nunique") < within.nunique()
    varied = listed(name for name in joint if rows[name].nunique() > 1)
    check.report(
        partial, f"does not cover every {varied}: samples must be joint over them", "output_type_id"
    )
    if partial.any():
        return
    if compound is not None and not params.get("allow_overlapping_samples"):
        covered = labels.map(units.groupby(labels).agg(frozenset))
        check.report(
            (covered.groupby(units).transform("nunique") > 1) & ~units.duplicated(),
            f"has samples that differ in which other {listed(compound)} they cover",
        )
    low, high = params["min_samples_per_task"], params["max_samples_per_task"]
    check.report(
        ~labels.groupby(units).transform("nunique").between(low, high) & ~units.duplicated(),
        f"does not have {low} to {high} samples",
    )
