"""One member of a stack: its rows, its random streams and its result. None depends on others."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from outbreaklab.options import option_values
from outbreaklab.training.pausing import Paused
from outbreaklab.training.transfer import Rows, TrainingData

_MOST_VALIDATION_ROWS = 512


@dataclass(frozen=True)
class Rates:
    """The options in which the members of a stack may differ."""

    lr: float
    weight_decay: float
    l2: float
    dropout: float | None

    @classmethod
    def of(cls, network: Any) -> Self:
        """`dropout` counts only where one rate serves all layers."""
        values = option_values(network)
        dropout = values.get("dropout")
        return cls(
            values["lr"],
            values["weight_decay"],
            values["l2"],
            dropout if isinstance(dropout, float) else None,
        )


@dataclass(frozen=True, kw_only=True)
class Member:
    """One network to be trained.

    Args:
        data: Its own rows, and donor rows that make up `rehearsal` of each batch.
        seed: Entropy for all that is random in its training.
        start: Weights to start from, for some or all layers.
        rates: Its own rates, where several configs train in one stack.
        until: The share of its updates after which it pauses; None if it never does.
        paused: What it goes on from.
    """

    data: TrainingData
    seed: tuple[int, ...]
    rehearsal: float = 0.0
    start: dict[str, np.ndarray] | None = None
    rates: Rates | None = None
    until: float | None = None
    paused: Paused | None = None

    def stream(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([*self.seed, *purpose.encode()])

    def split(self, share: float, tail: bool) -> tuple[np.ndarray, np.ndarray]:
        """Own row numbers to fit and to validate on: the last blocks, or random ones."""
        blocks = self.data.own.blocks
        distinct = np.unique(blocks)
        count = min(int(np.ceil(round(share * len(distinct), 6))), len(distinct) - 1)
        rng = self.stream("validation")
        order = distinct[::-1] if tail else rng.permutation(distinct)
        held = np.isin(blocks, order[:count])
        check = rng.permutation(np.flatnonzero(held))[:_MOST_VALIDATION_ROWS]
        return np.flatnonzero(~held), check


@dataclass(frozen=True)
class Trained:
    """One member after training.

    Args:
        history: A row of (step, train loss, validation loss) for each check.
    """

    weights: dict[str, np.ndarray]
    history: np.ndarray
    diverged: bool
    paused: Paused | None = None


class Shuffled:
    """An endless stream of row numbers, reshuffled after each pass."""

    def __init__(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        self.rows, self.rng, self.waiting = rows, rng, rows[:0]

    def take(self, count: int) -> np.ndarray:
        if len(self.waiting) < count:
            passes = math.ceil((count - len(self.waiting)) / len(self.rows))
            more = self.rng.permuted(np.tile(self.rows, (passes, 1)), axis=1)
            self.waiting = np.concatenate([self.waiting, more.ravel()])
        taken, self.waiting = self.waiting[:count], self.waiting[count:]
        return taken


class Batches:
    """A member's batches, as row numbers into the rows of the whole stack."""

    def __init__(
        self, member: Member, fit: np.ndarray, offsets: dict[Rows, int], size: int
    ) -> None:
        own, donors = member.data.own, member.data.donors
        donated = min(round(size * member.rehearsal), size - 1) if donors else 0
        self.sources = [(Shuffled(offsets[own] + fit, member.stream("rows")), size - donated)]
        if donated:
            rows = np.concatenate([offsets[donor] + np.arange(len(donor)) for donor in donors])
            self.sources.append((Shuffled(rows, member.stream("donors")), donated))

    def take(self, steps: int) -> np.ndarray:
        """Shape (steps, batch size)."""
        return np.hstack([rows.take(steps * n).reshape(steps, n) for rows, n in self.sources])
