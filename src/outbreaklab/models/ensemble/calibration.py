"""Weights and interval widths from the recent record. Quantiles are on the root scale."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from outbreaklab.core.storage import Storable
from outbreaklab.options import options
from outbreaklab.transforms.quantiles import KNOTS

MEDIAN = KNOTS.index(0.5)
_CHECKED = (0.75, 0.975)
_WIDTHS = (0.6, 3.0)


@options
class Pooling(Storable):
    """How the members' forecasts are joined and calibrated. Options: docs/ensemble.md.

    Attributes:
        width: The factor for the intervals before there is any record.
        short_width: The same for a dataset of under a year.
        prior_origins: A record of this many origins counts as much as that factor.
        shift: The share of the recent bias that is taken out of the median.
        learning_rate: How fast weight moves to the members with the better record.
        spread: How far any member's quantiles may lie from those of the heaviest member, in
            halves of its 50% interval. By default there is no limit.
    """

    width: PositiveFloat = 1.12
    short_width: PositiveFloat = 1.4
    prior_origins: PositiveFloat = 6.0
    shift: NonNegativeFloat = 0.5
    learning_rate: NonNegativeFloat = 0.6
    spread: PositiveFloat | None = None

    def winsorised(self, quantiles: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Shape (members, ..., knots), with every member kept within `spread` of the heaviest."""
        if self.spread is None:
            return quantiles
        heaviest = quantiles[weights.argmax()]
        reach = self.spread * _half_width(heaviest, _CHECKED[0])[..., None]
        kept = np.clip(quantiles, heaviest - reach, heaviest + reach)
        return np.where(np.isfinite(heaviest), kept, quantiles)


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


def skill_weights(record: Record, prior: np.ndarray, learning_rate: float) -> np.ndarray:
    """`prior`, moved towards the members with less pinball loss, the more so the longer the record."""
    shared = np.isfinite(record.quantiles).all(axis=(0, 2))
    errors = record.observed[shared, None] - record.quantiles[:, shared]
    losses = (errors * (np.array(KNOTS) - (errors < 0))).mean(axis=2) @ record.weight[shared]
    if not losses.min() > 0:
        return prior / prior.sum()
    weights = prior * np.exp(
        -learning_rate * record.weight[shared].sum() * np.log(losses / losses.min())
    )
    weights = np.maximum(weights, 1e-9)
    return weights / weights.sum()


@dataclass(frozen=True)
class Calibration:
    """A correction of a forecast's centre and spread.

    Attributes:
        shift: How far the median moves, as a share of half the 50% interval.
        widths: The factors for the 50% and the 95% interval.
    """

    shift: float = 0.0
    widths: tuple[float, ...] = (1.0, 1.0)

    @classmethod
    def of(
        cls, record: Record, weights: np.ndarray, pooling: Pooling, *, short_history: bool
    ) -> "Calibration":
        """What would have given each interval its coverage lately, shrunk towards a prior."""
        prior = pooling.short_width if short_history else pooling.width
        quantiles = pooled(pooling.winsorised(record.quantiles, weights), weights)
        usable = _half_width(quantiles, _CHECKED[0]) > 0
        quantiles, weight = quantiles[usable], record.weight[usable]
        if not weight.sum():
            return cls(0.0, (prior,) * len(_CHECKED))
        trust = weight.sum() / (weight.sum() + pooling.prior_origins)
        errors = record.observed[usable] - quantiles[:, MEDIAN]
        drift = np.average(
            np.clip(errors / _half_width(quantiles, _CHECKED[0]), -3, 3), weights=weight
        )
        widths = []
        for level in _CHECKED:
            ratios = np.abs(errors) / _half_width(quantiles, level)
            needed = np.quantile(ratios, 2 * level - 1, weights=weight, method="inverted_cdf")
            widths.append(float(np.clip(needed, *_WIDTHS) ** trust * prior ** (1 - trust)))
        return cls(float(pooling.shift * trust * drift), tuple(widths))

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
