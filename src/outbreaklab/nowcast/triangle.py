"""The reporting triangle, and the chain ladder's factors from one age of a report to the next."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.transforms.scaling import smallest_units

# A series' own record counts against this many dates of the average series; a weekday's, of at most
# this many of all days.
_SERIES_SHRINKAGE, _WEEKDAY_SHRINKAGE = 3.0, 1.0
_ROBUST_SCALES = 1.5


@dataclass(frozen=True)
class Triangle:
    """What each recent date showed at each age. The newest date has age 0 on the cutoff.

    Args:
        reported: Shape (series, dates, ages); NaN where nothing was, or is yet, published.
        weights: Shape (series, dates): high for recent dates with many cases.
        unit: Shape (series, 1): one case.
        peers: Shape (groups, series): which series share a target, and so a reporting system.
        period: 7 where factors differ by weekday, else 1.
    """

    reported: np.ndarray
    weights: np.ndarray
    unit: np.ndarray
    peers: np.ndarray
    period: int

    @classmethod
    def of(cls, panel: Panel, cutoff: np.datetime64) -> Self | None:
        """None if no recent value was ever revised."""
        if panel.releases is None:
            return None
        calendar, length = panel.calendar, len(panel.dates)
        ages, memory, half_life = calendar.choose(
            daily=(42, 126, 28), weekly=(13, 78, 26), monthly=(7, 36, 12)
        )
        dates = min(length, memory)
        releases = panel.releases
        own = releases.take((releases.signal == 0) & (releases.time >= length - dates))
        if not own.repeats_cell().any():
            return None
        time = own.time - (length - dates)
        cutoffs = cutoff - (panel.dates[-1] - panel.dates[-dates:])
        age = np.maximum(cutoffs.searchsorted(own.day) - time, 0)
        early = np.flatnonzero(age < ages)
        newest = np.full((len(panel), dates, ages), -1)
        np.maximum.at(newest, (own.series[early], time[early], age[early]), early)
        reported = np.append(own.value, np.nan)[np.maximum.accumulate(newest, axis=2)]
        today = np.arange(dates)[::-1]
        reported[:, np.arange(ages) > today[:, None]] = np.nan
        unit, latest = smallest_units(panel.values), np.nan_to_num(panel.values[:, -dates:])
        weights = 0.5 ** (today / half_life) * (latest + unit) / (latest + 20 * unit)
        # A total stands alone, so that it does not matter how its cases are split.
        places = panel.series["location"]
        keys = [panel.series["target"], places.where(places.isin(panel.sums or ()), "")]
        groups = places.groupby(keys).ngroup().to_numpy()
        peers = np.unique(groups)[:, None] == groups
        return cls(reported, weights, unit, peers, calendar.choose(daily=7, weekly=1, monthly=1))

    def among_peers(self, own: np.ndarray) -> np.ndarray:
        """For each series, the sum of `own` over the series of its target."""
        return np.tensordot(self.peers, own, 1)[self.peers.argmax(axis=0)]

    @cached_property
    def falls(self) -> np.ndarray:
        """A mask of the series that have had a value revised downwards."""
        return (np.diff(self.reported) < 0).sum(axis=(1, 2)) > 0

    def to_come(self) -> np.ndarray:
        """The factor that completes each cell of `reported`."""
        before, after = self.reported[..., :-1], self.reported[..., 1:]
        known = np.isfinite(before + after)
        # Shares of a date's own size, so that a season's peak does not decide alone.
        size = np.fmax(np.fmax.reduce(self.reported, axis=2), 0)[..., None] + self.unit[..., None]
        before, after = np.where(known, [before / size, after / size], 0)
        weights, one_case = known * self.weights[..., None], self.unit[..., None] / size
        steps = self._steps(before, after, one_case, weights)
        # A skipped release or a one-off correction says nothing of the next report.
        misses = np.abs(after - steps * before)
        counting = np.sqrt(np.abs(steps - 1) * np.maximum(steps * before, after) * one_case)
        # Long delays are rare, so their reports come singly. Where values also fall, so do corrections.
        usual = self.mean(misses, weights) + counting + one_case * ~self.falls[:, None, None]
        weights = weights / (1 + (misses / (_ROBUST_SCALES * usual + 1e-9)) ** 4)
        steps = self._steps(before, after, one_case, weights)
        complete = np.ones((*steps.shape[:2], 1))
        return np.concatenate([steps[..., ::-1].cumprod(axis=2)[..., ::-1], complete], axis=2)

    def mean(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The mean over dates, shape (series, 1, ages), shrunk towards that of all peers."""
        own, weight = (np.sum(v, axis=1, keepdims=True) for v in (values * weights, weights))
        pooled = self.among_peers(own) / (self.among_peers(weight) + 1e-9)
        return (own + _SERIES_SHRINKAGE * pooled) / (weight + _SERIES_SHRINKAGE)

    def _steps(
        self, before: np.ndarray, after: np.ndarray, one_case: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        usual, gains = [self.mean(share, weights) for share in (before, after)], after - before
        steps = np.empty_like(before)
        for weekday in range(self.period):
            days = np.s_[:, weekday :: self.period]
            own = [self.mean(share[days], weights[days]) for share in (before, after)]
            gain, usual_gain = own[1] - own[0], usual[1] - usual[0]
            # A weekday that differs far beyond its noise, as with weekly batches, is not shrunk.
            squares = (gains[days] - gain) ** 2 + np.abs(usual_gain) * one_case[days]
            noise = self.mean(squares, weights[days]) / ((gain - usual_gain) ** 2 + 1e-12)
            weight = self.among_peers(weights[days].sum(axis=1, keepdims=True))
            trust = weight / (weight + np.minimum(noise, _WEEKDAY_SHRINKAGE) + 1e-12)
            earlier, later = (
                trust * mine + (1 - trust) * overall + 1e-4
                for mine, overall in zip(own, usual, strict=True)
            )
            steps[days] = later / earlier
        return steps
