"""Working out how a hub's round dates, deadlines and target dates fit together."""

from pathlib import Path

import numpy as np

from outbreaklab.data import Panel
from outbreaklab.data.hub.submissions import read_submission, submission_files
from outbreaklab.data.hub.tasks import Tasks
from outbreaklab.data.reading import parse_dates, read_sheet
from outbreaklab.data.rounds import Rounds
from outbreaklab.errors import UserError


def newest_dates(panel: Panel, cutoffs: np.ndarray) -> np.ndarray:
    """The newest date with a published value on each of `cutoffs`; NaT if there is none."""
    if panel.releases is None:
        dates = panel.dates[np.isfinite(panel.values).any(axis=0)]
        days = dates + panel.delay
    else:
        known = panel.releases.take(
            (panel.releases.signal == 0) & np.isfinite(panel.releases.value)
        )
        order = np.argsort(known.day)
        days, dates = known.day[order], np.maximum.accumulate(panel.dates[known.time[order]])
    return np.append(np.datetime64("NaT", "D"), dates)[days.searchsorted(cutoffs, "right")]


def read_rounds(hub: Path, tasks: Tasks, panel: Panel, offset: int | None) -> Rounds:
    """The hub's calendar. `offset` overrides the days from a round date to horizon 0."""
    deadlines = tasks.deadlines | _extended_deadlines(hub, tasks)
    dates, cutoffs = np.array(list(deadlines)), np.array(list(deadlines.values()))
    if panel.releases is None:
        # Without vintages, a period that ends on the deadline cannot have been published yet.
        cutoffs = cutoffs - 1
    newest = newest_dates(panel, cutoffs)
    lags = (dates - newest)[~np.isnat(newest)].astype(int)
    if not len(lags):
        raise UserError(f"No round of the hub at {hub} has any data published by its deadline.")
    distinct, counts = np.unique(lags, return_counts=True)
    lag = int(distinct[counts.argmax()])
    if offset is None:
        offset = _submitted_offset(hub, tasks)
    if offset is None:
        # Rounds dated like the data count from the round date; others from the newest data.
        offset = 0 if lag % tasks.step == 0 else -lag
    ahead = [h for h in tasks.horizons if offset + h * tasks.step > -lag]
    if not ahead:
        raise UserError(f"The hub at {hub} asks for no date beyond the newest data.")
    return Rounds(
        column=tasks.round_column,
        dates=dates,
        cutoffs=cutoffs,
        lag=lag,
        offset=offset,
        horizons=tuple(sorted({*ahead, *tasks.required_horizons})),
        levels=tasks.levels,
    )


def _extended_deadlines(hub: Path, tasks: Tasks) -> dict[np.datetime64, np.datetime64]:
    """Rounds that waited for a late release, where the hub lists the vintage of each round."""
    path = hub / "auxiliary-data" / "round-vintages.csv"
    if not path.is_file():
        return {}
    sheet = read_sheet(path, [tasks.round_column, "as_of"])
    dates, days = (
        parse_dates(sheet, sheet.require(name)) for name in (tasks.round_column, "as_of")
    )
    return {date: day for date, day in zip(dates, days, strict=True) if date in tasks.deadlines}


def _submitted_offset(hub: Path, tasks: Tasks) -> int | None:
    for files in submission_files(hub).values():
        try:
            rows = read_submission(files[-1], tasks.round_column, tasks.target)
        except UserError:
            continue
        if len(rows) and "target_end_date" in rows:
            days = (rows["target_end_date"] - rows["reference_date"]).dt.days
            return int((days - rows["horizon"] * tasks.step).median())
    return None
