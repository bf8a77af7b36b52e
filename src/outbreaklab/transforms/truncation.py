"""Newest values that look incomplete, in data that has no vintages to tell."""

import warnings

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.transforms.nowcast import Nowcast
from outbreaklab.transforms.triangle import smallest_units

# The newest value must be below this share of what is usual, and far beyond counting noise.
_SHARE, _DEVIATIONS = 0.6, 4
_LEAST_PRECEDENTS = 10


def suspected_truncation(panel: Panel) -> Nowcast | None:
    """A guess for the series that end in a slide the like of which they have never shown."""
    if panel.releases is not None and panel.releases.repeats_cell().any():
        return None
    period = panel.calendar.steps_in(7)
    depth, looks = (7, 3) if period > 1 else (1, 2)
    values = panel.values[:, -max(2 * panel.calendar.per_year, 60) :]
    if values.shape[1] < looks * period + depth + _LEAST_PRECEDENTS:
        return None
    # What is usual is the lowest of the last periods, so that a wave's decline is no surprise.
    earlier = [values[:, (looks - back) * period : -back * period] for back in range(1, looks + 1)]
    usual, shown, unit = np.fmin.reduce(earlier), values[:, looks * period :], smallest_units(panel)
    share = (shown + unit) / (usual + unit)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        sizeable = np.where(usual > 10 * unit, share, np.nan)[:, :-depth]
        precedent = np.nanmin(sizeable, axis=1, initial=1)
    beyond_noise = (usual - shown > _DEVIATIONS * np.sqrt(usual * unit))[:, -1]
    suspect = beyond_noise & (share[:, -1] < np.minimum(_SHARE, 0.8 * precedent))
    # Late reports thin out day by day, where a silence or a step falls at once.
    sliding = (share[:, -depth:] < 0.95) & (np.diff(share, axis=1)[:, -depth:] < 0)
    tail = np.logical_and.accumulate(sliding[:, ::-1], axis=1)[:, ::-1]
    suspect &= (tail & (shown[:, -depth:] > 0)).sum(axis=1) >= min(depth, 2)
    if not suspect.any():
        return None
    tail &= suspect[:, None]
    typical = np.fmax(np.mean([own[:, -depth:] for own in earlier], axis=0), usual[:, -depth:])
    expected = np.where(tail, typical, shown[:, -depth:])
    expected = np.where(panel.are_counts()[:, None], expected.round(), expected)
    least = shown[:, -depth:]
    return Nowcast(panel, expected, expected - least, least, suspect, guessed=True)
