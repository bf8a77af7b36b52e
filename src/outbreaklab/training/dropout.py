"""Dropout in which each member's masks come from its own generator."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from outbreaklab.training.members import Member
from outbreaklab.training.pausing import Paused

_NOISE_WORDS = 8192


class MemberDropout:
    """A random byte decides for each unit. The masks of several layers are made at once."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.sources = [member.stream("dropout").bit_generator for member in members]
        self.own = [m.rates.dropout for m in members if m.rates and m.rates.dropout is not None]
        self.noise, self.used = np.empty((len(members), 0), np.uint8), 0
        self.masks: dict[float, torch.Tensor] = {}

    def state_of(self, member: int) -> tuple[Any, np.ndarray]:
        return self.sources[member].state, self.noise[member, self.used :].copy()

    def resume(self, members: Sequence[Paused]) -> None:
        for source, member in zip(self.sources, members, strict=True):
            source.state = member.dropout[0]
        # All have as many bytes left, but for those that have stopped or drop nothing.
        _, left = max((member.done, len(member.dropout[1])) for member in members)
        self.noise = np.stack([np.resize(member.dropout[1], left) for member in members])

    def __call__(self, values: torch.Tensor, rate: float) -> torch.Tensor:
        if not any(rates := self.own or [rate]):
            return values
        count = math.prod(values.shape[1:])
        if self.used + count > self.noise.shape[1]:
            words = max(_NOISE_WORDS, math.ceil(count / 8))
            self.noise = np.stack([own.random_raw(words) for own in self.sources]).view(np.uint8)
            self.used, self.masks = 0, {}
        if rate not in self.masks:
            dropped = np.minimum(np.round(256 * np.array(rates)), 255)[:, None]
            kept = self.noise >= dropped.astype(np.uint8)
            self.masks[rate] = torch.from_numpy(kept * (256 / (256 - dropped)).astype("f4")).to(
                values
            )
        mask, self.used = self.masks[rate].narrow(1, self.used, count), self.used + count
        return values * mask.view(values.shape)
