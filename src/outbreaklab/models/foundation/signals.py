"""What other measures of an epidemic say of its next steps, at whatever lead its past shows.

The log of the series is taken to be a multiple of a delayed signal's, plus a ratio that drifts.
Each signal, delay and pace of drift is weighed by its past one-step errors. A second such fit
then takes what the first has left, so that two signals can add up. A signal may be on a log scale
already: it is read as it stands where the series has followed that more closely.

Days are fitted as weekly means, which have no weekday pattern. What a single day of the signal
has beyond that mean is a guess of its own.
"""

from functools import cache

import numpy as np

from outbreaklab.core import Calendar
from outbreaklab.models.foundation.context import SIGNAL_HISTORY
from outbreaklab.models.foundation.evidence import Evidence, counting_variance, damped
from outbreaklab.models.foundation.scale import Scaled
from outbreaklab.models.foundation.series import fading, levels
from outbreaklab.transforms.scaling import fill_forward, resolution

_LONGEST_LEAD, _FITTED = 6, 72
_SPREAD_LEADS = ((0, 1), (1, 2), (1, 3), (2, 4), (2, 6))
"""In strides, as is `_LONGEST_LEAD`."""
_KEPT = (0.87, 0.5, 0.02)
"""For each pace of drift, the share of the ratio's estimate that outlasts a step."""
_FITS = {"signal": 0.5, "second signal": 0.0}
"""Each fit, with the multiple that it expects before anything is seen."""
_PARTS = ("gap", "news", "trend")
_FLOOR = 0.002
_HALF_WEEK = 3
# Over the series' own counting variance: the signal and the ratio are estimated from counts too.
_MOST_COUNTING = 2


def newest_path(signal: np.ndarray) -> np.ndarray:
    """The log of one signal over the last year of weeks, from its newest value; 0 if it has none."""
    return _logs(np.nan_to_num(fill_forward(signal[:, -52:])), 0.01)


def _logs(values: np.ndarray, floor: float | np.ndarray) -> np.ndarray:
    values = values - np.minimum(values.min(axis=-1, keepdims=True), 0)
    logs = np.log(values + floor * values.max(axis=-1, keepdims=True) + 1e-12)
    return logs - logs[..., -1:]


def _on_closer_scale(level: np.ndarray, unit: np.ndarray, own: Scaled) -> np.ndarray:
    """Each signal from its newest value: its log, or itself in the range of the series' log."""
    path, span = own.path[:, None, -_FITTED:], 3 * own.stride
    level_range = np.ptp(level[..., -_FITTED:], axis=2, keepdims=True)
    plain = (level - level[..., -1:]) * np.ptp(path, axis=2, keepdims=True)
    plain /= np.where(level_range > 0, level_range, np.inf)
    # A floor above one case of either would bend the ratio between them.
    own_case = (own.unit / (own.level.max(axis=1, keepdims=True) + own.unit))[:, None]
    their_case = unit / (level.max(axis=2, keepdims=True) + unit)
    scales = np.stack([_logs(level, np.minimum(np.maximum(own_case, their_case), _FLOOR)), plain])
    seen = own.seen[:, None, -_FITTED:]
    both = seen[..., span:] & seen[..., :-span]
    mine, theirs = (
        (path[..., span:] - path[..., :-span]) * both,
        scales[..., span:] - scales[..., :-span],
    )
    fits = []
    for lag in range(_LONGEST_LEAD * own.stride + 1):
        earlier = theirs[..., : theirs.shape[-1] - lag][..., span - _FITTED :] * both
        fits.append(np.vecdot(earlier, mine) ** 2 / (np.vecdot(earlier, earlier) + 1e-9))
    as_log, as_it_stands = np.max(fits, axis=0)[..., None]
    return np.where(as_it_stands > as_log, plain, scales[0])


