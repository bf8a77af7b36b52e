"""Working out how a hub's round dates, deadlines and target dates fit together."""

from pathlib import Path

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.core.calendar import DAY
from outbreaklab.core.rounds import Rounds
from outbreaklab.errors import UserError
from outbreaklab.hubs.submissions import read_submission, submission_files
from outbreaklab.hubs.tasks import Tasks


def newest_dates(panel: Panel, cutoffs: np.ndarray) -> np.ndarray:
    """The newest date with a published value on each of `cutoffs`; NaT if there is none."""
    if panel.releases is None:
        dates = panel.dates[np.isfinite(panel.values).any(axis=0)]
        days = dates + panel.delay * DAY
    else:
        known = panel.releases.take(
            (panel.releases.signal == 0) & np.isfinite(panel.releases.value)
        )
        order = np.argsort(known.day)
        days, dates = known.day[order], np.maximum.accumulate(panel.dates[known.time[order]])
    return np.append(np.datetime64("NaT", "D"), dates)[days.searchsorted(cutoffs, "right")]


def read_rounds(hub: Path, tasks: Tasks, panel: Panel, offset: int | None) -> Rounds:
    """The hub's calendar. `offset` overrides the days from a round date to horizon 0."""
    dates, cutoffs = np.array(list(tasks.deadlines)), np.array(list(tasks.deadlines.values()))
    if panel.releases is None:
        # Without vintages, a period that ends on the deadline cannot have been published yet.
        cutoffs = cutoffs - DAY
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
        offset = 0 if lag % tasks.calendar.days == 0 else -lag
    ahead = [h for h in tasks.horizons if offset + h * tasks.calendar.days > -lag]
    if not ahead:
        raise UserError(f"The hub at {hub} asks for no date beyond the newest data.")
    return Rounds(
        column=tasks.round_column,
        dates=dates,
        cutoffs=_after_late_releases(panel, dates, cutoffs, lag),
        deadlines=cutoffs,
        lag=lag,
        offset=offset,
        horizons=tuple(sorted({*ahead, *tasks.required_horizons})),
        levels=tasks.levels,
    )


def _after_late_releases(
    panel: Panel, dates: np.ndarray, deadlines: np.ndarray, lag: int
) -> np.ndarray:
    """The deadlines, or the day on which a round's newest period came out, if before the round date.

    Hubs move holiday deadlines without changing `tasks.json`, and teams then use that release.
    """
    if panel.releases is None:
        return deadlines
    days = np.unique(panel.releases.day)
    newest = newest_dates(panel, days)
    days, newest = days[~np.isnat(newest)], newest[~np.isnat(newest)]
    released = np.append(days, np.datetime64("NaT", "D"))[newest.searchsorted(dates - lag * DAY)]
    return np.where((released > deadlines) & (released < dates), released, deadlines)


def round_notes(panel: Panel, used: np.ndarray, skipped: np.ndarray) -> list[str]:
    """Which of the rounds on dates `used` waited for a late release, and why others were `skipped`."""
    rounds, unit = panel.rounds, panel.calendar.unit
    assert rounds is not None
    deadlines = rounds.cutoffs if rounds.deadlines is None else rounds.deadlines
    late = np.isin(rounds.dates, used) & (rounds.cutoffs > deadlines)
    waited = [
        f"{date} (released {day})"
        for date, day in zip(rounds.dates[late], rounds.cutoffs[late], strict=True)
    ]
    newest = newest_dates(panel, rounds.cutoffs[np.isin(rounds.dates, skipped)])
    reasons = [
        f"{date} (needs {date - rounds.lag * DAY}; "
        + ("no data yet)" if np.isnat(had) else f"the data ended {had})")
        for date, had in zip(skipped, newest, strict=True)
    ]
    notes = {
        f"Rounds that use a release from after their deadline, which brought their newest {unit}": waited,
        f"Rounds skipped, since their newest {unit} was not published in time": reasons,
    }
    return [f"{lead}: {', '.join(entries)}." for lead, entries in notes.items() if entries]


def _submitted_offset(hub: Path, tasks: Tasks) -> int | None:
    for files in submission_files(hub).values():
        try:
            rows = read_submission(files[-1], tasks.round_column, tasks.target)
        except UserError:
            continue
        if len(rows) and "target_end_date" in rows:
            days = (rows["target_end_date"] - rows["reference_date"]).dt.days
            return int((days - rows["horizon"] * tasks.calendar.days).median())
    return None
