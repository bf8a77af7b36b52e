"""Probabilities of events, read from quantile forecasts."""

import numpy as np

from outbreaklab.core.forecast import Forecast
from outbreaklab.transforms.quantiles import normal_scores


def probability_above(forecasts: Forecast, limits: np.ndarray) -> np.ndarray:
    """For each task, the chance of a value above its limit; NaN where that is unknown.

    Between levels the distribution is linear on the normal scale, and the tails go on likewise.
    """
    from scipy.special import ndtr

    scores = normal_scores(forecasts.levels)
    quantiles, rows = forecasts.quantiles, np.arange(len(forecasts))
    below = (quantiles <= limits[:, None]).sum(axis=1)
    inside = (below > 0) & (below < len(scores))
    middle = len(scores) // 2
    # A tail takes its slope from the median, since the outermost quantiles may be equal.
    low = np.where(inside, below - 1, np.where(below == 0, 0, middle))
    high = np.where(inside, below, np.where(below == 0, middle, len(scores) - 1))
    with np.errstate(all="ignore"):
        share = (limits - quantiles[rows, low]) / (quantiles[rows, high] - quantiles[rows, low])
        score = scores[low] + np.nan_to_num(share, nan=np.inf) * (scores[high] - scores[low])
    chance = np.where(limits < 0, 1.0, ndtr(-np.where(np.isnan(score), np.inf, score)))
    return np.where(np.isnan(limits), np.nan, chance)
