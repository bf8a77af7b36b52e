"""Mixing forecasts that rest on different readings of the data."""

from collections.abc import Sequence

import numpy as np

from outbreaklab.transforms.quantiles import normal_scores

_POINTS = (np.arange(400) + 0.5) / 400


def mixture(
    parts: Sequence[np.ndarray], weights: Sequence[float], levels: Sequence[float]
) -> np.ndarray:
    """The quantiles of a weighted mixture of distributions, each given by its own at `levels`.

    Unlike a mean of quantiles, it keeps the range of every part. Levels are the last axis.
    """
    to_points = np.array([np.interp(_POINTS, levels, unit) for unit in np.eye(len(levels))])
    points = np.concatenate([part @ to_points for part in parts], axis=-1)
    shares = np.repeat(weights, len(_POINTS))
    mixed = np.quantile(points, levels, axis=-1, weights=shares, method="inverted_cdf")
    return np.moveaxis(mixed, 0, -1)


def widened(quantiles: np.ndarray, levels: Sequence[float], error: np.ndarray) -> np.ndarray:
    """Quantiles of shape (series, steps, levels), with each series' relative `error` added."""
    scores = normal_scores(levels)
    middle = quantiles[..., np.abs(scores).argmin(), None]
    added = middle * np.expm1(scores * error[:, None, None])
    wider = np.maximum(middle + np.sign(scores) * np.hypot(quantiles - middle, added), 0)
    return np.where(error[:, None, None] > 0, wider, quantiles)
