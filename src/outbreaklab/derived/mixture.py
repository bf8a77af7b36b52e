"""Mixing forecasts that rest on different readings of the data."""

from collections.abc import Sequence

import numpy as np

from outbreaklab.derived.probabilities import read_quantiles

_SCORES = np.linspace(-3.2, 3.2, 161)
_SHARES = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


def mixture(parts: np.ndarray, weights: np.ndarray, levels: Sequence[float]) -> np.ndarray:
    """The quantiles of a weighted mixture of distributions, each given by its own at `levels`.

    Unlike a mean of quantiles, it keeps the range of every part.

    Args:
        parts: Shape (parts, series, steps, levels).
        weights: Shape (parts, series). Each series' add up to one.
    """
    mixed = np.empty(parts.shape[1:])
    for row, (own, shares) in enumerate(zip(parts.swapaxes(0, 1), weights.T, strict=True)):
        points = np.hstack([*read_quantiles(own[shares > 0], levels, _SCORES[None, None])])
        each = np.outer(shares[shares > 0], _SHARES).ravel()
        mixed[row] = np.quantile(points, levels, axis=1, weights=each, method="inverted_cdf").T
    return mixed