@cache
def _delays(stride: int) -> np.ndarray:
    """The weight of each lag in each delay: every exact one, and some that are spread out."""
    lags = np.arange(_LONGEST_LEAD * stride + 1)
    first, last = np.vstack([np.column_stack([lags, lags]), stride * np.array(_SPREAD_LEADS)]).T
    within = (first[:, None] <= lags) & (lags <= last[:, None])
    return (within / within.sum(axis=1, keepdims=True)).astype(np.float32)


def _delayed(paths: np.ndarray, steps: np.ndarray, stride: int) -> np.ndarray:
    """Signals at `steps` from the origin, by each delay: shape (rows, signals x delays, steps).

    The newest value stands for those that are still to come.
    """
    delays = _delays(stride)
    reached = np.minimum(steps[:, None] - np.arange(delays.shape[1])[:, None], 0)
    columns = (SIGNAL_HISTORY - 1 + reached).reshape(len(steps), 1, -1)
    lagged = np.take_along_axis(paths, columns, axis=2).reshape(
        *paths.shape[:2], *reached.shape[1:]
    )
    return (delays @ lagged).reshape(len(paths), -1, steps.shape[1])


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
    made = Evidence(
        {f"{fit}'s {part}": zero for fit in _FITS for part in _PARTS}
        | {f"signals' {name}": zero for name in ("day", "forecast")},
        {f"signals' {name}": zero for name in ("fit", "disagreement", "day", "forecast")},
        {"signals' lead": zero},
        {
            f"{fit}'s {part}": zero[:, 0]
            for fit in _FITS
            for part in ("gain", "multiple", "gap", "pace")
        },
    )
    if not signals.shape[1]:
        return made
    stride, delays = own.stride, _delays(own.stride)
    flat = signals.reshape(-1, SIGNAL_HISTORY)
    flat = flat - np.fmin.reduce(flat, axis=1, initial=0, keepdims=True)
    unit = resolution(flat)[:, -1].reshape(*signals.shape[:2], 1)
    logs = _on_closer_scale(levels(flat, own.calendar).reshape(signals.shape), unit, own)
    past = np.arange(1 - _FITTED, 1)[None]
    delayed = _delayed(logs, past, stride)
    # The weekly mean around a day ends some days after it.
    ahead = steps + _HALF_WEEK * own.calendar.has_weekdays
    news = _delayed(logs, ahead, stride) - delayed[..., -1:]
    to_come = np.maximum(ahead[:, None] - np.arange(delays.shape[1])[:, None], 0)
    untold = delays @ damped(to_come, stride).astype(np.float32)
    trend = (-logs[..., -1 - 2 * stride, None, None] / 2 * untold[:, None]).reshape(news.shape)
    lead = np.tile(delays @ (to_come == 0).astype(np.float32), (1, signals.shape[1], 1))
    seen, size = own.seen[:, -_FITTED:], own.level[:, -_FITTED:] / own.unit
    # The logs of small counts are mostly noise, and so are any far below the newest.
    trusted = (size + 1) / (size + 11 + own.size[:, None] / 10)
    weights = (seen.cumsum(axis=1) > 1) * seen * fading(_FITTED, 40) * trusted
    weights = weights[:, None, None].astype(np.float32)
    count = weights.sum(axis=3)
    theirs, their_gap = _smoothed(delayed, seen)
    power, rest = (np.square(theirs) @ weights.swapaxes(2, 3))[..., 0], own.path[:, -_FITTED:]
    for fit, expected in _FITS.items():
        errors, gap = _smoothed(rest[:, None], seen)
        alone = (weights * errors**2).sum(axis=3) + 1e-4 / stride**2
        both = (theirs @ (weights * errors).swapaxes(2, 3))[..., 0]
        left = alone
        # The prior weighs against the noise that the fit leaves, which the fit itself has to tell.
        for _ in range(3):
            ridge = 3 * left / (count + 1)
            multiple = (both + ridge * expected) / (power + ridge)
            left = alone + ridge * expected**2 - multiple**2 * (power + ridge)
            left = np.maximum(left, 1e-5 / stride**2)
        odds = (left.min(axis=(1, 2), keepdims=True) / left) ** (count / 3)
        odds /= odds.sum(axis=(1, 2), keepdims=True)
        effect, chosen = (odds * multiple).sum(axis=1)[:, None], odds.sum(axis=1)[:, None]
        distance, misfit, mean, pace = (
            (odds * values).sum(axis=(1, 2))
            for values in (multiple * their_gap - gap, left, multiple, np.array(_KEPT)[:, None])
        )
        told = (effect @ news)[:, 0]
        made.changes.update(
            {
                f"{fit}'s gap": distance[:, None],
                f"{fit}'s news": told,
                f"{fit}'s trend": (effect @ trend)[:, 0],
            }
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
            square = ((odds * multiple**2).sum(axis=1)[:, None] @ news**2)[:, 0]
            made.errors["signals' disagreement"] = np.sqrt(np.maximum(square - told**2, 0))
            made.facts["signals' lead"] = 2 * (chosen @ lead)[:, 0]
            if own.calendar.has_weekdays:
                day = _single_days(own, flat.reshape(signals.shape), chosen, steps)
                made.changes["signals' day"], made.errors["signals' day"] = day
        rest = rest - (effect @ delayed)[:, 0]
    counting = np.vecdot(weights[:, 0], counting_variance(own, own.path[:, -_FITTED:])[:, None])
    made.changes["signals' forecast"], made.errors["signals' forecast"] = _forecast(
        own, made, counting / (count[:, 0] + 0.1) / own.calendar.steps_in(7)
    )
    return made


def _forecast(own: Scaled, fits: Evidence, counting: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All that the signals foretell, and its error.

    Args:
        counting: The variance that counting alone would have left in the fits. That part of their
            errors shrinks as the counts grow.
    """
    change = fits.changes["signals' day"] + sum(
        fits.changes[f"{fit}'s {part}"] for fit in _FITS for part in _PARTS
    )
    misfit = fits.errors["signals' fit"] ** 2
    counted = np.minimum(misfit / (counting + 1e-12), _MOST_COUNTING)
    variance = misfit - counted * counting + counted * counting_variance(own, change)
    return change, np.sqrt(np.maximum(variance, 0) + fits.errors["signals' disagreement"] ** 2)


def _single_days(
    own: Scaled, signals: np.ndarray, chosen: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How far each day ahead will lie from its week's mean by the `chosen` delays, and the error."""
    theirs = _excess(signals.reshape(-1, SIGNAL_HISTORY), own.calendar).reshape(signals.shape)
    # A day that is still to come has no excess, so one of 0 is added as the newest.
    theirs = np.pad(theirs[..., 1:], [(0, 0), (0, 0), (0, 1)])
    before, ahead = (
        (chosen @ _delayed(theirs, when - 1, own.stride))[:, 0]
        for when in (np.arange(2 - _FITTED, 1)[None], steps)
    )
    mine = _excess(own.values[:, -SIGNAL_HISTORY:], own.calendar)[:, 1 - _FITTED :]
    before *= own.seen[:, 1 - _FITTED :]
    both, power, alone, count = (
        values.sum(axis=1, keepdims=True)
        for values in (before * mine, before**2, mine**2, mine != 0)
    )
    multiple = both / (power + 3 * alone / (count + 1) + 1e-6)
    return multiple * ahead, np.sqrt(np.maximum(alone - multiple * both, 0) / (count + 1))


def _excess(days: np.ndarray, calendar: Calendar) -> np.ndarray:
    """The log of each day over the week around it, less what its weekday usually has; 0 if missing."""
    level, count = levels(days, calendar), days.shape[1]
    around = level[:, np.minimum(np.arange(count) + _HALF_WEEK, count - 1)]
    floor, seen = _FLOOR * level.max(axis=1, keepdims=True) + 1e-12, np.isfinite(days)
    excess = np.nan_to_num(np.log((days + floor) / (around + floor))).clip(-2, 2)
    same_weekday = ((np.arange(count)[:, None] - np.arange(count)) % 7 == 0).astype(np.float32)
    return seen * (excess - excess @ same_weekday / np.maximum(seen @ same_weekday, 1))
