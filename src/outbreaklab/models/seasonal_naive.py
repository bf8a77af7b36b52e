"""The value of one period ago."""

import numpy as np
from pydantic import PositiveInt

from outbreaklab.data import Panel
from outbreaklab.models.point import PointForecaster
from outbreaklab.models.roots import fill_forward
from outbreaklab.options import options


@options
class SeasonalNaive(PointForecaster):
    """Attributes:
    period: In steps; by default 52 for weekly data and 7 for daily data.
    """

    period: PositiveInt | None = None

    def history_needed(self, panel: Panel) -> int:
        return self.period or (52 if panel.step == 7 else 7)

    def points(self, panel: Panel, times: np.ndarray, steps: int) -> np.ndarray:
        period = self.history_needed(panel)
        source = times[:, :, None] + np.arange(steps) % period + 1 - period
        rows = np.arange(len(panel))[:, None, None]
        first = np.isfinite(panel.values).argmax(axis=1)[rows]
        return np.where(
            source >= first, fill_forward(panel.values)[rows, np.maximum(source, 0)], np.nan
        )
