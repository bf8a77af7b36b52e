"""Newest values that stand apart from their own past and from their peers."""

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.transforms.changes import Changes
from outbreaklab.transforms.scaling import fill_forward

_FEWEST_PEERS = 5
_RATIO = 4.0
# Below this level, chance alone multiplies or divides a count by four.
_SMALLEST_LEVEL = 30


def outliers(panel: Panel) -> list[Changes]:
    """A newest value is one if it is four times off both its recent range and the common trend."""
    if panel.calendar.has_weekdays or len(panel.dates) < 2 or panel.series["target"].nunique() > 1:
        return []
    recent, newest = fill_forward(panel.values)[:, -5:-1], panel.values[:, -1]
    judged = np.isfinite(newest + panel.values[:, -2]) & (recent[:, -1] >= _SMALLEST_LEVEL)
    if judged.sum() < _FEWEST_PEERS:
        return []
    growth = np.median(newest[judged] / recent[judged, -1])
    high = newest > _RATIO * max(growth, 1) * recent.max(axis=1)
    low = newest * _RATIO < min(growth, 1) * recent.min(axis=1)
    where, used = np.zeros(panel.values.shape, bool), panel.values.copy()
    where[:, -1], used[:, -1] = judged & (high | low), panel.bounded(growth * recent[:, -1])
    return [Changes("outlying newest value", panel, where, used)]
