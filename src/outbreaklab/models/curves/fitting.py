"""The damped periodic curve, and what its fits share."""

from dataclasses import dataclass
from typing import Self

import numpy as np

DECAY, PERIOD, FLOOR = (-0.02, 0.005), (60, 400), (0, 2)
CELLS_IN_CACHE = 60_000
_PHASES = np.arange(256) / 256


@dataclass(frozen=True)
class Curves:
    """scale * exp(decay * t) * (sin(pi * (t + shift) / period)^2 + floor), t = day - start.

    All parameters have one shape, and are NaN where there is no curve.
    """

    scale: np.ndarray
    decay: np.ndarray
    period: np.ndarray
    shift: np.ndarray
    floor: np.ndarray
    start: np.ndarray

    @classmethod
    def of(cls, stacked: np.ndarray) -> Self:
        return cls(*stacked)

    def stacked(self) -> np.ndarray:
        return np.stack(np.broadcast_arrays(*vars(self).values()))

    def at(self, days: np.ndarray) -> np.ndarray:
        """Values on `days`, which has one more axis than the parameters."""
        stacked = self.stacked()[..., None]
        return _curve(stacked[:5], days - stacked[5])

    def next_peak(self, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The day and height of each curve's first crest after day `after`."""
        crest = self.start - self.shift + self.period / 2
        crest = crest + self.period * (np.floor((after - crest) / self.period) + 1)
        # Decay moves the maximum a little off the sine's crest.
        nearby = np.maximum(
            crest[..., None] + self.period[..., None] * np.linspace(-0.2, 0.2, 81),
            after[:, None] + 1,
        )
        values = self.at(nearby)
        best = np.nan_to_num(values).argmax(axis=-1)[..., None]
        return np.take_along_axis(nearby, best, -1)[..., 0], np.take_along_axis(values, best, -1)[
            ..., 0
        ]


def _curve(parameters: np.ndarray, t: np.ndarray) -> np.ndarray:
    scale, decay, period, shift, floor = parameters
    return scale * np.exp(decay * t) * (np.sin(np.pi * (t + shift) / period) ** 2 + floor)


def refit_phase(earlier: Curves, values: np.ndarray, days: np.ndarray, ends: np.ndarray) -> Curves:
    """Keep the decay, period and floor of each series' `earlier` curve, and fit scale and shift."""
    period = earlier.period
    shapes = Curves(
        np.ones(1), earlier.decay, period, period * _PHASES, earlier.floor, days[:1]
    ).at(days)
    usable = np.isfinite(values)[:, None] & (np.arange(len(days)) <= ends[..., None])
    match, norm = np.where(usable, values[:, None], 0) @ shapes.mT, usable @ (shapes**2).mT
    scale = np.maximum(match, 0) / np.maximum(norm, 1e-300)
    best = np.nan_to_num(scale * match).argmax(axis=2)
    scale = np.take_along_axis(scale, best[..., None], 2)[..., 0]
    return Curves(scale, earlier.decay, period, period * _PHASES[best], earlier.floor, days[:1])
