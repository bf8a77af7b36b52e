"""Newest values that look incomplete, beyond what any vintages explain."""

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.transforms.changes import Changes
from outbreaklab.transforms.scaling import smallest_units

INCOMPLETE = "looks incomplete"
# The newest value must be below this share of what is usual, and far beyond counting noise.
_SHARE, _DEVIATIONS = 0.6, 4
# No real decline loses so much in its last step, beyond what it has been losing.
_LAST_STEP = 0.75
_LEAST_PRECEDENTS = 10


def _usual(
    values: np.ndarray, unit: np.ndarray, period: int, depth: int, looks: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each date with `looks` periods before it: its value, what is usual, and what is typical.

    Usual is the lowest of the last periods, and typical the last. Both fall in a wave's decline.
    """
    earlier = [values[:, (looks - back) * period : -back * period] for back in range(1, looks + 1)]
    usual, typical = np.fmin.reduce(earlier), earlier[0].copy()
    lately, before = (
        np.nansum(own[:, -period:], axis=1, keepdims=True) + unit for own in earlier[:2]
    )
    for own in (usual, typical):
        own[:, -depth:] *= np.minimum(lately / before, 1)
    return values[:, looks * period :], usual, np.fmax(typical, usual)


def suspected_truncation(panel: Panel) -> list[Changes]:
    """A guess for the series that end in a slide the like of which they have never shown."""
    period = panel.calendar.steps_in(7)
    depth, looks = (7, 3) if period > 1 else (1, 2)
    values = panel.values[:, -max(2 * panel.calendar.per_year, 60) :]
    if values.shape[1] < looks * period + depth + _LEAST_PRECEDENTS:
        return []
    unit, newest = smallest_units(panel.values), values[:, -(looks * period + depth + 1) :]
    shown, usual, typical = _usual(newest, unit, period, depth, looks)
    share = (shown + unit) / (usual + unit)
    beyond_noise = (usual - shown > _DEVIATIONS * np.sqrt(usual * unit))[:, -1]
    suspect = beyond_noise & (share[:, -1] < _SHARE)
    suspect &= share[:, -1] < _LAST_STEP * share[:, -2]
    # Late reports thin out day by day, where a silence or a step falls at once.
    sliding = (share[:, -depth:] < 0.95) & (np.diff(share, axis=1)[:, -depth:] < 0)
    tail = np.logical_and.accumulate(sliding[:, ::-1], axis=1)[:, ::-1]
    suspect &= (tail & (shown[:, -depth:] > 0)).sum(axis=1) >= min(depth, 2)
    past, was_usual, _ = _usual(values[suspect], own := unit[suspect], period, depth, looks)
    shares = np.where(was_usual > 10 * own, (past + own) / (was_usual + own), 1)[:, :-depth]
    suspect[suspect] = share[suspect, -1] < 0.8 * np.fmin.reduce(shares, axis=1, initial=1)
    where, used = np.zeros(panel.values.shape, bool), panel.values.copy()
    where[:, -depth:], used[:, -depth:] = (
        tail & suspect[:, None],
        panel.bounded(typical[:, -depth:]),
    )
    return [Changes(INCOMPLETE, panel, where, used)]
