"""The periods that series are reported in."""

import datetime as dt
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from outbreaklab.core.storage import Storable

Frequency = Literal["daily", "weekly", "monthly"]
YEAR = 365.2425
DAY, _MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")
_CHRISTMAS = (dt.date(2000, 12, 25) - dt.date(1970, 1, 1)).days
_MONDAY = 4


def days_from_christmas(day: Any) -> Any:
    """From the nearest one, for days counted since 1970. Negative before it."""
    return (day - _CHRISTMAS + YEAR / 2) % YEAR - YEAR / 2


def first_week(day: Any, years_before: Any = 0) -> Any:
    """The date of week 1 in the year of the week dated `day`, both in days since 1970.

    Week 1 is the first with four days in its year, in the ISO calendar and the MMWR one alike.
    A Monday is taken to begin its week, and any other day to end it.
    """
    to_middle = 6 * (day % 7 == _MONDAY) - 3
    year = (day + to_middle).astype("datetime64[D]").astype("datetime64[Y]").astype(int)
    earliest = (year - years_before).astype("datetime64[Y]").astype("datetime64[D]").astype(
        int
    ) - to_middle
    return earliest + (day - earliest) % 7


def first_of_march(day: Any, years_before: Any = 0) -> Any:
    """The last 1 March up to `day`, in days since 1970. Leap years move no date against it."""
    month = day.astype("datetime64[D]").astype("datetime64[M]").astype(int)
    march = month - (month - 2) % 12 - 12 * years_before
    return march.astype("datetime64[M]").astype("datetime64[D]").astype(int)


@dataclass(frozen=True)
class Calendar(Storable):
    """Days, weeks or months. A period is dated by one day in it, and a month by its last.

    Args:
        frequency: `daily`, `weekly` or `monthly`.

    Example:
        >>> import numpy as np
        >>> str(Calendar("monthly").shift(np.datetime64("2024-01-31"), 1))
        '2024-02-29'
    """

    frequency: Frequency

    def choose[T](self, *, daily: T, weekly: T, monthly: T) -> T:
        """The value for this frequency, for defaults that depend on it."""
        return {"daily": daily, "weekly": weekly, "monthly": monthly}[self.frequency]

    @property
    def unit(self) -> str:
        return self.choose(daily="day", weekly="week", monthly="month")

    @property
    def days(self) -> int:
        """A period's nominal length, for spans of time. Dates are moved with `shift`."""
        return self.choose(daily=1, weekly=7, monthly=30)

    @property
    def mean_days(self) -> float:
        """A period's length over the years, for finding the same time of year again."""
        return self.choose(daily=1, weekly=7, monthly=YEAR / 12)

    @property
    def per_year(self) -> int:
        return self.choose(daily=365, weekly=52, monthly=12)

    @property
    def has_weekdays(self) -> bool:
        """Whether periods differ by weekday, and so show reporting patterns."""
        return self.frequency == "daily"

    def steps_in(self, days: int) -> int:
        """The whole periods in a span of `days`, but at least one."""
        return max(1, days // self.days)

    def shift(self, dates: Any, steps: Any) -> Any:
        """The dates `steps` periods after `dates`. Both broadcast."""
        if self.frequency == "monthly":
            return (dates.astype("datetime64[M]") + (steps + 1) * _MONTH).astype(
                "datetime64[D]"
            ) - DAY
        return dates + self.days * steps * DAY

    def steps_between(self, start: Any, dates: Any) -> Any:
        """The whole periods from `start` to each of `dates`; negative for earlier ones."""
        if self.frequency == "monthly":
            return (dates.astype("datetime64[M]") - start.astype("datetime64[M]")).astype(int)
        return (dates.astype("datetime64[D]") - start).astype(int) // self.days

    def period_end(self, dates: Any) -> Any:
        """The date that stands for the period of each of `dates`, where the calendar fixes it."""
        return self.shift(dates, 0)

    def duration(self, steps: int) -> str:
        """Such as `1 week` or `14 days`."""
        return f"1 {self.unit}" if steps == 1 else f"{steps:,} {self.unit}s"


DAILY, WEEKLY, MONTHLY = Calendar("daily"), Calendar("weekly"), Calendar("monthly")
