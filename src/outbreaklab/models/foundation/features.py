"""The inputs that have one value for each origin, by name. Each is scaled to about one."""

import numpy as np

from outbreaklab.core.calendar import YEAR, days_from_christmas
from outbreaklab.models.foundation.context import RECENT, rises
from outbreaklab.models.foundation.scale import WINDOW, Named, Scaled, each, fading_mean
from outbreaklab.models.foundation.series import fading

_STRETCHES = ((16, 26), (26, 39), (39, 52), (52, 104), (104, RECENT))
_SEASON_OFFSETS = np.array([-8, -4, -2, -1, 1, 2, 3, 4, 6, 8, 12, 18, 26])
_MOST_YEARS = 6
_RELATED_STEPS = 44


def description(own: Scaled) -> Named:
    recent, context = own.values[:, -52:], own.context
    return {
        **{
            name: np.full(len(recent), own.calendar.frequency == name)
            for name in ("daily", "monthly")
        },
        "counts": own.counts,
        "size": np.log1p(own.size) / 2 - 2,
        "counting noise": 3 / np.sqrt(own.size + 1),
        "age": np.log1p(own.age) - 4,
        "lateness": np.log1p(own.late),
        "zeros": 3 * (recent[:, -WINDOW:] == 0).mean(axis=1),
        **each("zero {} steps ago", (1, 0), recent[:, -2:] == 0),
        "provisional": context.provisional,
        "peer count": np.log1p(context.peers["peer count"]) / 2,
        "has peers": np.minimum(context.peers["peer count"], 1),
        "peer height": context.peers["peer height"],
    }


def noise(own: Scaled) -> Named:
    """How rough the series is, over short and long memories, and whether its changes persist."""
    change, moved = own.change, own.moved
    bends, both = np.abs(np.diff(change, axis=1)), moved[:, 1:] & moved[:, :-1]
    sizes = {
        **{f"bends over {n}": fading_mean(bends, both, n, prior=0.2) for n in (4, 12, 50)},
        "changes over 60": fading_mean(np.abs(change), moved, 60, prior=0.15),
        "large bends": np.sqrt(fading_mean(np.square(bends), both, 40, prior=0.04)),
    }
    return {
        "volatility": np.log(own.volatility[:, 0]) + 1.7,
        **{name: np.log(size / own.volatility[:, 0] + 0.05) for name, size in sizes.items()},
        **{
            f"autocorrelation at {lag}": _correlation(
                change[:, lag:], change[:, :-lag], moved[:, lag:]
            )
            for lag in (1, 2, 3)
        },
    }


def newest_changes(own: Scaled) -> Named:
    lags, peers = (3, 2, 1, 0), own.peer_change[:, -4:]
    return (
        each("change {} steps ago", lags, np.arcsinh(own.change[:, -4:] / own.volatility))
        | each("peer change {} steps ago", lags, np.arcsinh(2 * peers / own.volatility))
        | each("peer change {} steps ago, unscaled", lags, np.arcsinh(4 * peers))
    )


def extremes(own: Scaled) -> Named:
    """Where earlier stretches, peaks and troughs lie, seen from the newest level."""
    marks = {}
    for near, far in _STRETCHES:
        path, seen = (array[:, RECENT - far : RECENT - near] for array in (own.path, own.seen))
        marks[f"mean from {far} to {near} steps ago"] = (path * seen).sum(axis=1) / np.maximum(
            seen.sum(axis=1), 1
        )
    for span in (26, 60, RECENT):
        marks[f"peak of {span}"] = own.path[:, -span:].max(axis=1)
        marks[f"trough of {span}"] = own.path[:, -span:].min(axis=1)
    year = own.path[:, -60:][:, ::-1]
    return {
        **{f"{name}, unscaled": np.arcsinh(mark) for name, mark in marks.items()},
        **{name: np.arcsinh(mark / (4 * own.volatility[:, 0])) for name, mark in marks.items()},
        "steps since the peak": np.log1p(year.argmax(axis=1)) / 2 - 1,
        "steps since the trough": np.log1p(year.argmin(axis=1)) / 2 - 1,
    }


def following(own: Scaled, name: str, changes: np.ndarray, delays: tuple[int, ...]) -> Named:
    """How closely the series has followed other `changes`, at several delays."""
    recent = np.s_[:, -_RELATED_STEPS:]
    return {
        f"follows {name} by {delay}": _correlation(
            own.change[recent], changes[:, : changes.shape[1] - delay][recent], own.moved[recent]
        )
        for delay in delays
    }


