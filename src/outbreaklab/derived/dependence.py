"""How the errors of a forecast go together, across steps and across series."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from outbreaklab.transforms.scaling import fill_forward, smallest_units

# The gains of damped-trend exponential smoothing that are tried: of the level, and of the slope.
_GAINS = np.array(
    [(0.02, 0), (0.08, 0), *((a, a * b) for a, b in product((0.2, 0.4, 0.7, 1.0), (0, 0.15, 0.4)))]
)
_DAMPING = 0.9
# A series' own errors count against this many of the average series.
_SHRINKAGE = 30
# The weight of independence in the correlation between series, in dates of the record.
_INDEPENDENT_DATES = 4


@dataclass(frozen=True)
class Dependence:
    """A Gaussian copula, from the past errors of a smoother that is fitted to each series.

    Args:
        carry: Shape (series, steps): the share of a surprise that is left so many steps later.
        errors: Shape (series, dates): past errors, of norm 1 at most. Their products are the
            correlations between series.
    """

    carry: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, period: int, steps: int) -> Self:
        """`values` has shape (series, dates), and a pattern that repeats every `period`."""
        unit = smallest_units(values)
        logs = np.log(np.nan_to_num(fill_forward(values)) + 2 * unit)
        logs = _without_pattern(logs, period)
        errors = _smoothing_errors(logs) * np.isfinite(values)
        sizes = np.abs(errors).mean(axis=2) + 1e-9
        losses = np.log(sizes / sizes.mean(axis=0))
        # With no record at all, errors add up as in a random walk.
        prior = 0.1 * (np.abs(_GAINS[:, 0] - 1) + _GAINS[:, 1])[:, None]
        cost = values.shape[1] * losses + _SHRINKAGE * losses.mean(axis=1, keepdims=True) + prior
        best = cost.argmin(axis=0)
        level, slope = _GAINS[best].T[..., None]
        carry = level + slope * np.cumsum(_DAMPING ** np.arange(1, steps + 1))
        carry = np.hstack([np.ones_like(level), carry[:, :-1]])
        own = errors[best, np.arange(len(values))]
        # What series have in common builds up over the steps, while their noise cancels.
        weights = carry[:, : max(1, min(steps // 2 + 1, own.shape[1] // 4))]
        summed = np.sum(
            [np.roll(own, lag, axis=1) * weight[:, None] for lag, weight in enumerate(weights.T)],
            axis=0,
        )
        norms = np.sqrt(
            (summed**2).mean(axis=1, keepdims=True) * (own.shape[1] + _INDEPENDENT_DATES)
        )
        return cls(carry, summed / np.maximum(norms, 1e-9))

    def scores(self, count: int, seed: int) -> np.ndarray:
        """Standard normal scores of shape (series, 1 + steps, count). Half mirror the others.

        The first step is the recent past, on which the others do not depend.
        """
        rng, (series, steps), half = np.random.default_rng(seed), self.carry.shape, (count + 1) // 2
        common = rng.standard_normal((self.errors.shape[1], (1 + steps) * half), np.float32)
        alone = np.sqrt(1 - (self.errors**2).sum(axis=1, keepdims=True))
        own = rng.standard_normal((series, (1 + steps) * half), np.float32)
        scores = (self.errors @ common + alone * own).reshape(series, 1 + steps, half)
        lags = np.arange(steps)[:, None] - np.arange(steps)
        weights = np.where(lags >= 0, self.carry[:, lags], 0)
        weights /= np.linalg.norm(weights, axis=2, keepdims=True)
        scores[:, 1:] = weights @ scores[:, 1:]
        return np.concatenate([scores, -scores], axis=2)[..., :count]


def _without_pattern(logs: np.ndarray, period: int) -> np.ndarray:
    cycles = logs.shape[1] // period
    if period == 1 or cycles < 3:
        return logs
    whole = logs[:, -cycles * period :].reshape(len(logs), cycles, period)
    pattern = np.median(whole - whole.mean(axis=2, keepdims=True), axis=1)
    return logs - pattern[:, np.arange(-logs.shape[1], 0) % period]


def _smoothing_errors(logs: np.ndarray) -> np.ndarray:
    """One-step errors, shape (gains, series, dates)."""
    level_gain, slope_gain = _GAINS.T[..., None]
    # A low gain would never get over a noisy first value, so it starts from a longer mean.
    weights = (1 - level_gain) ** np.arange(logs.shape[1])
    start = weights @ logs.T / weights.sum(axis=1, keepdims=True)
    level, slope, errors = start, 0.0, []
    for value in logs.T:
        expected = level + _DAMPING * slope
        errors.append(error := value - expected)
        level, slope = expected + level_gain * error, _DAMPING * slope + slope_gain * error
    return np.stack(errors, axis=2)
