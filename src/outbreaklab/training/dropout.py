"""Dropout in which each member's masks come from its own generator."""

import math
import random
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from outbreaklab.training.members import Member

_MASKS_PER_DRAW = 50
_FEWEST_SHIFTS = 4096


class MemberDropout:
    """Drawing a mask costs as much as a layer, so several are cut from one draw, at random shifts.

    Each unit is still dropped independently of the others in its batch.
    """

    def __init__(self, members: Sequence[Member]) -> None:
        self.streams = [member.stream("dropout") for member in members]
        self.own = [m.rates.dropout for m in members if m.rates and m.rates.dropout is not None]
        self.masks: dict[tuple[torch.Size, float], Iterator[torch.Tensor]] = {}

    def __call__(self, values: torch.Tensor, rate: float) -> torch.Tensor:
        if not any(rates := self.own or [rate]):
            return values
        if (key := (values.shape, rate)) not in self.masks:
            self.masks[key] = self._masks(values.detach(), np.array(rates, "f4")[:, None])
        return values * next(self.masks[key])

    def _masks(self, like: torch.Tensor, rates: np.ndarray) -> Iterator[torch.Tensor]:
        count = math.prod(like.shape[1:])
        shifts, chance = max(count, _FEWEST_SHIFTS), random.Random(0)
        while True:
            noise = np.stack([stream.random(count + shifts, "f4") for stream in self.streams])
            draw = torch.from_numpy((noise >= rates) / (1 - rates)).to(like)
            for _ in range(_MASKS_PER_DRAW):
                yield draw.narrow(1, chance.randrange(shifts), count).view(like.shape)
