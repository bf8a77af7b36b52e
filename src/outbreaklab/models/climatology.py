"""What the same time of year has brought before."""

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from outbreaklab.core import Panel
from outbreaklab.core.calendar import YEAR
from outbreaklab.evaluation import Forecaster, Tags, View
from outbreaklab.options import options


@options
class Climatology(Forecaster):
    """Quantiles of the values near each date in earlier years. It needs a year of data.

    Args:
        years: How many are read.
        days: How far a value may lie from the anniversary.

    Example:
        >>> Climatology(years=5).days
        14
    """

    tags = Tags(series=True, local=True)

    years: PositiveInt = 10
    days: NonNegativeInt = 14

    def can_forecast(self, view: View) -> np.ndarray:
        dates = view.panel.dates_after(view.prediction_length)
        return np.isfinite(self._earlier(view.panel, dates)).any(axis=2).all(axis=1)

    def predict(self, view: View, dates: np.ndarray) -> np.ndarray:
        ordered = np.sort(self._earlier(view.panel, dates))
        # NumPy's `nanquantile` gives the same, one series and date at a time.
        last = np.maximum(np.isfinite(ordered).sum(axis=2, keepdims=True) - 1, 0)
        place = last * np.array(view.levels)
        low, high = (
            np.take_along_axis(ordered, end(place).astype(int), 2) for end in (np.floor, np.ceil)
        )
        return low + place % 1 * (high - low)

    def _earlier(self, panel: Panel, dates: np.ndarray) -> np.ndarray:
        """Shape (series, dates, any), NaN where the panel has no value."""
        step = panel.calendar.mean_days
        reach, years = int(self.days / step), np.arange(1, self.years + 1)
        back = np.rint(years * YEAR / step).astype(int)[:, None] + np.arange(-reach, reach + 1)
        times = panel.time_of(dates)[:, None] - back.ravel()
        known = (times >= 0) & (times < len(panel.dates))
        return np.where(known, panel.values[:, np.where(known, times, 0)], np.nan)
