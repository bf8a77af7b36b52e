"""What other measures of an epidemic say of its next steps, at whatever lead its past shows.

The log of the series is taken to be a multiple of a delayed signal's, plus a ratio that drifts.
Each signal, delay and pace of drift is weighed by its past one-step errors. A second such fit
then takes what the first has left, so that two signals can add up.
"""

from functools import cache

import numpy as np

from outbreaklab.models.foundation.context import SIGNAL_HISTORY
from outbreaklab.models.foundation.evidence import Evidence, damped
from outbreaklab.models.foundation.scale import Scaled
from outbreaklab.models.foundation.series import fading, levels
from outbreaklab.transforms.scaling import fill_forward

_LAGS, _FITTED = 7, 72
_SPANS = ((0, 0), (1, 1), (2, 2), (3, 3), (4, 4), (6, 6), (0, 1), (1, 2), (1, 3), (2, 4), (2, 6))
_DELAYS = np.array(
    [[(a <= n <= b) / (b - a + 1) for n in range(_LAGS)] for a, b in _SPANS], np.float32
)
_KEPT = (0.87, 0.5, 0.02)
"""For each pace of drift, the share of the ratio's estimate that outlasts a step."""
_FITS = {"signal": 0.5, "second signal": 0.0}
"""Each fit, with the multiple that it expects before anything is seen."""


def newest_path(signal: np.ndarray) -> np.ndarray:
    """The log of one signal over the last year of weeks, from its newest value; 0 if it has none."""
    return _logs(np.nan_to_num(fill_forward(signal[:, -52:])), 0.01)


def _logs(values: np.ndarray, floor: float) -> np.ndarray:
    values = values - np.minimum(values.min(axis=-1, keepdims=True), 0)
    logs = np.log(values + floor * values.max(axis=-1, keepdims=True) + 1e-12)
    return logs - logs[..., -1:]


@cache
def _smoother(kept: float) -> np.ndarray:
    """The weight of each step in the mean before each later one, and last in that after them all."""
    age = np.arange(_FITTED + 1) - np.arange(_FITTED)[:, None] - 1
    # The floor carries a mean across a gap, and keeps slow denormal numbers out.
    return np.where(age >= 0, np.maximum(kept ** np.abs(age), 1e-12), 0).astype(np.float32)


def _smoothed(paths: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For paths of shape (rows, any, steps) and each pace: one-step errors, and the newest gap."""
    known = seen.astype(np.float32)
    flat = (paths * known[:, None]).reshape(-1, _FITTED)
    errors = np.empty((len(paths), len(_KEPT), *paths.shape[1:]), np.float32)
    gaps = np.empty(errors.shape[:3], np.float32)
    for pace, smoother in enumerate(map(_smoother, _KEPT)):
        means = (flat @ smoother).reshape(*paths.shape[:2], -1)
        means *= 1 / (known @ smoother + np.float32(1e-30))[:, None]
        np.subtract(paths, means[..., :-1], out=errors[:, pace])
        gaps[:, pace] = paths[..., -1] - means[..., -1]
    return np.minimum(np.maximum(errors, -2, out=errors), 2, out=errors), gaps


def signal_evidence(own: Scaled, steps: np.ndarray) -> Evidence:
    signals, zero = own.context.signals, np.zeros((len(steps), 1), np.float32)
    parts = ("gap", "news", "trend")
    made = Evidence(
        {f"{fit}'s {part}": zero for fit in _FITS for part in parts},
        {"signals' fit": zero, "signals' disagreement": zero},
        {"signals' lead": zero},
        {
            f"{fit}'s {part}": zero[:, 0]
            for fit in _FITS
            for part in ("gain", "multiple", "gap", "pace")
        },
    )
    if not signals.shape[1]:
        return made
    rows, stride = len(signals), own.stride
    flat = signals.reshape(-1, SIGNAL_HISTORY)
    flat = flat - np.fmin.reduce(flat, axis=1, initial=0, keepdims=True)
    logs = _logs(levels(flat, own.calendar), 0.002).reshape(signals.shape)
    lags = stride * np.arange(_LAGS)
    delayed = (_DELAYS @ logs[..., np.arange(-_FITTED, 0) - lags[:, None]]).reshape(
        rows, -1, _FITTED
    )
    # The step of a signal that each lag reaches for; beyond 0 it is still to come.
    reached = steps[:, None] - lags[:, None]
    at = (SIGNAL_HISTORY - 1 + np.minimum(reached, 0)).reshape(rows, 1, -1)
    told = np.take_along_axis(logs, at, axis=2).reshape(rows, -1, *reached.shape[1:])
    news = (_DELAYS @ told).reshape(rows, -1, steps.shape[1]) - delayed[..., -1:]
    untold = _DELAYS @ damped(np.maximum(reached, 0), stride).astype(np.float32)
    trend = (-logs[..., -1 - 2 * stride, None, None] / 2 * untold[:, None]).reshape(news.shape)
    lead = np.tile(_DELAYS @ (reached <= 0).astype(np.float32), (1, signals.shape[1], 1))
    seen, size = own.seen[:, -_FITTED:], own.level[:, -_FITTED:] / own.unit
    weights = (seen.cumsum(axis=1) > 1) * seen * fading(_FITTED, 40) * (size + 1) / (size + 11)
    weights = weights[:, None, None] / np.float32(stride)
    weights = weights.astype(np.float32)
    count = weights.sum(axis=3)
    theirs, their_gap = _smoothed(delayed, seen)
    power, rest = (np.square(theirs) @ weights.swapaxes(2, 3))[..., 0], own.path[:, -_FITTED:]
    for fit, expected in _FITS.items():
        errors, gap = _smoothed(rest[:, None], seen)
        alone, both = (
            (weights * errors**2).sum(axis=3) + 1e-3,
            (theirs @ (weights * errors).swapaxes(2, 3))[..., 0],
        )
        ridge = 3 * alone / (count + 1)
        multiple = (both + ridge * expected) / (power + ridge)
        left = np.maximum(alone + ridge * expected**2 - multiple**2 * (power + ridge), 1e-4)
        odds = (left.min(axis=(1, 2), keepdims=True) / left) ** (count / 3)
        odds /= odds.sum(axis=(1, 2), keepdims=True)
        effect, chosen = (odds * multiple).sum(axis=1)[:, None], odds.sum(axis=1)[:, None]
        distance, misfit, mean, pace = (
            (odds * values).sum(axis=(1, 2))
            for values in (multiple * their_gap - gap, left, multiple, np.array(_KEPT)[:, None])
        )
        made.changes.update(
            zip(
                (f"{fit}'s {part}" for part in parts),
                (distance[:, None], (effect @ news)[:, 0], (effect @ trend)[:, 0]),
                strict=True,
            )
        )
        made.overall.update(
            {
                f"{fit}'s gain": 2 * np.log(alone.min(axis=(1, 2)) / misfit),
                f"{fit}'s multiple": 2 * mean,
                f"{fit}'s gap": np.arcsinh(distance / own.volatility[:, 0]),
                f"{fit}'s pace": 2 * pace,
            }
        )
        made.errors["signals' fit"] = np.sqrt(misfit[:, None] / (count[:, 0] + 0.1))
        if expected:
            square = ((odds * multiple**2).sum(axis=1)[:, None] @ news**2 - (effect @ news) ** 2)[
                :, 0
            ]
            made.errors["signals' disagreement"] = np.sqrt(np.maximum(square, 0))
            made.facts["signals' lead"] = 2 * (chosen @ lead)[:, 0]
        rest = rest - (effect @ delayed)[:, 0]
    return made
