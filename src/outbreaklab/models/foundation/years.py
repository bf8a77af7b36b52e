"""What each step ahead brought in earlier years: its level, the way there, and any dip of its own."""

from typing import NamedTuple

import numpy as np

from outbreaklab.core.calendar import WEEKLY, YEAR, first_of_march, first_week
from outbreaklab.models.foundation.evidence import Evidence, counting_variance
from outbreaklab.models.foundation.scale import Named, Scaled
from outbreaklab.models.foundation.series import levels
from outbreaklab.transforms.quantiles import KNOTS

_YEARS = np.arange(1, 7)
_AROUND = 3
_CHECKED_EVERY = 4
USUAL_QUANTILES = tuple(f"usual quantile {level}" for level in KNOTS)
"""The guesses that together are a forecast of their own, from earlier years alone."""
# A holiday falls in the same week again where that week ends within about so many days of this one.
_ALIGNMENT_DAYS = 2.5
# Before any year is seen, a week's number is as likely to fix a dip as three of its seven dates.
_NUMBERED_ODDS = 3
_BESIDE = np.array([0, -1, 1])[:, None, None]


class _Then(NamedTuple):
    """Some steps in each earlier year, shape (years, rows, steps).

    Args:
        nearby: The values of the two steps on either side.
        smooth: The mean of `value` and its neighbours.
        dip: How far `value` lies from what the steps around it lead one to expect.
    """

    value: np.ndarray
    nearby: list[np.ndarray]
    smooth: np.ndarray
    dip: np.ndarray
    known: np.ndarray


def _then(
    path: np.ndarray, dips: np.ndarray, seen: np.ndarray, steps: np.ndarray, back: np.ndarray
) -> _Then:
    last = path.shape[1] - 1
    times = last + steps - back
    inside = (times >= _AROUND) & (times <= last)
    cells = times.clip(_AROUND, last) + np.arange(len(path))[:, None] * (last + 1 + _AROUND)
    flat, dip, saw = (
        np.pad(own, [(0, 0), (0, _AROUND)], "edge").ravel() for own in (path, dips, seen)
    )
    value = flat[cells]
    nearby = [flat[cells + n] for n in (-1, 1, -2, 2)]
    smooth = (value + nearby[0] + nearby[1]) / 3
    return _Then(value, nearby, smooth, dip[cells], inside & saw[cells])


def _mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (values * weights).sum(axis=0) / (weights.sum(axis=0, dtype=np.float32) + 1e-6)


