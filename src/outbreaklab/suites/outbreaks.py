"""Simulated line lists whose truth is known. See docs/benchmark.md."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from outbreaklab.core.calendar import DAY

AHEAD, PROVINCE = 14, "province"
COURSES = {
    "fast growth": (np.log(2) / 9, np.log(2) / 9),
    "slow growth": (0.025, 0.025),
    "flat": (0.0, 0.0),
    "declining": (-0.05, -0.05),
    "turning": (0.05, -0.05),
}
"""The growth rate per day long before the origin, and long after."""
SIZES = {"small": 15, "large": 150}
"""The mean number of cases on the day of the origin."""
REPORTING = ("delays", "weekdays", "holiday", "backlog")

_ORIGIN = np.datetime64("2025-03-15")
_PAST = {"daily": 84, "weekly": 140}
_TURN, _TURN_DAYS = -7, 10
_DELAY_SHAPE, _MEAN_DELAY = 2, 4
# From Monday on.
_WEEKDAYS = np.array([1.25, 1.15, 1.1, 1.05, 1.0, 0.75, 0.7])
_SUNDAY = 6
_CLOSED = {"holiday": (-5, -2), "backlog": (-19, -10)}
_DISTRICTS = np.array([0.4, 0.2, 0.15, 0.1, 0.08, 0.04, 0.02, 0.01])


@dataclass(frozen=True)
class Outbreak:
    """Days count from the origin, which is day 0. Each case is reported after a gamma delay.

    Args:
        reporting: With `weekdays`, cases follow the week and none is reported on Sundays. In a
            `holiday` or a `backlog`, reports are held for some days and then come at once.
    """

    course: str
    size: str
    frequency: str
    reporting: str
    seed: int

    @property
    def step(self) -> int:
        """The days that one value covers."""
        return 7 if self.frequency == "weekly" else 1

    @property
    def days(self) -> np.ndarray:
        return np.arange(1 - _PAST[self.frequency], AHEAD + 1)

    @cached_property
    def mean(self) -> np.ndarray:
        """The underlying mean on each of `days`."""
        before, after = COURSES[self.course]
        rates = before + (after - before) * (1 + np.tanh((self.days - _TURN) / _TURN_DAYS)) / 2
        # Nothing declines for ever: it levels off before six weeks ago.
        logs = np.cumsum(np.where((self.days < -42) & (rates < 0), 0, rates))
        return SIZES[self.size] * np.exp(logs - logs[self.days == 0])

    @property
    def growth_rate(self) -> float:
        return self.growth_until(0)

    def growth_until(self, day: int) -> float:
        """Over the two weeks up to it: of the daily mean, or of the weekly one."""
        then, now = (
            self.mean[(self.days > end - self.step) & (self.days <= end)] for end in (day - 14, day)
        )
        return float(np.log(now.sum() / then.sum()) / 14)

    def shares_left(self, transmission: float, generation_time: tuple[float, float]) -> np.ndarray:
        """For each day or week ahead, the share of its cases that would be left by that factor."""
        from scipy.stats import gamma

        mean, deviation = generation_time
        weights = gamma.pdf(
            np.arange(30, 0, -1), (mean / deviation) ** 2, scale=deviation**2 / mean
        )
        changed = self.mean.copy()
        for day in np.flatnonzero(self.days > 0):
            sources = slice(day - len(weights), day)
            changed[day] *= (
                transmission * (weights @ changed[sources]) / (weights @ self.mean[sources])
            )
        left, whole = (
            own[-AHEAD:].reshape(-1, self.step).sum(axis=1) for own in (changed, self.mean)
        )
        return left / whole

    def beds(self, stay: tuple[float, float]) -> int:
        """Those in use at the end of the last day ahead, if every case is admitted."""
        rng, (mean, deviation), onset = np.random.default_rng(self.seed), stay, self._cases["onset"]
        stays = rng.gamma((mean / deviation) ** 2, deviation**2 / mean, len(onset))
        return int((onset - rng.random(len(onset)) + stays > AHEAD).sum())

    @cached_property
    def _cases(self) -> pd.DataFrame:
        traits = [*COURSES, *SIZES, *_PAST, *REPORTING]
        own = (self.course, self.size, self.frequency, self.reporting)
        rng = np.random.default_rng([self.seed, *map(traits.index, own)])
        weekly = self.reporting == "weekdays"
        onset = self.days.repeat(rng.poisson(self.mean * _WEEKDAYS[_weekday(self.days)] ** weekly))
        delay = rng.gamma(_DELAY_SHAPE, _MEAN_DELAY / _DELAY_SHAPE, len(onset)).astype(int)
        report = onset + delay
        if weekly:
            report += _weekday(report) == _SUNDAY
        elif self.reporting in _CLOSED:
            closed, opened = _CLOSED[self.reporting]
            report[(report >= closed) & (report < opened)] = opened
        district = rng.choice(len(_DISTRICTS), len(onset), p=_DISTRICTS)
        return pd.DataFrame({"onset": onset, "report": report, "district": district})

    def line_list(self) -> pd.DataFrame:
        """The cases that had been reported by the origin."""
        known = self._cases[self._cases["report"] <= 0]
        return pd.DataFrame(
            {
                "date": _ORIGIN + known["onset"].to_numpy() * DAY,
                "as_of": _ORIGIN + known["report"].to_numpy() * DAY,
                "district": "district " + known["district"].astype(str).to_numpy(),
                PROVINCE: PROVINCE,
            }
        )

    def final(self, dates: pd.Series) -> np.ndarray:
        """The cases of the days or weeks that end on `dates`, once all are reported."""
        ends, onsets = (dates.to_numpy("datetime64[D]") - _ORIGIN).astype(int), self._cases["onset"]
        starts = ends - self.step
        return onsets.searchsorted(ends, "right") - onsets.searchsorted(starts, "right")

    @property
    def last_dates(self) -> pd.Series:
        """The dates of the last seven days' cases."""
        return pd.Series(_ORIGIN + np.arange(self.step - 7, 1) * DAY)

    @property
    def end(self) -> str:
        return str(_ORIGIN)


def _weekday(days: np.ndarray) -> np.ndarray:
    return (days + pd.Timestamp(_ORIGIN).day_of_week) % 7


def outbreaks(seeds: list[int]) -> list[Outbreak]:
    """One of each kind for each seed."""
    return [Outbreak(*own) for own in product(COURSES, SIZES, _PAST, REPORTING, seeds)]
