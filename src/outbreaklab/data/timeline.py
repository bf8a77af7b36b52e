"""Placing a user's records on a calendar, and naming the dates that cannot be right."""

import datetime as dt
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from outbreaklab.core import DAILY, MONTHLY, WEEKLY, Calendar
from outbreaklab.core.calendar import DAY, Frequency
from outbreaklab.data.reading import Sheet
from outbreaklab.data.spacing import (
    days_of,
    far_dates,
    infer_calendar,
    is_monthly,
    on_one_weekday,
    require_spacing,
)
from outbreaklab.data.zeros import refuse_doubtful_gaps
from outbreaklab.errors import UserError

Absent = Literal["zero", "missing"]
DatedBy = Literal["first", "last"]


def today() -> np.datetime64:
    return np.datetime64("today")


@dataclass(frozen=True, kw_only=True)
class Timeline:
    """What the user has said about a file's dates. Notes go to the `sheet`.

    Args:
        start: With `end`, vouches for the dates between them, and leaves out stray ones beyond.
        totals: Whether the values are running totals, whose gaps hide nothing.
        dated_by: Which day of its week a date is. If unknown, a Monday is the first, and others the last.
    """

    sheet: Sheet
    frequency: Frequency | None
    start: dt.date | None
    end: dt.date | None
    line_list: bool
    absent: Absent | None
    totals: bool
    dated_by: DatedBy | None

    def placed(self, records: pd.DataFrame) -> tuple[pd.DataFrame, Calendar]:
        """The records, each dated by its period, and the calendar of those periods."""
        name = self.sheet.name
        if records["value"].isna().all():
            raise UserError(f"{name} has no values to forecast.")
        records = self._without_far_dates(records)
        calendar = self._calendar(records)
        if calendar == WEEKLY:
            records, notes = on_one_weekday(name, records)
            self.sheet.notes.extend(notes)
        elif calendar == MONTHLY:
            records = records.assign(date=calendar.period_end(days_of(records)))
        records = self._without_future(records, calendar)
        if not self.line_list:
            require_spacing(name, records, calendar, self.totals or self.absent == "zero")
            if self.absent is None and not self.totals:
                refuse_doubtful_gaps(name, records, calendar)
        return records, calendar

    def _calendar(self, records: pd.DataFrame) -> Calendar:
        """The calendar of the rows, which is finer than `frequency` where days are to be added up."""
        days = days_of(records)
        if self.frequency == "daily":
            return DAILY
        if self.frequency == "monthly":
            dates = np.unique(days)
            if len(np.unique(MONTHLY.period_end(dates))) == len(dates):
                return MONTHLY
        if not self.line_list:
            calendar = infer_calendar(self.sheet.name, records)
        elif len(pd.unique(days.astype(int) % WEEKLY.days)) == 1:
            calendar = WEEKLY
        else:
            calendar = MONTHLY if is_monthly(days) else DAILY
        if calendar != DAILY and self.frequency not in (None, calendar.frequency):
            raise UserError(
                f"{self.sheet.name} is {calendar.frequency}, and cannot be made {self.frequency}. "
                "Leave data.frequency out."
            )
        return calendar

    def _without_far_dates(self, records: pd.DataFrame) -> pd.DataFrame:
        days, observed = days_of(records), records["value"].notna().to_numpy()
        early, late = far_dates(days, sporadic=self.line_list or self.absent == "zero")
        if not self.start and (early & observed).any():
            remedy = f"leave it out with data.start={days[~early].min()}"
            self._refuse(records, early & observed, "long before all other dates", remedy, "start")
        if not self.end and (late & observed).any():
            remedy = f"leave it out with data.end={days[~late].max()}"
            self._refuse(records, late & observed, "long after all other dates", remedy, "end")
        if self.start:
            early = early & (days < np.datetime64(self.start))
        if self.end:
            late = late & (days > np.datetime64(self.end))
        return records[~(early | late)] if (early | late).any() else records

    def _without_future(self, records: pd.DataFrame, calendar: Calendar) -> pd.DataFrame:
        days, observed = days_of(records), records["value"].notna().to_numpy()
        ends = days + self._days_to_end(days.max(), calendar) * DAY
        if ends.max() < today():
            return records
        future = observed & (calendar.shift(ends, -1) >= today())
        if self.end and (future & (days <= np.datetime64(self.end))).any():
            # Simulated data may lie in the future, and has no period that is still running.
            return records
        if future.any() and not self.end:
            remedy = f"leave it out with data.end={today()}"
            self._refuse(records, future, "in the future", remedy, "end")
        running = observed & ~future & (ends >= today())
        if calendar == DAILY or "as_of" in records or not running.any():
            return records[~future]
        self.sheet.notes.append(
            f"The {calendar.unit} ending {ends[running][0]} is still running, and is left out."
        )
        if self.line_list:
            return records[~(future | running)]
        # Its rows stay, since they may hold covariates that are known in advance.
        return records.assign(value=records["value"].mask(running))[~future]

    def _days_to_end(self, newest: np.datetime64, calendar: Calendar) -> int:
        if calendar != WEEKLY or self.dated_by:
            return 6 * (calendar == WEEKLY and self.dated_by == "first")
        weekday = pd.Timestamp(newest).day_name()
        if weekday in ("Sunday", "Monday") and newest < today() <= newest + 6 * DAY:
            taken, other = ("first", "last") if weekday == "Monday" else ("last", "first")
            self.sheet.notes.append(
                f"{weekday} {newest} is taken for the {taken} day of its week. If it is the {other}, "
                f"set data.dated_by={other}."
            )
        return 6 * (weekday == "Monday")

    def _refuse(
        self, records: pd.DataFrame, stray: np.ndarray, where: str, remedy: str, bound: str
    ) -> None:
        days = days_of(records)[stray]
        edge = days.min() if bound == "start" else days.max()
        plausible = np.datetime64("1500") < edge < today()
        raise UserError(
            f"{self.sheet.name}, row {records.index[stray.argmax()]}: {days[0]} is {where}. Correct "
            f"a mistyped date, or {remedy}."
            + (f" If it is right, set data.{bound}={edge}." if plausible else "")
        )
