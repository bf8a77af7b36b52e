"""The short-term forecast (STF): a straight line through the last values."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from outbreaklab.core import Panel
from outbreaklab.evaluation import Tags
from outbreaklab.executor.threads import in_chunks
from outbreaklab.models.curves.fitting import CELLS_IN_CACHE
from outbreaklab.models.point import PointForecaster
from outbreaklab.nowcast.corrections import Corrections
from outbreaklab.options import options

Window = Annotated[int, Field(ge=2, le=400)]


def curve_corrections(repair: bool) -> Corrections:
    return Corrections.ALL if repair else ~(Corrections.REPAIRS | Corrections.OUTLIERS)


def curve_values(panel: Panel, repair: bool) -> np.ndarray:
    """The values to fit a curve to. Gaps stay gaps, which least squares can skip."""
    if not (repair and panel.repaired):
        return panel.values
    return np.where(np.isfinite(panel.values), panel.repaired.daily, np.nan)


def trend(values: np.ndarray, times: np.ndarray, window: int, ahead: np.ndarray) -> np.ndarray:
    """Least-squares lines through the `window` values up to each of `times`, all at once.

    Returns their values `ahead` steps later, shape (series, times, ahead).
    """
    lags = np.arange(1 - window, 1)
    padded = np.pad(values, [(0, 0), (window, 0)], constant_values=np.nan)
    recent = padded[np.arange(len(values))[:, None, None], times[:, :, None] + window + lags]
    seen, recent = np.isfinite(recent), np.nan_to_num(recent)
    with np.errstate(invalid="ignore"):
        count = seen.sum(axis=2, keepdims=True)
        centre, mean = (seen @ lags)[..., None] / count, recent.sum(axis=2, keepdims=True) / count
        offsets = (lags - centre) * seen
        slope = (offsets * recent).sum(axis=2, keepdims=True) / (offsets**2).sum(
            axis=2, keepdims=True
        )
    return mean + np.nan_to_num(slope) * (ahead - centre)


@options
class STF(PointForecaster):
    """A straight line through each series' last values.

    Args:
        window: By default 14 days or 4 weeks.
        repair: Whether batches and dumps in daily counts are repaired first.

    Example:
        >>> STF(window=7).window
        7
    """

    tags = Tags(series=True, local=True)

    window: Window | None = None
    repair: bool = True

    @property
    def corrections(self) -> Corrections:
        return curve_corrections(self.repair)

    def points(self, panel: Panel, times: np.ndarray, steps: int) -> np.ndarray:
        window = self.window or panel.calendar.choose(daily=14, weekly=4, monthly=4)
        values, ahead = curve_values(panel, self.repair), np.arange(1, steps + 1)
        return in_chunks(
            lambda rows: np.clip(trend(values[rows], times[rows], window, ahead), 0, panel.ceiling),
            len(panel),
            math.ceil(CELLS_IN_CACHE / times.shape[1] / max(window, steps)),
            axis=0,
        )
