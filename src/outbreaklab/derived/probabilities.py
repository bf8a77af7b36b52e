"""The whole distribution that a forecast's quantiles stand for: linear between them on the normal scale."""

from collections.abc import Sequence

import numpy as np

from outbreaklab.core.forecast import Forecast
from outbreaklab.transforms.quantiles import normal_scores


def _with_tails(quantiles: np.ndarray, levels: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """Quantiles and their normal scores, with one more at each end, along which the tails go on.

    A tail keeps its outermost slope, or that from the median if it is steeper: small counts often
    have equal outer quantiles, which would make anything beyond them impossible.
    """
    scores = normal_scores(levels)
    middle, last = len(scores) // 2, len(scores) - 1

    def slope(end: int, *others: int) -> np.ndarray:
        inner = [other for other in others if other != end and 0 <= other <= last]
        slopes = (quantiles[..., [end]] - quantiles[..., inner]) / (scores[end] - scores[inner])
        return slopes.max(axis=-1, keepdims=True, initial=0)

    low, high = (
        quantiles[..., :1] - slope(0, 1, middle),
        quantiles[..., -1:] + slope(last, last - 1, middle),
    )
    return np.concatenate([low, quantiles, high], -1), np.r_[scores[0] - 1, scores, scores[-1] + 1]


def read_quantiles(
    quantiles: np.ndarray, levels: Sequence[float], scores: np.ndarray
) -> np.ndarray:
    """The values at normal `scores`. The last axes are levels and paths, and the others agree."""
    quantiles, known = _with_tails(quantiles, levels)
    segment = known[1:-1].searchsorted(scores)
    slopes = np.diff(quantiles) / np.diff(known)
    values = np.take_along_axis(slopes, segment, -1)
    values *= scores - known[segment]
    values += np.take_along_axis(quantiles, segment, -1)
    return np.maximum(values, 0, out=values)


def at_levels(quantiles: np.ndarray, known: Sequence[float], wanted: Sequence[float]) -> np.ndarray:
    """Quantiles at other levels, which are the last axis. Those that are `known` stay as they are."""
    scores = normal_scores(wanted).reshape(*[1] * (quantiles.ndim - 1), -1)
    made, same = read_quantiles(quantiles, known, scores), np.isclose(np.c_[list(wanted)], known)
    asked, given = np.argwhere(same).T
    made[..., asked] = quantiles[..., given]
    return made


def probability_above(forecasts: Forecast, limits: np.ndarray) -> np.ndarray:
    """For each task, the chance of a value above its limit; NaN where that is unknown."""
    from scipy.special import ndtr

    quantiles, known = _with_tails(forecasts.quantiles, forecasts.levels)
    rows, segment = np.arange(len(forecasts)), (forecasts.quantiles <= limits[:, None]).sum(axis=1)
    low, high = quantiles[rows, segment], quantiles[rows, segment + 1]
    with np.errstate(all="ignore"):
        share = np.nan_to_num((limits - low) / (high - low), nan=np.inf)
        score = known[segment] + share * np.diff(known)[segment]
    return np.where(np.isnan(limits), np.nan, np.where(limits < 0, 1.0, ndtr(-score)))
