"""How fast each series is growing now. Method: docs/weekly-questions.md."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.transforms.scaling import smallest_units

TRENDS = ("declining", "likely declining", "unclear", "likely growing", "growing")
_CHANCES = (0.1, 0.25, 0.75, 0.9)
_RECORD = 26
# Before a series has shown its own, its relative noise is taken to be this.
_USUAL_NOISE = 0.1
_Z95 = 1.96


@dataclass(frozen=True)
class Growth:
    """The slope of each series' log per day, and its standard error; NaN without two values."""

    rate: np.ndarray
    error: np.ndarray

    @classmethod
    def of(cls, panel: Panel, spread: np.ndarray) -> Self:
        """`spread` has the shape of the panel's values: the error of each that is a nowcast."""
        calendar, unit = panel.calendar, smallest_units(panel.values)
        period, fitted = calendar.steps_in(7), calendar.choose(daily=2, weekly=3, monthly=3)
        # Days are summed by week, in which the pattern of weekdays cancels.
        sums = _recent_sums(panel, panel.values, period) + unit / 2
        logs, counting = np.log(sums), unit / sums
        unreported = _recent_sums(panel, spread**2, period) / sums**2
        bends = np.diff(logs, 2) ** 2 / 6 - counting[:, 1:-1]
        usable = np.isfinite(bends) * np.nan_to_num(1 / (1 + 20 * counting[:, 1:-1]))
        excess = np.maximum((np.nan_to_num(bends) * usable).sum(axis=1), 0)
        noise = (excess + _USUAL_NOISE**2) / (usable.sum(axis=1) + 1)
        weights = np.nan_to_num(1 / (counting + noise[:, None] + unreported))[:, -fitted:]
        days = np.arange(fitted) * period * calendar.days
        with np.errstate(all="ignore"):
            centred = days - (weights @ days / weights.sum(axis=1))[:, None]
            precision = np.where(
                (weights > 0).sum(axis=1) > 1, (weights * centred**2).sum(axis=1), np.nan
            )
        slope = (weights * centred * np.nan_to_num(logs[:, -fitted:])).sum(axis=1) / precision
        return cls(slope.round(12), precision**-0.5)

    def table(self, generation_time: tuple[float, float] | None) -> pd.DataFrame:
        """`generation_time` is a mean and a standard deviation in days."""
        from scipy.special import ndtr

        chance = ndtr(self.rate / self.error)
        ends = {"": 0, "_lower_95": -_Z95, "_upper_95": _Z95}
        rates = {name: self.rate + z * self.error for name, z in ends.items()}
        columns = {f"growth_rate{name}": rate for name, rate in rates.items()} | {
            "doubling_time": np.log(2) / np.where(self.rate == 0, np.nan, self.rate),
            "p_growing": chance.round(3),
            "trend": np.array(TRENDS)[np.searchsorted(_CHANCES, np.nan_to_num(chance, nan=0.5))],
        }
        for name, rate in rates.items() if generation_time else ():
            columns[f"R{name}"] = reproduction_number(rate, *generation_time or ())
        return pd.DataFrame(columns)


def reproduction_number(rate: np.ndarray, mean: float, deviation: float) -> np.ndarray:
    """R for a growth rate and a gamma generation time (Wallinga and Lipsitch, 2007)."""
    if deviation == 0:
        return np.exp(rate * mean)
    return np.maximum(1 + rate * deviation**2 / mean, 0) ** ((mean / deviation) ** 2)


def _recent_sums(panel: Panel, values: np.ndarray, period: int) -> np.ndarray:
    """Sums over the periods up to each series' newest value. A missing day counts as an average one."""
    times = panel.last_time()[:, None] - np.arange(_RECORD * period)[::-1]
    recent = np.where(times >= 0, np.take_along_axis(values, np.maximum(times, 0), axis=1), np.nan)
    days = np.ma.masked_invalid(recent.reshape(len(panel), _RECORD, period))
    return np.where(
        days.count(axis=2) > period // 2, days.mean(axis=2).filled(np.nan) * period, np.nan
    )
