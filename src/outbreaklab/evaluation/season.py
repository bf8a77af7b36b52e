"""The stretch of time in which a peak is looked for, and forecasts that reach its end."""

import datetime as dt
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.core.calendar import DAY
from outbreaklab.errors import UserError
from outbreaklab.evaluation.folds import Origin

_USUAL_DAYS, _MOST_DAYS = 27 * 7, 366


@dataclass(frozen=True)
class Season:
    """A closed range of dates."""

    start: np.datetime64
    end: np.datetime64

    @classmethod
    def of(cls, start: dt.date | None, end: dt.date, newest: np.datetime64) -> Self:
        """By default it starts 27 weeks before its end, or at the `newest` date if that is earlier."""
        last = np.datetime64(end)
        return cls(np.datetime64(start) if start else min(last - _USUAL_DAYS * DAY, newest), last)

    def reached_from(self, origin: Origin, known: Panel) -> Origin:
        """`origin`, with every step from the newest date to the season's end as its horizons."""
        calendar, newest = known.calendar, known.dates[-1]
        if (self.end - newest).astype(int) > _MOST_DAYS:
            raise UserError(
                f"peak_by={self.end} is over a year after the newest data, of {newest}."
            )
        if self.end < known.dates[0]:
            raise UserError(
                f"peak_by={self.end} is before the data, which starts on {known.dates[0]}."
            )
        steps = np.arange(1, max(1, int(calendar.steps_between(newest, self.end))) + 1)
        return replace(
            origin, horizons=tuple(steps.tolist()), target_dates=calendar.shift(newest, steps)
        )
