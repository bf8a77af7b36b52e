"""The fourth-root scale, on which large and small counts vary by similar amounts."""

from dataclasses import dataclass
from typing import Self

import numpy as np


def smallest_units(values: np.ndarray) -> np.ndarray:
    """What one case amounts to in each series, shape (series, 1). For counts it is 1."""
    return np.minimum(np.min(values, axis=1, where=values > 0, initial=np.inf), 1)[:, None]


def resolution(values: np.ndarray) -> np.ndarray:
    """What one more case adds to each series, as judged at each step from the steps up to it.

    It is added before a logarithm is taken, so that rates and counts treat a zero alike.
    """
    peak = np.fmax.accumulate(values, axis=1)
    gaps = np.abs(np.diff(values, axis=1, prepend=np.float32(0)))
    smallest = np.minimum.accumulate(np.where(gaps > 0, gaps, np.inf), axis=1)
    fractional = np.logical_or.accumulate(np.abs(values - np.rint(values)) > 0, axis=1)
    unit = np.where(fractional, np.minimum(smallest, 0.25 * peak), 1)
    return np.fmax(unit, 3e-4 * peak)


@dataclass(frozen=True)
class Roots:
    """Each series' way to the fourth-root scale and back.

    Args:
        offset: Half of each series' smallest positive value, which softens the step from zero.
        top: The root of each series' largest value.
    """

    offset: np.ndarray
    top: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """The scale for `values` of shape (series, dates)."""
        smallest = np.min(values, axis=1, where=values > 0, initial=np.inf)
        offset = np.where(np.isfinite(smallest), smallest, 1) / 2
        return cls(offset, np.sqrt(np.sqrt(np.nanmax(values, axis=1, initial=0) + offset)))

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.offset[rows], self.top[rows])

    def of_values(self, values: np.ndarray) -> np.ndarray:
        return np.sqrt(np.sqrt(np.maximum(values, 0) + self._offset_like(values)))

    def to_values(self, roots: np.ndarray) -> np.ndarray:
        return np.maximum(np.square(np.square(np.maximum(roots, 0))) - self._offset_like(roots), 0)

    def _offset_like(self, array: np.ndarray) -> np.ndarray:
        return self.offset.reshape(-1, *[1] * (array.ndim - 1))


def fill_forward(values: np.ndarray) -> np.ndarray:
    """Carry each series' values over its gaps, and its first value back to the start."""
    seen = np.isfinite(values)
    if seen.all():
        return values
    source = np.where(seen, np.arange(values.shape[1]), seen.argmax(axis=1)[:, None])
    return np.take_along_axis(values, np.maximum.accumulate(source, axis=1), axis=1)
