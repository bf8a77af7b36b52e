"""Gamma delays, such as a generation time or a stay, on steps that may be shorter than the data's."""

import math

import numpy as np

# A delay is followed until no more than this share of it is left.
_REST = 1e-3


def still_to_end(mean: float, deviation: float, step: float) -> np.ndarray:
    """The chance that a delay which began at any time in a step is running at its end, and each later one's.

    The chances add up to the mean in steps.
    """
    from scipy.special import gammaincc, gammainccinv

    if deviation == 0:
        return np.clip(mean / step - np.arange(math.ceil(mean / step)), 0, 1)
    shape, scale = (mean / deviation) ** 2, deviation**2 / mean
    times = step * np.arange(math.ceil(gammainccinv(shape + 1, _REST) * scale / step) + 1)
    beyond = mean * gammaincc(shape + 1, times / scale) - times * gammaincc(shape, times / scale)
    return -np.diff(beyond) / step


def finer_steps(period: float, mean: float) -> int:
    """Into how many a period is cut, so that a delay of that mean spans at least four."""
    return min(math.ceil(4 * period / mean), math.ceil(4 * period))


def interpolation(periods: int, parts: int) -> np.ndarray:
    """The matrix that takes values in the middle of each period to those of its `parts`, linearly."""
    if periods == 1:
        return np.ones((parts, 1), np.float32)
    place = (np.arange(periods * parts) + 0.5) / parts - 0.5
    left = np.clip(np.floor(place).astype(int), 0, periods - 2)
    weights, rows = np.zeros((len(place), periods), np.float32), np.arange(len(place))
    weights[rows, left], weights[rows, left + 1] = left + 1 - place, place - left
    return weights
