"""How fast each series is growing now. Method: docs/weekly-questions.md."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.nowcast.trend import Trend, recent_dates

# A rise by less than this over the dates that the rate is taken over, or the like fall, is no trend.
_MATTERS = 1.15
# A rate has no counting noise of its own, so this many cases stand for its mean.
_CASES_IN_A_RATE = 10_000
_Z90, _Z95 = 1.282, 1.96


@dataclass(frozen=True)
class Growth:
    """The slope of each series' log mean per day, and its standard error; NaN without two values.

    Args:
        days: Over how many the slope is taken.
    """

    rate: np.ndarray
    error: np.ndarray
    days: float

    @classmethod
    def of(
        cls, reported: Panel, exposure: np.ndarray, noise: np.ndarray, *, every_date: bool = False
    ) -> Self:
        """`exposure` and `noise` have the shape of the values, and are as for `Trend.of`.

        With `every_date`, the arrays have a column for each recent date, the newest last.
        """
        calendar, recent = reported.calendar, np.s_[:, -recent_dates(reported.calendar) :]
        values = np.where(exposure > 0, reported.values, np.nan)[recent]
        seen = np.isfinite(values).sum(axis=1)
        level = np.nansum(np.abs(values), axis=1) / np.maximum(seen, 1)
        unit = np.where(reported.are_counts() | (level == 0), 1, level / _CASES_IN_A_RATE)
        trend = Trend.of(
            values / unit[:, None], exposure[recent], noise[recent], calendar.steps_in(7)
        )
        span = calendar.choose(daily=14, weekly=2, monthly=2)
        steps, dates = min(span, values.shape[1] - 1), np.eye(values.shape[1])
        slopes = (dates[:, steps:] - dates[:, : len(dates) - steps]) / (
            max(steps, 1) * calendar.days
        )
        slopes = slopes if every_date else slopes[:, -1:]
        made = np.array([(trend.logs @ slopes).round(9), np.sqrt(trend.variance(slopes))])
        made = np.where(seen[:, None] > 1, made, np.nan)
        rate, error = made if every_date else made[..., 0]
        return cls(rate, error, span * calendar.days)

    def mixed(self, other: Self, weight: float) -> Self:
        """With the mean and the variance of a mixture in which `other` has that weight."""
        gap = np.nan_to_num(other.rate - self.rate)
        variance = (1 - weight) * (self.error**2 + weight * gap**2) + weight * other.error**2
        return type(self)(self.rate + weight * gap, np.sqrt(variance), self.days)

    def trends(self) -> np.ndarray:
        """A direction needs an interval that excludes no change, and a change that matters."""
        size, matters = np.abs(self.rate), np.log(_MATTERS) / self.days
        direction = np.where(self.rate > 0, "growing", "declining")
        called = (size > _Z95 * self.error) & (size > matters)
        return np.select(
            [
                called & (size - _Z90 * self.error > matters),
                called,
                size + _Z95 * self.error < matters,
            ],
            [direction, np.strings.add("likely ", direction), "stable"],
            "unclear",
        )

    def table(self, generation_time: tuple[float, float] | None) -> pd.DataFrame:
        """`generation_time` is a mean and a standard deviation in days."""
        from scipy.special import ndtr

        columns = {f"growth_rate{name}": rate for name, rate in self._rates().items()} | {
            "doubling_time": np.log(2) / np.where(self.rate == 0, np.nan, self.rate),
            "p_growing": ndtr(self.rate / self.error).round(3),
            "trend": self.trends(),
        }
        return pd.DataFrame(
            columns | (self.reproduction(generation_time) if generation_time else {})
        )

    def _rates(self) -> dict[str, np.ndarray]:
        ends = {"": 0, "_lower_95": -_Z95, "_upper_95": _Z95}
        return {name: self.rate + z * self.error for name, z in ends.items()}

    def reproduction(self, generation_time: tuple[float, float]) -> dict[str, np.ndarray]:
        """R and the ends of its interval, by column name."""
        rates = self._rates().items()
        return {f"R{name}": reproduction_number(rate, *generation_time) for name, rate in rates}


def reproduction_number(rate: np.ndarray, mean: float, deviation: float) -> np.ndarray:
    """R for a growth rate and a gamma generation time (Wallinga and Lipsitch, 2007)."""
    if deviation == 0:
        return np.exp(rate * mean)
    return np.maximum(1 + rate * deviation**2 / mean, 0) ** ((mean / deviation) ** 2)
