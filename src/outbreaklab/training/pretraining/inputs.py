"""The network's inputs, and the scale on which it forecasts.

Values are logarithms, measured from the newest level in units of the series' recent volatility,
so that series of any size and unit look alike.
"""

from dataclasses import dataclass

import numpy as np

from outbreaklab.training.pretraining.series import (
    CONTEXT_LENGTH,
    DAYS,
    YEAR,
    Context,
    levels,
    resolution,
)
from outbreaklab.transforms.scaling import fill_forward

STEPS = 26
"""How far ahead the network forecasts."""
WINDOW = 16
FEATURES = 145
CHANNELS = ("own", "own, unscaled", "missing", "peers", "signal", "day's excess")

_NOW = CONTEXT_LENGTH - 1
_STRETCHES = ((16, 26), (26, 39), (39, 52), (52, 104), (104, CONTEXT_LENGTH))
_SEASON_OFFSETS = np.array([-8, -4, -2, -1, 1, 2, 3, 4, 6, 8, 12, 18, 26])
_MOST_YEARS = 6
_PATTERN_WEEKS = 4
_CHRISTMAS = float(np.datetime64("2000-12-25").astype(int))
# Keeps a forecast within e^12 of the newest value, whatever the network says.
_LARGEST_CHANGE = 12.0


