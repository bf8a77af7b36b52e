"""The phase of an epidemic in which each date lay, as seen with hindsight."""

from itertools import pairwise

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.transforms.scaling import Roots, fill_forward

PHASES = ("onset", "growth", "peak", "decline", "trough")
_ONSET, _GROWTH, _PEAK, _DECLINE, _TROUGH = range(len(PHASES))
# The phases by the share of the way from a trough to its peak, on the square-root scale.
_SHARES = (0.15, 0.4, 0.85)
_RISING = np.array([_TROUGH, _ONSET, _GROWTH, _PEAK])
_FALLING = np.array([_TROUGH, _DECLINE, _DECLINE, _PEAK])
_LEAST_RISE, _NOISE_MULTIPLE = np.log(1.5), 8


def phases(panel: Panel) -> np.ndarray:
    """Indices into `PHASES`, of shape (series, dates), for a panel of new counts or rates."""
    from scipy.signal import find_peaks

    window = panel.calendar.choose(daily=7, weekly=3, monthly=3)
    values = np.nan_to_num(fill_forward(np.maximum(panel.values, 0)))
    values = values + 2 * Roots.of(values).offset[:, None]
    levels = pd.DataFrame(values.T).rolling(window, 1, center=True).mean().to_numpy().T
    logs = np.log(levels)
    # A wave must stand out from the noise that smoothing has left, or chance would make many.
    noise = np.sqrt(np.mean(np.square(np.log(values) - logs), axis=1) / (window - 1))
    found = np.full(values.shape, _TROUGH)
    for row, least in enumerate(np.maximum(_NOISE_MULTIPLE * noise, _LEAST_RISE)):
        # The padding lets a wave that is cut off by either end count.
        peaks = find_peaks(np.pad(logs[row], 1, "minimum"), prominence=least)[0] - 1
        _mark_waves(found[row], np.sqrt(levels[row]), peaks)
    return found


def _mark_waves(found: np.ndarray, roots: np.ndarray, peaks: np.ndarray) -> None:
    last = len(roots) - 1
    troughs = [
        start + roots[start : stop + 1].argmin() for start, stop in pairwise([0, *peaks, last])
    ]
    for peak, (before, after) in zip(peaks, pairwise(troughs), strict=True):
        for trough, names in ((before, _RISING), (after, _FALLING)):
            if (height := roots[peak] - roots[trough]) > 0:
                side = np.s_[min(trough, peak) : max(trough, peak) + 1]
                # Where the data ends at its highest, the peak itself was not seen.
                bounds = _SHARES if 0 < peak < last else _SHARES[:-1]
                found[side] = names[np.digitize((roots[side] - roots[trough]) / height, bounds)]
