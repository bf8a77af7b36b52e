"""What a reader should know about how a forecast came about."""

import numpy as np
import pandas as pd

from outbreaklab.core import Forecast, Panel
from outbreaklab.errors import listed
from outbreaklab.evaluation.snapshot import Snapshot
from outbreaklab.transforms.changes import KEYS


def task_notes(name: str, tasks: pd.DataFrame) -> list[str]:
    """Where the baseline stood in for model `name`, and where it doubted the newest value."""
    notes = []
    if tasks["fallback"].any():
        notes.append(
            f"{name} used the baseline's forecast for {tasks['fallback'].mean():.1%} of tasks, where "
            f"the history was too short or too old. Locations (origins): {_places(tasks, 'fallback')}."
        )
    if tasks["doubtful"].any():
        notes.append(
            f"A newest value was far from the earlier ones. It may be an error or a real change, so "
            f"{name}'s intervals hold both. Locations (origins): {_places(tasks, 'doubtful')}."
        )
    if tasks["incomplete"].any():
        notes.append(
            f"The newest values fall away as if reports were still to come, so {name}'s intervals hold "
            "both that and a real fall. "
            f"Locations (origins): {_places(tasks, 'incomplete')}."
        )
    return notes


def nowcast_notes(snapshot: Snapshot) -> list[str]:
    """Whether models were given a nowcast in place of the newest reports."""
    late = snapshot.nowcast.late
    if late is None or not late.material.any():
        return []
    share = np.nansum(late.panel.values[late.material, -1]) / max(
        np.nansum(late.expected[late.material, -1]), 1e-9
    )
    where = (
        ""
        if late.material.all()
        else f" in {listed(np.array(late.panel.labels)[late.material], 6)}"
    )
    return [
        f"The newest {late.panel.calendar.unit} is about {share:.0%} reported{where}, so models start "
        "from a nowcast. "
        "The baseline repeats the incomplete value; nowcast_baseline is the same from the nowcast."
    ]


def covariate_notes(snapshot: Snapshot) -> list[str]:
    """The covariates declared as known in advance that are not given for every date ahead."""
    panel, steps = snapshot.reported, snapshot.nowcast.steps
    if panel.future is None:
        return []
    lacking = np.isnan(panel.covariates(steps)[:, -steps:]).any(axis=(0, 1))
    names = listed(np.array(panel.future.names)[lacking])
    note = f"data.future: {names} is not given for every date ahead, and is taken as usual there."
    return [note] if lacking.any() else []


def _places(tasks: pd.DataFrame, mark: str) -> str:
    origins = tasks[tasks[mark]].groupby("location", observed=True)["reference_date"].nunique()
    return listed((f"{place} ({count})" for place, count in origins.items()), 12)


def repair_table(source: Panel, forecasts: list[Forecast]) -> tuple[pd.DataFrame, list[str]]:
    """Every value that models did not take as reported, with the first origin at which that was so."""
    parts = [own.changes for own in forecasts if own.changes is not None]
    if source.corrections is not None:
        newest = max(own.tasks["reference_date"].max() for own in forecasts)
        parts.insert(0, source.corrections[source.corrections["date"] <= newest])
    if not sum(map(len, parts)):
        return pd.DataFrame(), []
    table = pd.concat(parts)
    # A value that was set aside first shows as a gap to the transforms after it.
    table = table[table["reported"].notna() | ~table.duplicated(KEYS)]
    table = table.drop_duplicates([*KEYS, "repair", "reported", "used"]).sort_values(
        KEYS, kind="stable"
    )
    kinds = table.drop_duplicates([*KEYS, "repair"])["repair"].value_counts()
    counts = "; ".join(f"{kind}: {count:,}" for kind, count in kinds.items())
    return table, [
        f"repairs.csv lists the values that were changed for the models' inputs ({counts})."
    ]
