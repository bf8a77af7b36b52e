"""The origin of a forecast that is made for use."""

import datetime as dt

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.core.calendar import DAY
from outbreaklab.errors import UserError, listed
from outbreaklab.evaluation.folds import Origin, hub_origins, origin_after
from outbreaklab.hubs.rounds import round_notes

# Data this far behind the open round is an archive, and not a release that is running late.
_ARCHIVE_DAYS = 28


def next_origin(
    panel: Panel, horizon: int | None, named: dt.date | None, today: np.datetime64
) -> tuple[Origin, list[str]]:
    """The `named` round of a hub or its next one; elsewhere, the newest date. Also gives notes."""
    if panel.rounds is None:
        if named:
            raise UserError(
                "round= names a hub's round. To forecast from the past, set data.until."
            )
        cutoff = (
            panel.dates[-1] + panel.delay * DAY
            if panel.releases is None
            else panel.releases.day.max()
        )
        return origin_after(panel, panel.between().dates[-1], cutoff, horizon), []
    if horizon:
        raise UserError("A hub sets its own horizons. Remove horizon=.")
    rounds = panel.rounds
    origins, fresh = hub_origins(panel)
    behind = (rounds.dates - rounds.lag * DAY - panel.dates[-1]).astype(int)
    open_now = (
        (rounds.cutoffs >= today) & (rounds.cutoffs < today + 7 * DAY) & (behind <= _ARCHIVE_DAYS)
    )
    if named:
        candidates = np.flatnonzero(rounds.dates == np.datetime64(named))
        if not len(candidates):
            nearest = rounds.dates[np.abs(rounds.dates - np.datetime64(named)).argmin()]
            raise UserError(f"{panel.name} has no round={named}. The nearest is {nearest}.")
    else:
        candidates = np.flatnonzero(open_now) if open_now.any() else np.flatnonzero(fresh)[::-1]
    origin = origins[candidates[0]]
    if not fresh[candidates[0]]:
        raise UserError(
            f"Round {origin.reference_date} needs the {panel.calendar.unit} of "
            f"{origin.reference_date - rounds.lag * DAY}, which no location had published by "
            f"{origin.cutoff}. Update the data, or name another with round=DATE."
        )
    notes = round_notes(panel, np.array([origin.reference_date]), rounds.dates[:0])
    if origin.cutoff < today:
        notes.append(
            f"Round {origin.reference_date} closed on {origin.cutoff}; only data published by then was used."
        )
    return origin, notes


def data_notes(known: Panel, today: np.datetime64) -> list[str]:
    """Which series have `ended`, and whether the whole file is stale."""
    notes, calendar, last = [], known.calendar, known.dates[known.last_time()]
    if (over := ended(known)).any():
        places = (
            f"{name} ({date})"
            for name, date in zip(np.array(known.labels)[over], last[over], strict=True)
        )
        notes.append(f"Not forecast, since they have ended (last value): {listed(places, 12)}.")
    if age := staleness(known, today):
        notes.append(
            f"The data is stale: it ends on {last.max()}, {calendar.duration(age)} ago. "
            "The forecast starts there, and not today."
        )
    return notes


def ended(known: Panel) -> np.ndarray:
    """A mask of the series that have been silent for far longer than a late report explains."""
    silence = len(known.dates) - 1 - known.last_time()
    return silence > known.calendar.choose(daily=35, weekly=12, monthly=6)


def staleness(known: Panel, today: np.datetime64) -> int:
    """The periods since the newest date, if those are more than publishing takes; else 0."""
    age = int(known.calendar.steps_between(known.dates[-1], today))
    return age if age > known.calendar.choose(daily=10, weekly=3, monthly=3) else 0
