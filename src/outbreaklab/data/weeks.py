"""Adding daily panels up to weeks."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from outbreaklab.core import WEEKLY
from outbreaklab.core.panel import Panel
from outbreaklab.data.assembly import assemble
from outbreaklab.errors import UserError

WeekEnd = Literal["saturday", "sunday"]
_AN_END = {"saturday": np.datetime64("2000-01-01"), "sunday": np.datetime64("2000-01-02")}


def to_weeks(daily: Panel, week_end: WeekEnd = "saturday") -> Panel:
    """Sum each complete week, keep a running total's last value, and average the signals."""
    latest = _weekly(daily, week_end)
    if not np.isfinite(latest.values).any():
        raise UserError(
            f"{daily.name} has no week with all seven days, so it has no weekly totals."
        )
    weekly = latest.between()
    if daily.releases is not None:
        vintages = [
            _weekly(view, week_end).to_frame().assign(as_of=day)
            for day in np.unique(daily.releases.day)
            if len(view := daily.as_of(day))
        ]
        replayed = assemble(daily.name, pd.concat(vintages), signals=daily.signals, calendar=WEEKLY)
        weekly = replace(weekly, releases=replayed.releases, **_layout(replayed))
    if latest.dates[-1] > daily.dates[-1]:
        weekly = weekly.noting(f"The incomplete last week, ending {latest.dates[-1]}, is left out.")
    return weekly


def _layout(panel: Panel) -> dict:
    return {"series": panel.series, "start": panel.start, "cube": panel.cube}


def _weekly(daily: Panel, week_end: WeekEnd) -> Panel:
    before = int((daily.start - _AN_END[week_end]).astype(int) - 1) % 7
    after = -(before + len(daily.dates)) % 7

    def by_week(days: np.ndarray, fill: float) -> np.ndarray:
        padded = np.pad(days, [(0, 0), (before, after), (0, 0)], constant_values=fill)
        return padded.reshape(len(daily), -1, 7, days.shape[2])

    weeks = by_week(daily.cube, np.nan)
    with np.errstate(invalid="ignore"):
        cube = np.nansum(weeks, axis=2) / np.isfinite(weeks).sum(axis=2)
    totals = daily.series["target"].isin(daily.cumulative).to_numpy()[:, None]
    # A bounded target is a percentage or a share, which is averaged.
    counts = weeks[..., 0].sum(axis=2) / (7 if np.isfinite(daily.ceiling) else 1)
    cube[..., 0] = np.where(totals, weeks[:, :, -1, 0], counts)
    censored = daily.censored
    if censored is not None:
        censored = by_week(censored[..., None], False).max(axis=(2, 3))
    start = daily.start - before + 6
    return replace(daily, start=start, calendar=WEEKLY, cube=cube, releases=None, censored=censored)
