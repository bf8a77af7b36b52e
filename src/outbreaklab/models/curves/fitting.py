"""The damped periodic curve, fitted to many series and origins together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

DECAY, PERIOD, FLOOR = (-0.02, 0.005), (60, 400), (0, 2)
_DECAYS = np.array([-0.02, -0.01, -0.005, -0.0025, 0, 0.0025, 0.005])
_PERIODS = np.arange(60, 401, 10.0)
_PHASES = np.arange(256) / 256
_DAYS_PER_CHUNK = 128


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


def _sums(terms: np.ndarray, factors: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The sums of `terms` times each series' `factors` up to its `ends`, with the fits last.

    The days that all fits share take one matrix product, and the rest a running total.
    """
    first, last = ends.min(), ends.max()
    flat = terms.reshape(len(terms), -1)
    running = factors[:, first : last + 1, None] * flat[first : last + 1]
    running[:, 0] += factors[:, :first] @ flat[:first]
    sums = running.cumsum(axis=1)[np.arange(len(ends))[:, None], ends - first]
    return np.moveaxis(sums.reshape(ends.size, *terms.shape[1:]), 0, -1)


def fit_on_grid(values: np.ndarray, days: np.ndarray, ends: np.ndarray) -> Curves:
    """For each series and each of its `ends`, the best curve on a grid of decays and periods.

    Given those two, the curve is linear in a constant, a cosine and a sine, so a fit needs only
    a few sums.
    """
    decay, period = (axis.ravel() for axis in np.meshgrid(_DECAYS, _PERIODS))
    t = (days - days[0])[:, None]
    angle = 2 * np.pi * t / period
    envelope = np.exp(decay * t)
    waves = [envelope * wave for wave in (1, np.cos(angle), np.sin(angle))]
    basis = np.stack(waves, axis=1)
    products = np.stack([waves[i] * waves[j] for i in range(3) for j in range(i, 3)], axis=1)
    found, size = [], max(1, _DAYS_PER_CHUNK // (np.ptp(ends) + 1))
    for first in range(0, len(values), size):
        own, own_ends = values[first : first + size], ends[first : first + size]
        gain, scale, angle, floor = _solve(
            _sums(products, np.isfinite(own), own_ends), _sums(basis, np.nan_to_num(own), own_ends)
        )
        best = gain.argmax(axis=0), np.arange(own_ends.size)
        chosen = period[best[0]]
        shift = (angle[best] / (2 * np.pi) * chosen) % chosen
        found.append(
            [scale[best], decay[best[0]], chosen, shift, floor[best], np.full(len(shift), days[0])]
        )
    return Curves.of(np.hstack(found).reshape(-1, *ends.shape))


def _solve(gram: np.ndarray, moments: np.ndarray) -> tuple[np.ndarray, ...]:
    """The free solution gives the phase and the floor; the scale is refitted once that is bounded.

    The model is y = constant * o + cosine * c + sine * s, where o is the envelope exp(decay * t), and
    c and s are o times the period's cosine and sine. `gram` holds the sums of the products of o, c
    and s, and `moments` those of y with each. Eliminating the constant from the normal equations
    leaves [[a, b], [b, c]] (cosine, sine) = (u, v), which Cramer's rule solves. As sin(x)^2 is
    (1 - cos(2x)) / 2, the bounded curve is k * o + p * c + q * s, and its scale is the least-squares
    match / norm. Returns the drop in squared error, the scale, the angle and the floor.
    """
    oo, oc, os, cc, cs, ss = gram
    yo, yc, ys = moments
    with np.errstate(divide="ignore", invalid="ignore"):
        a, b, c = cc - oc * oc / oo, cs - oc * os / oo, ss - os * os / oo
        u, v = yc - oc * yo / oo, ys - os * yo / oo
        cosine, sine = (c * u - b * v) / (a * c - b * b), (a * v - b * u) / (a * c - b * b)
        constant, size = (yo - oc * cosine - os * sine) / oo, np.hypot(cosine, sine)
        floor = np.clip(np.nan_to_num(constant / (2 * size) - 0.5, nan=FLOOR[1]), *FLOOR)
        angle = np.nan_to_num(np.arctan2(sine, -cosine))
        k, p, q = floor + 0.5, -np.cos(angle) / 2, np.sin(angle) / 2
        match = k * yo + p * yc + q * ys
        norm = k * k * oo + p * p * cc + q * q * ss + 2 * (k * p * oc + k * q * os + p * q * cs)
        scale = np.nan_to_num(np.maximum(match, 0) / norm)
    return scale * match, scale, angle, floor


def polish(curves: Curves, values: np.ndarray, days: np.ndarray, ends: np.ndarray) -> Curves:
    """Bounded least squares on all five parameters, starting from `curves`."""
    from scipy.optimize import least_squares

    stacked = curves.stacked()
    low, high = zip((0, np.inf), DECAY, PERIOD, (-np.inf, np.inf), FLOOR, strict=True)
    for row, column in np.argwhere(stacked[0] > 0):
        usable = np.isfinite(values[row]) & (np.arange(len(days)) <= ends[row, column])
        unit = values[row, usable].max()
        start = stacked[:5, row, column] / [unit, 1, 1, 1, 1]
        data = (days[usable] - days[0], values[row, usable] / unit)
        best = least_squares(
            _residuals,
            start,
            _slopes,
            bounds=(low, high),
            x_scale=[start[0], 1e-3, 10, 10, 0.1],
            args=data,
            max_nfev=40,
        ).x
        stacked[:5, row, column] = best[0] * unit, best[1], best[2], best[3] % best[2], best[4]
    return Curves.of(stacked)


def _residuals(parameters: np.ndarray, t: np.ndarray, observed: np.ndarray) -> np.ndarray:
    return _curve(parameters, t) - observed


def _slopes(parameters: np.ndarray, t: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The residuals' derivative by each parameter."""
    scale, decay, period, shift, floor = parameters
    envelope, angle = np.exp(decay * t), np.pi * (t + shift) / period
    shape = envelope * (np.sin(angle) ** 2 + floor)
    turn = scale * envelope * np.sin(2 * angle) / period
    return np.column_stack(
        [shape, scale * t * shape, -turn * angle, turn * np.pi, scale * envelope]
    )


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