def _correlation(first: np.ndarray, second: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Twice the correlation about zero, shrunk where there is little to go by."""
    first, second = (np.minimum(np.maximum(own, -1), 1) * known for own in (first, second))
    both, own, other = (
        np.einsum("ij,ij->i", *pair) for pair in ((first, second), (first, first), (second, second))
    )
    count = known.sum(axis=1)
    return 2 * both / np.sqrt(own * other + 1e-9) * count / (count + 5)


def earlier_years(own: Scaled) -> Named:
    """What followed this time of year before, and how well one year has foretold the next."""
    courses = ("last year", "earlier years", "peers last year", "peers in earlier years")
    names = [
        *(f"{course}, {offset:+} steps" for course in courses for offset in _SEASON_OFFSETS),
        *("level last year", "level two years ago", "level in earlier years"),
        *("saw last year", "saw two years ago", "years repeat", "peers' years repeat"),
    ]
    period, now = round(YEAR / own.calendar.mean_days), RECENT - 1
    years = np.arange(1, min(_MOST_YEARS, (now + _SEASON_OFFSETS[0]) // period) + 1)
    if not len(years):
        return dict.fromkeys(names, np.zeros(len(own.path), np.float32))
    path, peers, seen, then = own.path, own.peers, own.seen, now - period * years
    # An offset beyond one year wraps round, or it would lie in the future.
    offsets = np.where(_SEASON_OFFSETS > 0, (_SEASON_OFFSETS - 1) % period + 1, _SEASON_OFFSETS)
    times = then[:, None] + offsets
    known = seen[:, times] & seen[:, then, None]
    start = (path[:, then - 1] + 2 * path[:, then] + path[:, then + 1]) / 4
    alone = (path[:, times] - start[..., None]) * known
    pooled = (peers[:, times] - peers[:, then, None]) * known
    count = np.maximum(known.sum(axis=1), 1).astype(np.float32)
    start *= seen[:, then]
    span = max(1, period // 13)
    settled = seen[:, span:] & seen[:, :-span]
    repeats = [
        _correlation(
            moves[:, period:], moves[:, :-period], settled[:, period:] & settled[:, :-period]
        )
        for moves in (logs[:, span:] - logs[:, :-span] for logs in (path, peers))
    ]
    paths = [alone[:, 0], alone.sum(axis=1) / count, pooled[:, 0], pooled.sum(axis=1) / count]
    columns = [
        np.arcsinh(np.hstack(paths) / (3 * own.volatility)),
        np.arcsinh(start[:, :2]),
        np.arcsinh(start.sum(axis=1) / np.maximum(seen[:, then].sum(axis=1), 1)),
        seen[:, then[:2]],
        *repeats,
    ]
    return each("{}", names, np.column_stack(columns))


def calendar(own: Scaled) -> Named:
    """The season and nearness to each week around Christmas, all 0 without a date; the weekdays."""
    days, weeks = days_from_christmas(own.context.day), np.arange(-5, 4)
    waves = {
        f"season {wave.__name__} {turns}": np.nan_to_num(wave(turns * 2 * np.pi * days / YEAR))
        for turns in (1, 2)
        for wave in (np.cos, np.sin)
    }
    nearness = np.nan_to_num(2 * np.maximum(1 - np.abs(days[:, None] / 7 - weeks), 0))
    return (
        waves
        | each("Christmas {:+} weeks", weeks, nearness)
        | each("share of day {}", range(1, 8), np.arcsinh(2 * np.log(own.shares)))
    )


def dispersion(own: Scaled) -> Named:
    """The log of the variance over Poisson's: of changes, and about a constant mean."""
    cases, lag = np.nan_to_num(own.values) / own.unit, own.calendar.steps_in(7)
    later, earlier, both = cases[:, lag:], cases[:, :-lag], own.seen[:, lag:] & own.seen[:, :-lag]
    ratios = np.minimum(np.square(later - earlier) / (later + earlier + 0.5), 1e4)
    made = {
        f"dispersion of changes over {n}": fading_mean(ratios, both, n, prior=2) for n in (8, 40)
    }
    # For large counts a unit is many cases, and plain counting noise would pass for smoothing.
    made["dispersion in cases"] = (
        made["dispersion of changes over 40"] * (own.unit / own.case)[:, 0]
    )
    for memory in (6, 20, 80):
        weights = own.seen * fading(RECENT, memory)
        weights /= weights.sum(axis=1, keepdims=True)
        mean = np.einsum("ij,ij->i", weights, cases)
        variance = np.einsum("ij,ij->i", weights, np.square(cases - mean[:, None]))
        made[f"dispersion over {memory}"] = variance / (mean + 0.01)
    return {name: np.arcsinh(1.5 * np.log(ratio + 0.05)) for name, ratio in made.items()}


def turns(own: Scaled) -> Named:
    """What ends a rise: its size so far, the people or the room that are left, and peers that turned.

    A share that is too small to matter is as good as unknown, and gives the same inputs.
    """
    context, peers, volatility = own.context, own.context.peers, own.volatility[:, 0]
    struck = own.struck()
    attack, height = struck / context.population, np.minimum(own.level[:, -1] / context.ceiling, 1)
    return {
        "rise": rises(own.path[:, -60:], own.calendar)[:, -1] / 2,
        "cases so far": np.log1p(struck / (own.level[:, -1] + own.unit[:, 0])) - 2,
        "attack rate": 4 * np.minimum(attack, 1),
        "small attack rate": np.log1p(50 * attack),
        "incidence": np.log1p(200 * own.level[:, -1] / context.population),
        "share of the ceiling": 3 * height**2,
        "nearness to the ceiling": -height * np.log(1.005 - height),
        "peers falling": 2 * peers["peers falling"],
        "peers' disagreement": np.arcsinh(peers["peers' disagreement"] / volatility),
        "leaders' change": np.arcsinh(peers["leaders' change"] / volatility),
        "leaders' growth": np.arcsinh(peers["leaders' growth"] / volatility),
        "leaders' rise": peers["leaders' rise"] / 2,
    }
