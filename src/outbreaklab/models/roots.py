"""Forecasting on the fourth-root scale: what a forecaster needs to get there and back."""

from collections.abc import Sequence

import numpy as np

from outbreaklab.transforms.quantiles import interpolation
from outbreaklab.transforms.scaling import Roots, fill_forward

__all__ = ["Roots", "fill_forward", "values_at"]


def values_at(
    roots: Roots, quantiles: np.ndarray, known: Sequence[float], wanted: Sequence[float]
) -> np.ndarray:
    """From quantiles of roots at `known` levels, which may cross, to values at `wanted` ones."""
    return roots.to_values(np.sort(quantiles, axis=-1) @ interpolation(known, wanted))
