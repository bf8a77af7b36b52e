"""Newest values that look incomplete, in data that has no vintages to tell."""

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.transforms.nowcast import Nowcast
from outbreaklab.transforms.scaling import smallest_units

# The newest value must be below this share of what is usual, and far beyond counting noise.
_SHARE, _DEVIATIONS = 0.6, 4
# No real decline loses so much in its last step, beyond what it has been losing.
_LAST_STEP = 0.75
_LEAST_PRECEDENTS = 10


def suspected_truncation(panel: Panel) -> Nowcast | None:
    """A guess for the series that end in a slide the like of which they have never shown."""
    if panel.releases is not None and panel.releases.repeats_cell().any():
        return None
    period = panel.calendar.steps_in(7)
    depth, looks = (7, 3) if period > 1 else (1, 2)
    values, unit = (
        panel.values[:, -max(2 * panel.calendar.per_year, 60) :],
        smallest_units(panel.values),
    )
    if values.shape[1] < looks * period + depth + _LEAST_PRECEDENTS:
        return None
    # What is usual is the lowest of the last periods, and lower still in a wave's decline.
    earlier = [values[:, (looks - back) * period : -back * period] for back in range(1, looks + 1)]
    usual, shown = np.fmin.reduce(earlier), values[:, looks * period :]
    lately, before = (
        np.nansum(own[:, -period:], axis=1, keepdims=True) + unit for own in earlier[:2]
    )
    usual[:, -depth:] *= np.minimum(lately / before, 1)
    share = (shown + unit) / (usual + unit)
    precedent = np.fmin.reduce(np.where(usual > 10 * unit, share, 1)[:, :-depth], axis=1, initial=1)
    beyond_noise = (usual - shown > _DEVIATIONS * np.sqrt(usual * unit))[:, -1]
    suspect = beyond_noise & (share[:, -1] < np.minimum(_SHARE, 0.8 * precedent))
    suspect &= share[:, -1] < _LAST_STEP * share[:, -2]
    # Late reports thin out day by day, where a silence or a step falls at once.
    sliding = (share[:, -depth:] < 0.95) & (np.diff(share, axis=1)[:, -depth:] < 0)
    tail = np.logical_and.accumulate(sliding[:, ::-1], axis=1)[:, ::-1]
    suspect &= (tail & (shown[:, -depth:] > 0)).sum(axis=1) >= min(depth, 2)
    if not suspect.any():
        return None
    least = shown[:, -depth:]
    typical = np.fmax(earlier[0][:, -depth:] * np.minimum(lately / before, 1), usual[:, -depth:])
    expected = np.where(tail & suspect[:, None], typical, least)
    expected = np.where(panel.are_counts()[:, None], expected.round(), expected)
    return Nowcast(panel, expected, expected - least, least, suspect, guessed=True)
