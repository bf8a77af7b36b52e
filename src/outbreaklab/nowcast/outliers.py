"""Replacing outlying latest observations."""

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.transforms.changes import Changes
from outbreaklab.transforms.scaling import fill_forward

_FEWEST_PEERS = 5
_RATIO = 4.0
# Below this level, chance alone multiplies or divides a count by four.
_SMALLEST_LEVEL = 30


def without_outliers(panel: Panel) -> Panel:
    """Replace a newest value that is four times off both its recent range and the common trend."""
    one_target = panel.series["target"].nunique() == 1
    believed = panel.confirmed or panel.verbatim
    if believed or panel.calendar.has_weekdays or len(panel.dates) < 2 or not one_target:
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


def outlier_changes(panel: Panel) -> Changes:
    used = without_outliers(panel).values
    replaced = np.isfinite(used) & (used != panel.values)
    return Changes("outlying newest value", panel, replaced, used, replaced[:, -1])
