"""All that a network reads, and the way between its outputs and values."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from outbreaklab.core import WEEKLY
from outbreaklab.models.foundation import features
from outbreaklab.models.foundation.context import SIGNAL_HISTORY, Context, context_at
from outbreaklab.models.foundation.evidence import Evidence, recent_course
from outbreaklab.models.foundation.scale import WINDOW, Named, Scaled
from outbreaklab.models.foundation.series import SeriesSet
from outbreaklab.models.foundation.signals import newest_path, signal_evidence
from outbreaklab.models.foundation.years import earlier_years

NEAR_STEPS = 26
"""The steps ahead that have outputs of their own. Later ones start from the last of those."""
CHANNELS = ("own", "own, unscaled", "missing", "peers", "signal", "day's excess")

# Keeps a forecast within e^12 of the newest value, whatever the network says.
_LARGEST_CHANGE = 12.0
_LARGEST_INPUT, _LARGEST_GUESS = 6, 30


class Names(NamedTuple):
    """Those of the last axes of `Inputs`."""

    features: tuple[str, ...]
    guesses: tuple[str, ...]
    step_features: tuple[str, ...]


@dataclass(frozen=True)
class Inputs:
    """Inputs for some origins, and for some steps ahead of each.

    Attributes:
        sequence: Shape (rows, `WINDOW`, `CHANNELS`), oldest step first.
        features: Shape (rows, features).
        steps: Shape (rows, steps), from 1.
        guesses: Shape (rows, steps, guesses): simple forecasts, on the scale of the outputs.
        step_features: Shape (rows, steps, step features).
        anchor: Shape (rows, steps): the log value for which the network outputs 0.
        spread: Shape (rows, steps): the change in log value for which it outputs 1.
        height: The newest level as a share of the highest.
    """

    sequence: np.ndarray
    features: np.ndarray
    steps: np.ndarray
    guesses: np.ndarray
    step_features: np.ndarray
    names: Names
    anchor: np.ndarray
    spread: np.ndarray
    unit: np.ndarray
    height: np.ndarray

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """The arguments of a network."""
        return self.sequence, self.features, self.steps, self.guesses, self.step_features

    def to_outputs(self, future: np.ndarray) -> np.ndarray:
        """Values of shape (rows, steps) on the network's scale."""
        return (np.log(future + self.unit[:, None]) - self.anchor) / self.spread

    def to_values(self, outputs: np.ndarray) -> np.ndarray:
        """Outputs of shape (rows, steps, levels) on the data's scale."""
        change = np.minimum(outputs.astype(float) * self.spread[..., None], _LARGEST_CHANGE)
        return np.maximum(np.exp(self.anchor[..., None] + change) - self.unit[:, None, None], 0)


def encode(context: Context, steps: np.ndarray) -> Iterator[Inputs]:
    """The inputs for each row of `context`, which must hold at least one value.

    All signals are weighed together, but the course of only one is shown. Each has its turn.
    """
    own = Scaled(context)
    kinds = [kind(own, steps) for kind in (recent_course, earlier_years, signal_evidence)]
    evidence = Evidence(
        *({k: v for part in parts for k, v in part.items()} for parts in zip(*kinds, strict=True))
    )
    near = np.minimum(steps, NEAR_STEPS)
    spread = (own.volatility * np.sqrt((near + own.late[:, None]) * steps / near)).astype(
        np.float32
    )
    errors = {
        f"error of {name}": (np.log(size / spread + 0.01) + 1) * (size > 0)
        for name, size in evidence.errors.items()
    }
    guesses = {name: change / spread for name, change in evidence.changes.items()}
    step_features = evidence.facts | errors | {"spread": np.log(spread) + 1}
    # The weights of format 1 name no inputs, and have the first of these in this order.
    first = features.description(own)
    second = features.noise(own) | features.newest_changes(own) | features.extremes(own)
    second |= features.following(own, "peers", own.peer_change, (0, 1))
    rest = features.earlier_years(own) | features.calendar(own) | features.dispersion(own)
    rest |= features.turns(own) | evidence.overall
    by_step = _stacked(guesses, steps.shape, _LARGEST_GUESS), _stacked(step_features, steps.shape)
    absent = np.full((len(steps), SIGNAL_HISTORY), np.nan, np.float32)
    for signal in list(context.signals.swapaxes(0, 1)) or [absent]:
        path = newest_path(signal)
        follows = features.following(own, "the signal", np.diff(path, axis=1), (0, 1, 2, 4))
        named = first | {"has a signal": np.isfinite(signal[:, -1])} | second | follows | rest
        yield Inputs(
            _sequence(own, path),
            _stacked(named, steps.shape[:1]),
            steps,
            *by_step,
            names=Names(tuple(named), tuple(guesses), tuple(step_features)),
            anchor=own.anchor(steps),
            spread=spread,
            unit=own.unit[:, 0],
            height=np.exp(-own.path.max(axis=1)),
        )


@cache
def input_names() -> Names:
    one = np.ones(1, np.float32)
    series = SeriesSet(
        calendar=WEEKLY,
        values=one[None],
        panel=np.zeros(1, int),
        first_day=one,
        signals=np.empty((1, 0, 1)),
        population=one,
        ceiling=one,
    )
    return next(encode(context_at(series, series.panel, series.panel), np.ones((1, 1), int))).names


def _sequence(own: Scaled, signal: np.ndarray) -> np.ndarray:
    path, peers, signal = (array[:, -WINDOW:] for array in (own.path, own.peers, signal))
    channels = [
        np.arcsinh(path / (2 * own.volatility)),
        np.arcsinh(path),
        ~own.seen[:, -WINDOW:],
        np.arcsinh(peers / (2 * own.volatility)),
        np.arcsinh(signal / (2 * own.volatility)),
        np.arcsinh(own.excess / own.volatility),
    ]
    return np.stack(channels, axis=2, dtype=np.float32)


def _stacked(named: Named, shape: tuple[int, ...], largest: float = _LARGEST_INPUT) -> np.ndarray:
    columns = np.empty((len(named), *shape), np.float32)
    for column, values in zip(columns, named.values(), strict=True):
        np.minimum(np.maximum(values, -largest), largest, out=column)
    return np.ascontiguousarray(np.moveaxis(columns, 0, -1))
