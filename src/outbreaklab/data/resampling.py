"""Adding daily panels up to weeks or months."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from outbreaklab.core import WEEKLY, Calendar
from outbreaklab.core.calendar import DAY
from outbreaklab.core.panel import Panel
from outbreaklab.data.assembly import assemble
from outbreaklab.data.running_totals import next_report
from outbreaklab.errors import UserError

WeekEnd = Literal["saturday", "sunday"]
_AN_END = {"saturday": np.datetime64("2000-01-01"), "sunday": np.datetime64("2000-01-02")}


def resampled(
    daily: Panel, calendar: Calendar, week_end: WeekEnd = "saturday", shares: Sequence[str] = ()
) -> Panel:
    """Sum each complete period, keep a running total's last value, and average the signals.

    The targets in `shares` are averaged too, and so are all of a panel with a ceiling.
    """
    bounded = np.isfinite(daily.ceiling) or bool(daily.facts and daily.facts.unbounded)
    averaged = list(daily.series["target"].unique() if bounded else shares)
    latest, unit = _by_period(daily, calendar, week_end, averaged), calendar.unit
    if not np.isfinite(latest.values).any():
        raise UserError(
            f"{daily.name} has no {unit} with all its days, so it has no {calendar.frequency} "
            "totals. If a day without a row had no cases, set data.absent=zero."
        )
    panel = latest.between()
    if daily.releases is not None:
        vintages = [
            _by_period(view, calendar, week_end, averaged).to_frame().assign(as_of=day)
            for day in np.unique(daily.releases.day)
            if len(view := daily.as_of(day))
        ]
        replayed = assemble(
            daily.name, pd.concat(vintages), signals=daily.signals, calendar=calendar
        )
        panel = replace(panel, releases=replayed.releases, **_layout(replayed))
    elif daily.cumulative:
        # That a report was its period's last is known only from the next one.
        ends = np.ix_(daily.rows_of(panel.series), daily.time_of(panel.dates))
        closed = daily.dates[next_report(daily.values)[ends]]
        if (closed > panel.dates)[np.isfinite(panel.values)].any():
            panel = panel.held_back(closed)
    if latest.dates[-1] > daily.dates[-1]:
        panel = panel.noting(f"The incomplete last {unit}, ending {latest.dates[-1]}, is left out.")
    return panel


def _layout(panel: Panel) -> dict:
    return {"series": panel.series, "start": panel.start, "cube": panel.cube}


def _by_period(daily: Panel, calendar: Calendar, week_end: WeekEnd, averaged: list[str]) -> Panel:
    start = calendar.period_end(daily.start)
    if calendar == WEEKLY:
        start = start + (_AN_END[week_end] - start).astype(int) % calendar.days * DAY
    periods = calendar.steps_between(start, daily.dates[-1]) + 2
    ends = calendar.shift(start, np.arange(-1, periods))
    ends = ends[: ends.searchsorted(daily.dates[-1]) + 1]
    edges, lengths = (ends - ends[0]).astype(int), np.diff(ends).astype(int)
    margins = int((daily.start - ends[0]).astype(int)) - 1, (ends[-1] - daily.dates[-1]).astype(int)
    days = np.pad(daily.cube, [(0, 0), margins, (0, 0)], constant_values=np.nan)

    def summed(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, edges[:-1], axis=1)

    with np.errstate(invalid="ignore"):
        cube = summed(np.nan_to_num(days)) / summed(np.isfinite(days).astype(int))
    cube[..., 0] = summed(days[..., 0])
    cube[daily.series["target"].isin(averaged).to_numpy(), :, 0] /= lengths
    if (totals := daily.series["target"].isin(daily.cumulative).to_numpy()).any():
        # A period's last report stands for its end, once a later one shows that it was the last.
        carried = pd.DataFrame(days[totals, :, 0].T).ffill(limit_area="inside").to_numpy().T
        reported = summed(np.isfinite(days[totals, :, 0]).astype(int)) > 0
        cube[totals, :, 0] = np.where(reported, carried[:, edges[1:] - 1], np.nan)
    censored = daily.censored
    if censored is not None:
        censored = summed(np.pad(censored, [(0, 0), margins]).astype(int)) > 0
    return replace(
        daily, start=start, calendar=calendar, cube=cube, releases=None, censored=censored
    )
