"""Training in laps, between which a search may drop a network. Pauses change nothing that it learns."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, kw_only=True)
class Paused:
    """All that one member needs to go on. Its batches follow from its seed and `done`.

    Args:
        done: The updates so far.
        moments: Adam's first and second, for each weight that is not frozen.
        best: The weights at `best_step`, which had the least validation loss.
        dropout: The state of its generator, and the random bytes that it has not yet used.
    """

    done: int
    weights: dict[str, np.ndarray]
    moments: list[list[np.ndarray]]
    best: dict[str, np.ndarray]
    best_loss: float
    best_step: int
    stopped_at: int
    history: np.ndarray
    dropout: tuple[Any, np.ndarray]


type PausedFits = list[tuple[Paused, ...]]
"""The members of each fit of one config."""


@dataclass(frozen=True)
class Lap:
    """A part of one fit.

    Args:
        until: The share of its updates after which it pauses, at the nearest check.
        earlier: Each member, as the lap before left it.
    """

    until: float = 1.0
    earlier: tuple[Paused, ...] = ()


def last_update(until: float, updates: int, check_every: int) -> int:
    """Where a lap ends that runs `until` a share of `updates`."""
    if until >= 1:
        return updates
    return min(updates, check_every * max(1, round(until * updates / check_every)))