def _deviation(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.sqrt(_mean(np.square(values - _mean(values, weights)), weights))


def _usual_range(then: _Then) -> np.ndarray:
    """The `KNOTS` of the values around each step in all years, shape (levels, rows, steps)."""
    values = np.concatenate(np.where(then.known, [then.value, *then.nearby], np.inf))
    ordered, count = np.sort(np.moveaxis(values, 0, -1)), 5 * then.known.sum(axis=0)[..., None]
    quantiles = np.take_along_axis(ordered, (count * np.array(KNOTS)).astype(int), axis=-1)
    return np.moveaxis(np.where(count > 0, quantiles, 0), -1, 0)


def _recurring_dips(
    own: Scaled, then: _Then, dips: np.ndarray, seen: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each step's dip in earlier years, its error, and the number of years that it rests on.

    A week's dip keeps to one of its seven dates or to its number, and those fall in different weeks
    of earlier years. Each way to line the years up is weighed by how well they then agree, on this
    week and the two beside it. Undated years have 52 weeks.
    """
    if own.calendar != WEEKLY:
        return _mean(then.dip, then.known), _deviation(then.dip, then.known), then.known.sum(axis=0)
    day, years = own.context.day[:, None] + 7 * steps, _YEARS[:, None, None]
    dated = np.nan_to_num(day).astype(int)
    by_number = np.where(
        np.isnan(day), 52 * years, (first_week(dated) - first_week(dated, years)) // 7
    )
    days_back = first_of_march(dated) - first_of_march(dated, years)
    by_date = ((days_back + weekday) // 7 for weekday in range(7))
    values, saw = (np.pad(own, [(0, 0), (1, 1)]).ravel() for own in (dips * seen, seen))
    last = seen.shape[1] + 1
    means, misfits = [], []
    for back in (by_number, *by_date):
        columns = (last - 1 + steps - back[:, None] + _BESIDE).clip(0, last)
        cells = columns + np.arange(len(seen))[:, None] * (last + 1)
        found, counts = values[cells], saw[cells].sum(axis=0, dtype=np.float32)
        mean, square = (part.sum(axis=0) / np.maximum(counts, 1) for part in (found, found**2))
        means.append(mean[0])
        misfits.append((square - mean**2).mean(axis=0))
    count, mean, misfit = counts[0], np.stack(means), np.stack(misfits) + 1e-4
    odds = (misfit.min(axis=0) / misfit) ** np.maximum(count - 1, 0)
    odds[0] *= _NUMBERED_ODDS
    error = np.sqrt(_mean(misfit, odds) + _deviation(mean, odds) ** 2)
    return _mean(mean, odds), error * (count > 0), count


def _dips(path: np.ndarray) -> np.ndarray:
    """How far each step lies from what those around it lead one to expect."""
    padded, length = np.pad(path, [(0, 0), (_AROUND, _AROUND)], "edge"), path.shape[1]
    near, middle, far = (
        (padded[:, _AROUND - n :][:, :length] + padded[:, _AROUND + n :][:, :length]) / 2
        for n in range(1, _AROUND + 1)
    )
    # Means of pairs take out a slope, and their median ignores a dip next door.
    return path - np.maximum(np.minimum(near, middle), np.minimum(np.maximum(near, middle), far))


def _between_steps(
    path: np.ndarray, seen: np.ndarray, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`path` at the fractional `times`, of shape (years, rows, steps), and where that is known."""
    last = path.shape[1] - 1
    before, after = np.floor(times).astype(int), np.ceil(times).astype(int)
    first, second = (
        own.clip(0, last) + np.arange(len(path))[:, None] * (last + 1) for own in (before, after)
    )
    flat, saw = path.ravel(), seen.ravel()
    values = flat[first] + (times - before).astype(np.float32) * (flat[second] - flat[first])
    return values, (before >= 0) & (after <= last) & saw[first] & saw[second]


def _repetition(
    own: Scaled, path: np.ndarray, dips: np.ndarray, seen: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The forecast that the years repeat, without their `dips`, which line up otherwise; and its error.

    A year has its true length or the nearest whole steps, whichever the last one has followed better.
    """
    last, years, period = path.shape[1] - 1, _YEARS[:, None, None], YEAR / own.calendar.mean_days
    checked, misfits = np.arange(last, max(last - period, 0), -_CHECKED_EVERY).astype(int), []
    for length in (period, round(period)):
        then, known = _between_steps(path, seen, checked - years * length)
        errors = np.abs(_mean(then, known) - path[:, checked])
        misfits.append(_mean(errors.T, (known.any(axis=0) & seen[:, checked]).T))
    lengths = np.where(misfits[1] < misfits[0], round(period), period)[:, None]
    (values, known), (dipped, _) = (
        _between_steps(part, seen, last + steps - years * lengths) for part in (path, dips)
    )
    mean, count = _mean(values, known), known.sum(axis=0)
    variance = _deviation(values, known) ** 2 * (count + 1) / np.maximum(count - 1, 1)
    error = np.sqrt(np.maximum(variance, counting_variance(own, mean))) * (count > 1)
    return mean - _mean(dipped, known), error


def earlier_years(own: Scaled, steps: np.ndarray) -> Evidence:
    period, history = YEAR / own.calendar.mean_days, own.context.values
    back = np.rint(_YEARS * period).astype(int)
    misaligned = (_YEARS * period - back) * own.calendar.mean_days / _ALIGNMENT_DAYS
    aligned, recent, alternate = (
        weights.astype(np.float32)[:, None, None]
        for weights in (np.exp(-(misaligned**2) / 2), 0.4**_YEARS, _YEARS % 2 == 0)
    )
    seen, origin = np.isfinite(history), np.zeros_like(steps[:, :1])
    path = np.log(levels(history, own.calendar) + own.unit) - own.now
    dips, peer_dips = _dips(path), _dips(own.peer_history)
    ahead, start = (_then(path, dips, seen, when, back[:, None, None]) for when in (steps, origin))
    peers, peer_start = (
        _then(own.peer_history, peer_dips, own.context.peer_change != 0, when, back[:, None, None])
        for when in (steps, origin)
    )
    (dip, dip_error, dip_years), (dip_now, _, _) = (
        _recurring_dips(own, then, dips, seen, when)
        for then, when in ((ahead, steps), (start, origin))
    )
    known, both, value = ahead.known, ahead.known & start.known, ahead.value - ahead.dip + dip
    change, peer_change = value - start.smooth, peers.value - peer_start.smooth
    _, lowest, low, median, high, highest, _ = usual = _usual_range(ahead)
    repeated, repetition_error = _repetition(own, path, dips, seen, steps)
    last_year = np.s_[:, -back[0] :]
    changes = {
        **dict(zip(USUAL_QUANTILES, usual, strict=True)),
        "long mean": _mean(path.T, seen.T)[:, None],
        "last year's mean": _mean(path[last_year].T, seen[last_year].T)[:, None],
        "usual level": _mean(ahead.smooth, known),
        "usual value": _mean(value, known),
        "repetition": repeated + dip,
        "last years' level": _mean(ahead.smooth, known * recent),
        "alternate years' level": _mean(ahead.smooth, known * alternate),
        "usual change": _mean(change, both),
        "last years' change": _mean(change, both * recent),
        "peers' usual change": _mean(peer_change, peers.known & peer_start.known),
        "usual dip": dip,
        "usual dip now": dip_now,
        "peers' usual dip": _mean(peers.dip, peers.known * aligned),
        "peers' usual dip now": _mean(peer_start.dip, peer_start.known * aligned),
    }
    errors = {
        "usual median, upwards": highest - median,
        "usual median, downwards": median - lowest,
        "usual median": high - low,
        "long mean": _deviation(path.T, seen.T)[:, None],
        "usual level": _deviation(ahead.smooth, known),
        "usual change": _deviation(change, both),
        "repetition": repetition_error,
        "usual dip": dip_error,
        "peers' usual dip": _deviation(peers.dip, peers.known * aligned),
    }
    years = known.sum(axis=0)
    facts = {
        "years": years / 3,
        "one year": years == 1,
        "dip recurs": np.arcsinh(dip / (dip_error + 0.03)) * (dip_years > 1),
    }
    overall = _agreement(path, seen, back[:2]) | _burden("", path, seen, back[0])
    overall |= _burden("peers' ", own.peer_history, own.context.peer_change != 0, back[0])
    overall |= {
        name: np.arcsinh(changes[name][:, 0] / own.volatility[:, 0])
        for name in ("usual dip now", "peers' usual dip now")
    }
    return Evidence(changes, errors, facts, overall)


def _agreement(path: np.ndarray, seen: np.ndarray, back: np.ndarray) -> Named:
    """How far the series has lain from itself one and two years before, beside its whole range."""
    path, seen = path.T, seen.T
    centre = _mean(path, seen)
    spread = _mean(np.abs(path - centre), seen)
    made = {"long mean": np.arcsinh(centre), "long range": np.log(spread + 0.05) + 1}
    for years, lag in enumerate(back, start=1):
        gap, both = path[lag:] - path[:-lag], seen[lag:] & seen[:-lag]
        share = np.log((_mean(np.abs(gap), both) + 0.02) / (spread + 0.02))
        made[f"distance over {years} years"] = share * both.any(axis=0)
        made[f"drift over {years} years"] = np.arcsinh(2 * _mean(gap, both))
    return made


def _burden(whose: str, path: np.ndarray, seen: np.ndarray, period: int) -> Named:
    """How this season's height and cases so far compare with those of whole earlier seasons."""
    half = period // 2
    years = min(len(_YEARS), max(path.shape[1] - half, 0) // period)
    level = np.exp(np.minimum(path, 20)) * seen
    earlier = np.s_[:, path.shape[1] - half - years * period : -half]
    by_year, saw = (own[earlier].reshape(len(own), years, period) for own in (level, seen))
    known = (saw.sum(axis=2) > half).T
    peaks, totals = (np.log(own.T + 1e-6) for own in (by_year.max(axis=2), by_year.sum(axis=2)))
    so_far = np.log(level[:, -half:].sum(axis=1) + 1e-6)
    return {
        f"{whose}usual peak": np.arcsinh(_mean(peaks, known)),
        f"{whose}peaks' range": 2 * _deviation(peaks, known),
        f"{whose}season so far": np.arcsinh(_mean(so_far - totals, known)),
        f"{whose}seasons' range": 2 * _deviation(totals, known),
    }
