"""The underlying mean of each series over its recent dates, with its uncertainty."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Self

import numpy as np

from outbreaklab.core import Calendar

# Each series weighs these by its own record: the standard deviation by which its weekly growth
# rate changes in a week, and that of a value around the mean beyond counting noise.
_BENDS, _WOBBLES = np.array([*product((0.02, 0.05, 0.12, 0.3), (0.01, 0.04, 0.1, 0.25, 0.7))]).T
# What is taken for both until the record has been weighed.
_FIRST_GUESS = 0.12
# However steady it has been, growth does not last: it may change by this share of itself in a week.
_TURNING = 0.6
# The standard deviation of the weekly growth rate before anything is seen.
_ANY_GROWTH = 0.7
# A weekday's own cases count against this many of an average day.
_WEEKDAY_SHRINKAGE = 10
# A value further from the mean than this many standard deviations, as a backlog is, pulls no harder.
_FURTHEST = 4
# The weight of a date without a value, which keeps the equations of an empty series solvable.
_EMPTY = 1e-4


def recent_dates(calendar: Calendar) -> int:
    """How many dates a trend is fitted to."""
    return calendar.choose(daily=70, weekly=26, monthly=24)


@dataclass(frozen=True)
class Trend:
    """A smooth log mean, fitted to counts with negative binomial noise by Fisher scoring.

    Its second differences are independent and normal, so steady growth is followed without bias.

    Args:
        logs: Shape (series, dates), in cases, without the pattern of weekdays.
        pattern: Each date's factor for its weekday.
        wobble: Shape (series, 1): the relative noise of a value beyond that of counting.
        factor: The banded Cholesky factor of the precision of `logs`, series after series.
    """

    logs: np.ndarray
    pattern: np.ndarray
    wobble: np.ndarray
    factor: np.ndarray

    @classmethod
    def of(cls, cases: np.ndarray, exposure: np.ndarray, noise: np.ndarray, period: int) -> Self:
        """Arrays have shape (series, dates).

        Args:
            cases: As reported; NaN where nothing was.
            exposure: The share of the mean that is expected in `cases`.
            noise: The relative error of that share.
            period: 7 where the mean differs by weekday, else 1.
        """
        seen = np.isfinite(cases)
        cases, exposure = np.where(seen, np.maximum(cases, 0), 0), np.where(seen, exposure, 0)
        logs = _rough_logs(cases, exposure, period)
        bend = wobble = np.full((len(cases), 1), _FIRST_GUESS)
        for step in range(4):
            pattern = _pattern(cases, exposure * np.exp(logs), period)
            mean = exposure * pattern * np.exp(logs) + 1e-12
            residuals, variance = seen * (cases / mean - 1), 1 / mean + noise**2
            if step == 1:
                bend, wobble = _weighed(logs + residuals, variance, period)
                weekly = np.diff(logs[:, -6 * period :], prepend=logs[:, -6 * period :][:, :1])
                pace = period * np.abs(weekly.mean(axis=1, keepdims=True))
                bend = np.hypot(bend, _TURNING * pace)
            variance = variance + wobble**2
            # The logarithm is nearly linear only within a few steps of the present fit.
            reach = np.minimum(_FURTHEST * np.sqrt(variance), _FURTHEST / np.minimum(mean, 1))
            working = logs + (np.minimum(residuals, reach) if step else residuals)
            logs, factor = _smoothed(working, 1 / variance + _EMPTY, bend, period)
        return cls(logs, pattern, wobble, factor)

    @property
    def mean(self) -> np.ndarray:
        return self.pattern * np.exp(self.logs)

    def variance(self, contrasts: np.ndarray) -> np.ndarray:
        """Of weighted sums of `logs`. From shape (dates, sums) to (series, sums)."""
        from scipy.linalg import cho_solve_banded

        solved = cho_solve_banded((self.factor, True), np.tile(contrasts, (len(self.logs), 1)))
        return (solved.reshape(len(self.logs), *contrasts.shape) * contrasts).sum(axis=1)


def _rough_logs(cases: np.ndarray, exposure: np.ndarray, period: int) -> np.ndarray:
    """Where the fit starts: a local mean that reaches further where there are few cases."""
    distance = np.abs(np.subtract.outer(*[np.arange(cases.shape[1])] * 2))
    near = np.exp(-3 * distance / period) + 1e-12
    return np.log((cases @ near + 0.5 * (exposure @ near)) / (exposure @ near + 1e-300) + 1e-3)


def _pattern(cases: np.ndarray, expected: np.ndarray, period: int) -> np.ndarray:
    weekdays = np.eye(period)[np.arange(cases.shape[1]) % period]
    ratios = (cases @ weekdays + _WEEKDAY_SHRINKAGE) / (expected @ weekdays + _WEEKDAY_SHRINKAGE)
    return ratios / ratios.mean(axis=1, keepdims=True) @ weekdays.T


@cache
def _penalties(dates: int) -> np.ndarray:
    """The bands of the squared second differences, and of the first step: (2, 3, 1, dates)."""
    differences = np.diff(np.eye(dates), 2, axis=0), np.diff(np.eye(dates), axis=0)[:1]
    bands = [
        [np.pad(np.diag(own.T @ own, -lag), (0, min(lag, dates))) for lag in range(3)]
        for own in differences
    ]
    return np.array(bands)[:, :, None]


def _smoothed(
    working: np.ndarray, weights: np.ndarray, bend: np.ndarray, period: int
) -> tuple[np.ndarray, np.ndarray]:
    """Penalised least squares for all series, as one banded system. Also gives its factor."""
    from scipy.linalg import cho_solve_banded, cholesky_banded

    second, first = _penalties(working.shape[1])
    bands = second * period**3 / bend**2 + first * (period / _ANY_GROWTH) ** 2
    bands[0] += weights
    factor = cholesky_banded(bands.reshape(3, -1), lower=True)
    logs = cho_solve_banded((factor, True), (weights * working).ravel())
    return logs.reshape(working.shape), factor


def _weighed(
    working: np.ndarray, variance: np.ndarray, period: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each series' bend and wobble: their root mean squares, weighted by the marginal likelihood."""
    costs = []
    for bend, wobble in zip(_BENDS, _WOBBLES, strict=True):
        weights = 1 / (variance + wobble**2) + _EMPTY
        logs, factor = _smoothed(working, weights, np.full((len(working), 1), bend), period)
        misfit = weights * working * (working - logs) - np.log(weights)
        volume = 2 * np.log(factor[0].reshape(working.shape))
        costs.append(
            (misfit + volume).sum(axis=1) / 2 + max(working.shape[1] - 2, 0) * np.log(bend)
        )
    shares = np.exp(np.min(costs, axis=0) - costs)
    shares /= shares.sum(axis=0)
    return np.sqrt(_BENDS**2 @ shares)[:, None], np.sqrt(_WOBBLES**2 @ shares)[:, None]
