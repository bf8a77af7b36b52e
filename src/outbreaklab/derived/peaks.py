"""When a season peaks, and how high."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.derived.paths import quantiles_of

INTERVALS = {
    "median": 0.5,
    "lower_50": 0.25,
    "upper_50": 0.75,
    "lower_95": 0.025,
    "upper_95": 0.975,
}
# No date is ruled out: old values are revised, and a few thousand paths miss rare turns.
_ANY_DATE = 0.005


@dataclass(frozen=True)
class Peaks:
    """The highest point of each path through a season.

    Args:
        dates: The season's.
        heights: Shape (series, paths).
        times: Where in `dates` each of those falls.
    """

    dates: np.ndarray
    heights: np.ndarray
    times: np.ndarray

    @classmethod
    def of(cls, dates: np.ndarray, paths: np.ndarray) -> Self:
        """`paths` has shape (series, dates, paths), with the observed values first and NaN for gaps."""
        # Equal values share the chance of being the peak.
        jitter = np.random.default_rng(0).uniform(0, 1e-9, paths.shape[1:])
        times = (np.nan_to_num(paths) * (1 + jitter) + jitter).argmax(axis=1)
        return cls(dates, np.fmax.reduce(paths, axis=1), times)

    def chances(self) -> np.ndarray:
        """Shape (series, dates): the probability that the peak falls on each."""
        counts = np.array([np.bincount(own, minlength=len(self.dates)) for own in self.times])
        return (1 - _ANY_DATE) * counts / self.times.shape[1] + _ANY_DATE / len(self.dates)

    def table(self) -> pd.DataFrame:
        levels = list(INTERVALS.values())
        dates, heights = (
            self.dates[quantiles_of(self.times, levels)],
            quantiles_of(self.heights, levels),
        )
        when = [f"peak_date_{name}".removesuffix("_median") for name in INTERVALS]
        return pd.DataFrame(
            dict(zip(when, dates.T, strict=True))
            | {f"peak_{name}": own for name, own in zip(INTERVALS, heights.T, strict=True)}
        )
