"""Doubting a newest report that neither its own past nor any other place bears out."""

import numpy as np

from outbreaklab.data import Panel
from outbreaklab.models.roots import fill_forward

_FEWEST_PEERS = 5
_RATIO = 4.0
# Below this level, chance alone multiplies or divides a count by four.
_SMALLEST_LEVEL = 30


def without_outliers(panel: Panel) -> Panel:
    """Replace a newest value that is four times off both its recent range and the common trend."""
    if panel.step == 1 or len(panel.dates) < 2 or panel.series["target"].nunique() > 1:
        return panel
    recent, newest = fill_forward(panel.values)[:, -5:-1], panel.values[:, -1]
    judged = np.isfinite(newest + panel.values[:, -2]) & (recent[:, -1] >= _SMALLEST_LEVEL)
    if judged.sum() < _FEWEST_PEERS:
        return panel
    growth = np.median(newest[judged] / recent[judged, -1])
    high = newest > _RATIO * max(growth, 1) * recent.max(axis=1)
    low = newest * _RATIO < min(growth, 1) * recent.min(axis=1)
    values = panel.values.copy()
    values[:, -1] = np.where(judged & (high | low), growth * recent[:, -1], newest)
    return panel.with_values(values)
