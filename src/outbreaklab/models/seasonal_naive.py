"""The value of one period ago."""

import numpy as np
from pydantic import PositiveInt

from outbreaklab.core import Panel
from outbreaklab.models.point import PointForecaster
from outbreaklab.options import options
from outbreaklab.transforms.scaling import fill_forward


@options
class SeasonalNaive(PointForecaster):
    """Repeats the value of one period ago.

    Args:
        period: In steps; by default 7 days, 52 weeks or 12 months.

    Example:
        >>> SeasonalNaive(period=7).period
        7
    """

    period: PositiveInt | None = None

    def history_needed(self, panel: Panel) -> int:
        return self.period or panel.calendar.choose(daily=7, weekly=52, monthly=12)

    def points(self, panel: Panel, times: np.ndarray, steps: int) -> np.ndarray:
        period = self.history_needed(panel)
        source = times[:, :, None] + np.arange(steps) % period + 1 - period
        rows = np.arange(len(panel))[:, None, None]
        first = np.isfinite(panel.values).argmax(axis=1)[rows]
        return np.where(
            source >= first, fill_forward(panel.values)[rows, np.maximum(source, 0)], np.nan
        )
