"""Parameters as coordinates in [-BOUND, BOUND], with zero in the middle of each range."""

import math
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

BOUND = 4.0


def _span(distribution: FloatDistribution | IntDistribution) -> tuple[float, float]:
    """The range, widened so that the outermost steps are as likely as the others."""
    margin = (distribution.step or 0) / 2
    low, high = distribution.low - margin, distribution.high + margin
    return (math.log(low), math.log(high)) if distribution.log else (low, high)


def to_value(coordinate: float, distribution: BaseDistribution) -> Any:
    share = (float(coordinate) + BOUND) / (2 * BOUND)
    if isinstance(distribution, CategoricalDistribution):
        count = len(distribution.choices)
        return distribution.choices[min(int(share * count), count - 1)]
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    low, high = _span(distribution)
    value = low + share * (high - low)
    value = math.exp(value) if distribution.log else value
    if step := distribution.step:
        value = distribution.low + step * round((value - distribution.low) / step)
    return min(max(value, distribution.low), distribution.high)


def to_coordinate(value: Any, distribution: BaseDistribution) -> float:
    if isinstance(distribution, CategoricalDistribution):
        share = (distribution.to_internal_repr(value) + 0.5) / len(distribution.choices)
    else:
        assert isinstance(distribution, FloatDistribution | IntDistribution)
        low, high = _span(distribution)
        share = ((math.log(value) if distribution.log else value) - low) / (high - low)
    return BOUND * (2 * min(max(share, 0), 1) - 1)
