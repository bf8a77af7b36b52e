"""The list of every value that models did not take as it was reported."""

import numpy as np
import pandas as pd

from outbreaklab.data import Panel
from outbreaklab.data.repairs import KINDS, events
from outbreaklab.evaluation.forecasting import increments


def list_repairs(source: Panel, known: Panel) -> tuple[pd.DataFrame, list[str]]:
    """The repairs of `known`, a view of `source`, and a note that sums them up."""
    parts = (
        [] if source.corrections is None else [source.corrections.query("date <= @known.dates[-1]")]
    )
    new = increments(known)
    if known.cumulative:
        totals = known.series["target"].isin(known.cumulative).to_numpy()[:, None]
        change = np.diff(known.values, prepend=np.nan)
        falls = totals & (change < 0)
        parts.append(
            events(
                known.series,
                known.dates,
                falls,
                repair="downward correction",
                reported=change,
                used=new.values,
            )
        )
    if known.step == 1:
        found = new.repaired()
        changed = (found.kind >= 0) & (np.arange(len(new.dates)) <= new.last_time()[:, None])
        table = events(
            new.series, new.dates, changed, repair=found.kind, reported=new.values, used=found.daily
        )
        parts.append(table.assign(repair=table["repair"].map(dict(enumerate(KINDS)))))
    if not sum(map(len, parts)):
        return pd.DataFrame(), []
    table = (
        pd.concat(parts)
        .drop_duplicates(["location", "target", "date"])
        .sort_values(["location", "target", "date"])
    )
    counts = "; ".join(
        f"{kind}: {count:,}" for kind, count in table["repair"].value_counts().items()
    )
    return table, [
        f"repairs.csv lists what was repaired from earlier values for the models' inputs ({counts})."
    ]