@dataclass(frozen=True)
class Inputs:
    """Inputs for some origins, and the way between values and the network's outputs.

    Attributes:
        sequence: Shape (rows, `WINDOW`, channels), oldest step first.
        features: Shape (rows, features).
        anchor: Shape (rows, `STEPS`): the log value for which the network outputs 0.
        spread: Shape (rows, `STEPS`): the change in log value for which it outputs 1.
        height: The newest level as a share of the highest.
    """

    sequence: np.ndarray
    features: np.ndarray
    anchor: np.ndarray
    spread: np.ndarray
    unit: np.ndarray
    height: np.ndarray

    def to_outputs(self, future: np.ndarray) -> np.ndarray:
        """Values of shape (rows, `STEPS`) on the network's scale."""
        return (np.log(future + self.unit[:, None]) - self.anchor) / self.spread

    def to_values(self, outputs: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Outputs of shape (rows, `STEPS`, levels) on the data's scale, at `steps` ahead from 1.

        Beyond `STEPS`, the last forecast stands, and widens as a random walk does.
        """
        change = (outputs.astype(float) * self.spread[..., None])[:, np.minimum(steps, STEPS) - 1]
        middle = np.median(change, axis=2, keepdims=True)
        change = middle + (change - middle) * np.sqrt(np.maximum(steps / STEPS, 1))[:, None]
        same_weekday = np.where(steps > STEPS, STEPS - (STEPS - steps) % 7, steps)
        logs = self.anchor[:, same_weekday - 1, None] + np.minimum(change, _LARGEST_CHANGE)
        return np.maximum(np.exp(logs) - self.unit[:, None, None], 0)


def encode(context: Context) -> Inputs:
    """The inputs for each row of `context`, which must hold at least one value."""
    values, seen = context.values, np.isfinite(context.values)
    level, unit = levels(values, context.frequency), resolution(values)[:, -1:]
    logs = np.log(level + unit)
    path = logs - logs[:, -1:]
    change = np.diff(path, axis=1, prepend=path[:, :1])
    age, late = _NOW - seen.argmax(axis=1), seen[:, ::-1].argmax(axis=1)
    moved = seen & (np.arange(CONTEXT_LENGTH) > _NOW - age[:, None])
    anchor, excess, pattern = _weekdays(context, level, unit)
    size = level[:, -1] / unit[:, 0]
    volatility = (
        _fading_mean(np.abs(change), moved, 10, prior=0.15)
        + np.abs(excess).mean(axis=1)
        + 0.15 / np.sqrt(size + 1)
        + 0.005
    )[:, None]
    peers = context.peer_change.cumsum(axis=1)
    peers -= peers[:, -1:]
    signal = _signal_path(context.signal)
    recent = np.s_[:, -WINDOW:]
    sequence = [
        np.arcsinh(path[recent] / (2 * volatility)),
        np.arcsinh(path[recent]),
        ~seen[recent],
        np.arcsinh(peers[recent] / (2 * volatility)),
        np.arcsinh(signal[recent] / (2 * volatility)),
        np.arcsinh(excess / volatility),
    ]
    features = [
        *_description(context, size, age, late),
        np.log(volatility) + 1.7,
        *_noise(change, moved, volatility),
        *_newest_changes(change, context.peer_change, volatility),
        *_range(path, seen, volatility),
        *_relations(change, context.peer_change, signal, moved),
        *_earlier_years(path, peers, seen, context, volatility),
        *_time_of_year(context.day),
        pattern,
    ]
    distance = np.arange(1, STEPS + 1) + late[:, None]
    return Inputs(
        sequence=np.stack(sequence, axis=2, dtype=np.float32),
        features=np.clip(np.column_stack(features).astype(np.float32), -6, 6),
        anchor=anchor,
        spread=(volatility * np.sqrt(distance)).astype(np.float32),
        unit=unit[:, 0],
        height=np.exp(-path.max(axis=1)),
    )


def _fading_mean(values: np.ndarray, known: np.ndarray, memory: float, prior: float) -> np.ndarray:
    """An exponentially weighted mean, in which `prior` counts as a fifth of a recent value."""
    weights = np.exp(-np.arange(values.shape[1], dtype=np.float32)[::-1] / memory)
    return ((values * known) @ weights + 0.2 * prior) / (known.astype(np.float32) @ weights + 0.2)


def _weekdays(
    context: Context, level: np.ndarray, unit: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The anchor of each step ahead, each recent day's excess over its usual share, and the shares."""
    rows = len(level)
    if context.frequency != "daily":
        anchor = np.repeat(np.log(level[:, -1:] + unit), STEPS, axis=1)
        return anchor, np.zeros((rows, WINDOW), np.float32), np.zeros((rows, 7), np.float32)
    days = np.arange(-7 * _PATTERN_WEEKS, 0)
    # A day is compared with the week around it, as far as that is known.
    around = level[:, np.minimum(days + 3, -1)]
    own = context.values[:, days]
    ratios = np.where(np.isfinite(own), (own + unit) / (around + unit), 1)
    ratios = np.sort(np.minimum(ratios, 7).reshape(rows, _PATTERN_WEEKS, 7), axis=1)
    # The median over weeks ignores holidays and backlogs.
    share = ratios[:, 1:3].mean(axis=1)
    # Where chance explains the differences between weekdays, there is no pattern to keep.
    logs = np.log(ratios)
    chance = np.square(logs[:, 2] - logs[:, 1]).mean(axis=1, keepdims=True)
    trust = np.clip(1 - 0.6 * chance / (np.log(share).var(axis=1, keepdims=True) + 1e-6), 0, 1)
    share = share**trust
    share /= share.mean(axis=1, keepdims=True)
    anchor = np.log(np.maximum((level[:, -1:] + unit) * share[:, np.arange(STEPS) % 7], unit))
    usual = np.maximum((level[:, -WINDOW:] + unit) * share[:, np.arange(-WINDOW, 0) % 7], unit)
    excess = np.nan_to_num(np.log((context.values[:, -WINDOW:] + unit) / usual))
    return anchor, np.clip(excess, -2, 2), np.arcsinh(2 * np.log(share))


def _description(
    context: Context, size: np.ndarray, age: np.ndarray, late: np.ndarray
) -> list[np.ndarray]:
    recent = context.values[:, -52:]
    counts = ~(np.abs(recent - np.rint(recent)) > 0).any(axis=1)
    return [
        *(np.full(len(size), context.frequency == name) for name in ("daily", "monthly")),
        counts,
        np.log1p(size) / 2 - 2,
        3 / np.sqrt(size + 1),
        np.log1p(age) - 4,
        np.log1p(late),
        3 * (recent[:, -WINDOW:] == 0).mean(axis=1),
        recent[:, -2:] == 0,
        context.provisional,
        np.log1p(context.peer_count) / 2,
        np.minimum(context.peer_count, 1),
        context.peer_height,
        np.isfinite(context.signal[:, -1]),
    ]


def _noise(change: np.ndarray, moved: np.ndarray, volatility: np.ndarray) -> list[np.ndarray]:
    """How rough the series is, over short and long memories, and whether its changes persist."""
    bends = np.abs(np.diff(change, axis=1))
    both = moved[:, 1:] & moved[:, :-1]
    sizes = [
        *(_fading_mean(bends, both, memory, prior=0.2) for memory in (4, 12, 50)),
        _fading_mean(np.abs(change), moved, 60, prior=0.15),
        np.sqrt(_fading_mean(np.square(bends), both, 40, prior=0.04)),
    ]
    return [
        *(np.log(size / volatility[:, 0] + 0.05) for size in sizes),
        *(_correlation(change[:, lag:], change[:, :-lag], moved[:, lag:]) for lag in (1, 2, 3)),
    ]


def _newest_changes(
    change: np.ndarray, peer_change: np.ndarray, volatility: np.ndarray
) -> list[np.ndarray]:
    return [
        np.arcsinh(change[:, -4:] / volatility),
        np.arcsinh(2 * peer_change[:, -4:] / volatility),
        np.arcsinh(4 * peer_change[:, -4:]),
    ]


def _range(path: np.ndarray, seen: np.ndarray, volatility: np.ndarray) -> list[np.ndarray]:
    """Where earlier stretches, peaks and troughs lie, seen from the newest level."""
    stretches = [np.s_[:, CONTEXT_LENGTH - far : CONTEXT_LENGTH - near] for near, far in _STRETCHES]
    means = [
        (path[part] * seen[part]).sum(axis=1) / np.maximum(seen[part].sum(axis=1), 1)
        for part in stretches
    ]
    spans = (26, 60, CONTEXT_LENGTH)
    ends = [end(path[:, -span:], axis=1) for span in spans for end in (np.max, np.min)]
    marks = np.column_stack([*means, *ends])
    year = path[:, -60:][:, ::-1]
    return [
        np.arcsinh(marks),
        np.arcsinh(marks / (4 * volatility)),
        *(np.log1p(find(year, axis=1)) / 2 - 1 for find in (np.argmax, np.argmin)),
    ]


def _correlation(first: np.ndarray, second: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Twice the correlation about zero, shrunk where there is little to go by."""
    first, second = np.clip(first, -1, 1) * known, np.clip(second, -1, 1) * known
    both, own, other = (
        np.einsum("ij,ij->i", *pair) for pair in ((first, second), (first, first), (second, second))
    )
    count = known.sum(axis=1)
    return 2 * both / np.sqrt(own * other + 1e-9) * count / (count + 5)


def _signal_path(signal: np.ndarray) -> np.ndarray:
    """The log of a signal over the last year of weeks, from its newest value; 0 if it has none."""
    filled = np.nan_to_num(fill_forward(signal[:, -52:]))
    filled -= np.minimum(filled.min(axis=1, keepdims=True), 0)
    logs = np.log(filled + 0.01 * filled.max(axis=1, keepdims=True) + 1e-12)
    return logs - logs[:, -1:]


def _relations(
    change: np.ndarray, peer_change: np.ndarray, signal: np.ndarray, moved: np.ndarray
) -> list[np.ndarray]:
    """How closely the series has followed its peers and its signal, at several delays."""
    length = 44
    own, known = change[:, -length:], moved[:, -length:]
    signal_change = np.diff(signal, axis=1)
    return [
        _correlation(own, other[:, other.shape[1] - length - delay :][:, :length], known)
        for other, delays in ((peer_change, (0, 1)), (signal_change, (0, 1, 2, 4)))
        for delay in delays
    ]


def _earlier_years(
    path: np.ndarray, peers: np.ndarray, seen: np.ndarray, context: Context, volatility: np.ndarray
) -> list[np.ndarray]:
    """What followed this time of year before, and how well one year has foretold the next."""
    period = round(YEAR / DAYS[context.frequency])
    years = np.arange(1, min(_MOST_YEARS, (_NOW + _SEASON_OFFSETS[0]) // period) + 1)
    if not len(years):
        return [np.zeros((len(path), 4 * len(_SEASON_OFFSETS) + 7), np.float32)]
    then = _NOW - period * years
    # An offset beyond one year wraps round, or it would lie in the future.
    offsets = np.where(_SEASON_OFFSETS > 0, (_SEASON_OFFSETS - 1) % period + 1, _SEASON_OFFSETS)
    times = then[:, None] + offsets
    known = seen[:, times] & seen[:, then, None]
    start = (path[:, then - 1] + 2 * path[:, then] + path[:, then + 1]) / 4
    own = (path[:, times] - start[..., None]) * known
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
    paths = [own[:, 0], own.sum(axis=1) / count, pooled[:, 0], pooled.sum(axis=1) / count]
    return [
        np.arcsinh(np.hstack(paths) / (3 * volatility)),
        np.arcsinh(start[:, :2]),
        np.arcsinh(start.sum(axis=1) / np.maximum(seen[:, then].sum(axis=1), 1)),
        seen[:, then[:2]],
        *repeats,
    ]


def _time_of_year(day: np.ndarray) -> list[np.ndarray]:
    """The season, and nearness to each of the weeks around Christmas; all 0 if the date is unknown."""
    days = (day - _CHRISTMAS + YEAR / 2) % YEAR - YEAR / 2
    angle = 2 * np.pi * days / YEAR
    weeks = np.maximum(1 - np.abs(days[:, None] / 7 - np.arange(-5, 4)), 0)
    waves = [wave(turns * angle) for turns in (1, 2) for wave in (np.cos, np.sin)]
    return [np.nan_to_num(np.column_stack([*waves, 2 * weeks]))]
