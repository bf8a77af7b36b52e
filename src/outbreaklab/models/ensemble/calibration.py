"""Weights and interval widths from the recent record. Quantiles are on the root scale."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from outbreaklab.transforms.quantiles import KNOTS

MEDIAN = KNOTS.index(0.5)
_CHECKED = (0.75, 0.975)
# Networks fitted to few seasons are overconfident by about this much on a new one.
_PRIOR_WIDTH = 1.12
# Nearly all that is then known comes from donors, which are another disease or place.
_PRIOR_WIDTH_FOR_SHORT_HISTORY = 1.4
_PRIOR_ORIGINS = 6.0
_WIDTHS = (0.6, 3.0)
_SHIFT_SHARE = 0.5
_LEARNING_RATE = 0.6


@dataclass(frozen=True)
class Record:
    """Earlier forecasts whose outcomes are now known.

    Attributes:
        quantiles: Shape (members, tasks, knots), NaN where a member made none.
        weight: Each task's weight. Those of one recent origin add up to about one.
    """

    quantiles: np.ndarray
    observed: np.ndarray
    weight: np.ndarray


def pooled(quantiles: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean over the first axis, of the members that have a forecast."""
    shares = np.isfinite(quantiles) * weights.reshape(-1, *[1] * (quantiles.ndim - 1))
    with np.errstate(invalid="ignore"):
        return (np.nan_to_num(quantiles) * shares).sum(axis=0) / shares.sum(axis=0)


def skill_weights(record: Record, prior: np.ndarray) -> np.ndarray:
    """`prior`, moved towards the members with less pinball loss, the more so the longer the record."""
    shared = np.isfinite(record.quantiles).all(axis=(0, 2))
    errors = record.observed[shared, None] - record.quantiles[:, shared]
    losses = (errors * (np.array(KNOTS) - (errors < 0))).mean(axis=2) @ record.weight[shared]
    if not losses.min() > 0:
        return prior / prior.sum()
    weights = prior * np.exp(
        -_LEARNING_RATE * record.weight[shared].sum() * np.log(losses / losses.min())
    )
    weights = np.maximum(weights, 1e-9)
    return weights / weights.sum()


@dataclass(frozen=True)
class Calibration:
    """Attributes:
    shift: How far the median moves, as a share of half the 50% interval.
    widths: The factors for the 50% and the 95% interval.
    """

    shift: float = 0.0
    widths: tuple[float, ...] = (1.0, 1.0)

    @classmethod
    def of(cls, record: Record, weights: np.ndarray, *, short_history: bool) -> "Calibration":
        """What would have given each interval its coverage lately, shrunk towards a prior."""
        prior = _PRIOR_WIDTH_FOR_SHORT_HISTORY if short_history else _PRIOR_WIDTH
        quantiles = pooled(record.quantiles, weights)
        usable = _half_width(quantiles, _CHECKED[0]) > 0
        quantiles, weight = quantiles[usable], record.weight[usable]
        if not weight.sum():
            return cls(0.0, (prior,) * len(_CHECKED))
        trust = weight.sum() / (weight.sum() + _PRIOR_ORIGINS)
        errors = record.observed[usable] - quantiles[:, MEDIAN]
        drift = np.average(
            np.clip(errors / _half_width(quantiles, _CHECKED[0]), -3, 3), weights=weight
        )
        widths = []
        for level in _CHECKED:
            ratios = np.abs(errors) / _half_width(quantiles, level)
            needed = np.quantile(ratios, 2 * level - 1, weights=weight, method="inverted_cdf")
            widths.append(float(np.clip(needed, *_WIDTHS) ** trust * prior ** (1 - trust)))
        return cls(float(_SHIFT_SHARE * trust * drift), tuple(widths))

    def applied(self, quantiles: np.ndarray) -> np.ndarray:
        """`quantiles` at `KNOTS`, which are the last axis, moved and widened."""
        distance, checked = (
            [abs(NormalDist().inv_cdf(p)) for p in levels] for levels in (KNOTS, _CHECKED)
        )
        median = quantiles[..., MEDIAN, None]
        moved = median + self.shift * _half_width(quantiles, _CHECKED[0])[..., None]
        return np.sort(
            moved + (quantiles - median) * np.interp(distance, checked, self.widths), axis=-1
        )


def _half_width(quantiles: np.ndarray, level: float) -> np.ndarray:
    upper = KNOTS.index(level)
    return (quantiles[..., upper] - quantiles[..., -1 - upper]) / 2
