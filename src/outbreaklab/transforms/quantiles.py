"""The few quantile levels that models learn, and the way from those to any others."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

KNOTS = (0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975)
"""The levels that are learned. The others are interpolated on the normal scale."""


def normal_scores(levels: Sequence[float]) -> np.ndarray:
    return np.array([NormalDist().inv_cdf(level) for level in levels])


def interpolation(known: Sequence[float], wanted: Sequence[float]) -> np.ndarray:
    """The matrix that takes quantiles at `known` levels to `wanted` ones, linearly in z."""
    have, want = normal_scores(known), normal_scores(wanted)
    left = np.clip(have.searchsorted(want) - 1, 0, len(have) - 2)
    share = (want - have[left]) / (have[left + 1] - have[left])
    weights, columns = np.zeros((len(have), len(want))), np.arange(len(want))
    weights[left, columns], weights[left + 1, columns] = 1 - share, share
    return weights
