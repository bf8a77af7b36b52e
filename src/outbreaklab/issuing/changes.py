"""Why a forecast differs from the one before it: revised data, new observations, or the model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.issuing.issued import Issued
from outbreaklab.report.brief import amount, day

CELL = ["target", "location", "target_end_date"]
CAUSES = {"revisions": "revised data", "new_data": "the new observations", "model": "the model"}


def changes_since(issued: Issued, earlier: pd.DataFrame, observed: pd.DataFrame) -> pd.DataFrame:
    """A row for each date that both forecasts have, in which `CAUSES` take `earlier` to `now`.

    Today's model is asked again from the earlier origin: on the data as it then stood, and as it is now.

    Args:
        earlier: The tasks of one origin, with their `median`.
        observed: The newest values that it was made from.
    """
    forecast, snapshot = issued.distribution, issued.snapshot
    rows = earlier[["reference_date", *CELL]].assign(earlier=earlier["median"])
    rows = rows.merge(forecast.tasks[CELL].assign(now=forecast.at(0.5)))
    rows = rows[rows["target_end_date"] > snapshot.known.dates[-1]]
    if rows.empty:
        return rows
    origin, calendar = snapshot.origin, snapshot.known.calendar
    date = np.datetime64(rows["reference_date"].iloc[0], "D")
    steps = calendar.steps_between(origin.reference_date, date)
    origin = origin.shifted(calendar, steps, origin.cutoff + (date - origin.reference_date))
    last = (
        observed["date"].max() if len(observed) else calendar.shift(snapshot.known.dates[-1], steps)
    )
    revised = replace(snapshot.completed, releases=None).between(end=last)
    if snapshot.known.releases is None:
        then = _overlaid(revised, observed)
    else:
        then = snapshot.known.as_of(origin.cutoff)

    def medians(panel: Panel) -> np.ndarray:
        if not len(panel) or len(panel.dates) <= bool(panel.cumulative):
            return np.full(len(rows), np.nan)
        pipeline = issued.saved.pipeline
        made = pipeline.distribution(issued.saved.model, pipeline.snapshot(panel, origin))
        return rows[CELL].merge(made.tasks[CELL].assign(own=made.at(0.5)), "left")["own"].to_numpy()

    with_revisions = medians(revised)
    as_it_stood = with_revisions if then is revised else medians(then)
    return (
        rows.drop(columns="now")
        .assign(
            revisions=with_revisions - as_it_stood,
            new_data=rows["now"] - with_revisions,
            model=as_it_stood - rows["earlier"],
            now=rows["now"],
        )
        .dropna()
    )


def _overlaid(panel: Panel, observed: pd.DataFrame) -> Panel:
    """`panel` with only the values of `observed` from its first date on; itself if those are its own."""
    if observed.empty or not len(panel):
        return panel
    rows, times = panel.rows_of(observed), panel.time_of(observed["date"].to_numpy("datetime64[D]"))
    kept, values = (rows >= 0) & (times >= 0) & (times < len(panel.dates)), panel.values.copy()
    values[:, max(times.min(), 0) :] = np.nan
    values[rows[kept], times[kept]] = observed["value"].to_numpy()[kept]
    return (
        panel if np.array_equal(values, panel.values, True) else panel.with_values(values).between()
    )


def in_a_sentence(changes: pd.DataFrame, *, whole: bool) -> list[str]:
    """On the last date of `changes`, added up over its series."""
    rows = changes[changes["target_end_date"] == changes["target_end_date"].max()]
    if rows.empty or not (parts := rows[list(CAUSES)].sum().round(9)).any():
        return []

    def signed(change: float) -> str:
        shown = amount(abs(change), whole=whole)
        return shown if shown == "0" else f"{'+' if change > 0 else '-'}{shown}"

    largest, *others = parts.abs().sort_values(ascending=False, kind="stable").index
    rest = " and ".join(f"{CAUSES[name]} {signed(parts[name])}" for name in others)
    return [
        f"The change of {signed(parts.sum())} for {day(rows['target_end_date'].iloc[0])} comes most "
        f"from {CAUSES[largest]} ({signed(parts[largest])}), with {rest}."
    ]
