"""Correcting the newest values for the revisions that such values have lately received."""

from itertools import pairwise

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.transforms.changes import Changes

_VINTAGES, _AGES = 12, 3
_FADE = 0.85
# A location's own record counts against this many reports of the average location.
_SHRINKAGE = 3.0
# Larger revisions are one-off errors, which say nothing of the next report.
_LARGEST = 0.4


def corrected(panel: Panel, cutoff: np.datetime64) -> Panel:
    """`panel` with each series' last values scaled by their expected further revision."""
    if panel.releases is None or panel.verbatim:
        return panel
    changes, weights = _past_revisions(panel, cutoff)
    pooled = (weights * changes).sum(axis=(0, 1)) / (weights.sum(axis=(0, 1)) + _SHRINKAGE)
    own = ((weights * changes).sum(axis=0) + _SHRINKAGE * pooled) / (
        weights.sum(axis=0) + _SHRINKAGE
    )
    # A value of some age has the revisions of that age and of all later ones still to come.
    to_come = np.exp(own[:, ::-1].cumsum(axis=1)[:, ::-1])
    values, times = panel.values.copy(), panel.last_time()[:, None] - np.arange(_AGES)
    rows, ages = np.nonzero(times >= 0)
    values[rows, times[rows, ages]] *= to_come[rows, ages]
    return panel.with_values(np.minimum(values, panel.ceiling))


def revision_changes(panel: Panel, cutoff: np.datetime64) -> Changes:
    used = corrected(panel, cutoff).values
    return Changes("expected revision", panel, np.isfinite(used) & (used != panel.values), used)


def _past_revisions(panel: Panel, cutoff: np.datetime64) -> tuple[np.ndarray, np.ndarray]:
    """Log changes from one vintage to the next, and their weights: (vintages, series, ages)."""
    assert panel.releases is not None
    releases, rows = panel.releases.take(panel.releases.signal == 0), np.arange(len(panel))[:, None]
    vintages = (
        releases.take(releases.day <= cutoff - back * panel.calendar.days).latest(
            (*panel.values.shape, 1)
        )[..., 0]
        for back in range(_VINTAGES + 1)
    )
    smallest = np.min(panel.values, axis=1, where=panel.values > 0, initial=np.inf)[:, None]
    unit = np.where(np.isfinite(smallest), np.minimum(smallest, 1), 1)
    changes, weights = np.zeros((2, _VINTAGES, len(panel), _AGES))
    for back, (later, earlier) in enumerate(pairwise(vintages)):
        last, later_last = (
            (np.isfinite(v) * np.arange(v.shape[1])).max(axis=1)[:, None] for v in (earlier, later)
        )
        times = np.maximum(last - np.arange(_AGES), 0)
        before, after = earlier[rows, times], later[rows, times]
        usable = np.isfinite(before + after) & (later_last > last)
        changes[back] = np.where(
            usable, np.clip(np.log((after + unit) / (before + unit)), -_LARGEST, _LARGEST), 0
        )
        weights[back] = np.where(usable, _FADE**back * before / (before + 5 * unit), 0)
    return changes, weights
