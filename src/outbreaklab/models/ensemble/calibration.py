"""Moving and widening any forecaster's quantiles by what its recent record needed."""

from dataclasses import field
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, NonNegativeFloat, PositiveFloat

from outbreaklab.core.storage import Storable
from outbreaklab.evaluation import Forecaster, View
from outbreaklab.models.ensemble.record import Record
from outbreaklab.models.ensemble.replayed import Replayed
from outbreaklab.models.wrapping import as_model
from outbreaklab.options import options
from outbreaklab.transforms.features import has_short_history
from outbreaklab.transforms.quantiles import KNOTS, normal_scores

_MEDIAN = KNOTS.index(0.5)
_CHECKED = (0.75, 0.975)
_WIDTHS = (0.6, 3.0)


@options
class Calibration(Storable):
    """What would have given the 50% and the 95% interval their coverage lately, shrunk towards a prior.

    Attributes:
        width: The factor for the intervals before there is any record.
        short_width: The same for a dataset of under a year.
        prior_origins: A record of this many origins counts as much as that factor.
        shift: The share of the recent bias that is taken out of the median.
    """

    width: PositiveFloat = 1.12
    short_width: PositiveFloat = 1.4
    prior_origins: PositiveFloat = 6.0
    shift: NonNegativeFloat = 0.5

    def applied(self, quantiles: np.ndarray, record: Record, view: View) -> np.ndarray:
        """Roots at `KNOTS`, which are the last axis. The record is that of their one forecaster."""
        prior = self.short_width if has_short_history(view.panel) else self.width
        usable = half_width(record.quantiles[0]) > 0
        past, weight = record.quantiles[0, usable], record.weight[usable]
        errors, drift, needed = (
            record.observed[usable] - past[:, _MEDIAN],
            0.0,
            [prior] * len(_CHECKED),
        )
        if weight.sum():
            drift = np.average(np.clip(errors / half_width(past), -3, 3), weights=weight)
            ratios = {2 * level - 1: np.abs(errors) / half_width(past, level) for level in _CHECKED}
            needed = [
                np.quantile(own, share, weights=weight, method="inverted_cdf").clip(*_WIDTHS)
                for share, own in ratios.items()
            ]
        trust = weight.sum() / (weight.sum() + self.prior_origins)
        widths = np.power(needed, trust) * prior ** (1 - trust)
        widths = np.interp(np.abs(normal_scores(KNOTS)), normal_scores(_CHECKED), widths)
        median = quantiles[..., _MEDIAN, None]
        moved = median + self.shift * trust * drift * half_width(quantiles)[..., None]
        return np.sort(moved + (quantiles - median) * widths)


@options
class Calibrated(Replayed):
    """Any forecaster, calibrated on the forecasts that it would lately have made.

    Example:
        >>> from outbreaklab.models.curves.trend import STF
        >>> Calibrated(model=STF(), calibration=Calibration(width=1.0)).memory
        16
    """

    model: Annotated[Forecaster, BeforeValidator(as_model)]
    calibration: Calibration = field(default_factory=Calibration)

    def members(self) -> dict[str, Forecaster]:
        return {"model": self.transfer.applied(self.model) if self.transfer else self.model}

    def combined(self, forecasts: np.ndarray, record: Record, view: View) -> np.ndarray:
        return self.calibration.applied(forecasts[0], record, view)


def half_width(quantiles: np.ndarray, level: float = _CHECKED[0]) -> np.ndarray:
    upper = KNOTS.index(level)
    return (quantiles[..., upper] - quantiles[..., -1 - upper]) / 2
