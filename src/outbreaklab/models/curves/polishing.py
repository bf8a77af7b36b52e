"""Bounded least squares on all five parameters of a curve, for many series at once."""

import math

import numpy as np

from outbreaklab.models.curves.fitting import DECAY, FLOOR, PERIOD, Curves, in_chunks

_LOW, _HIGH = np.array([(0, np.inf), DECAY, PERIOD, (-np.inf, np.inf), FLOOR]).T
_MOST_STEPS, _TOLERANCE = 40, 1e-8
_FIRST_DAMPING, _DAMPING_FACTOR = 1e-4, 10
_SERIES_PER_CHUNK, _SERIES_IN_CACHE = 400, 16


def polish(curves: Curves, values: np.ndarray, days: np.ndarray, ends: np.ndarray) -> Curves:
    """Improve each series' one curve on its values up to its end. `days` are evenly spaced."""
    stacked = curves.stacked()
    rows = np.flatnonzero(stacked[0, :, 0] > 0)
    usable = np.isfinite(values[rows]) & (np.arange(len(days)) <= ends[rows])
    observed, start = np.where(usable, values[rows], 0), stacked[:5, rows, 0].T

    def fit(own: slice) -> np.ndarray:
        return _descend(start[own].copy(), observed[own], usable[own], days - days[0]).T

    if len(rows):
        best = in_chunks(fit, len(rows), _SERIES_PER_CHUNK)
        best[3] %= best[2]
        stacked[:5, rows, 0] = best
    return Curves.of(stacked)


def _descend(
    parameters: np.ndarray, observed: np.ndarray, usable: np.ndarray, t: np.ndarray
) -> np.ndarray:
    """Levenberg-Marquardt, in which each series has its own damping and stops by itself."""
    active, damping = np.arange(len(parameters)), np.full(len(parameters), _FIRST_DAMPING)
    sums = _products(parameters, observed, usable, t)
    for _ in range(_MOST_STEPS):
        step, promised = _step(parameters[active], sums[active], damping[active])
        going = promised > _TOLERANCE * sums[active, -1, -1]
        if not len(active := active[going]):
            break
        tried = np.clip(parameters[active] + step[going], _LOW, _HIGH)
        new = _products(tried, observed[active], usable[active], t)
        better = new[:, -1, -1] < sums[active, -1, -1]
        parameters[active[better]], sums[active[better]] = tried[better], new[better]
        damping[active] *= np.where(better, 1 / _DAMPING_FACTOR, _DAMPING_FACTOR)
    return parameters


def _step(
    parameters: np.ndarray, sums: np.ndarray, damping: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The damped Gauss-Newton step, and the drop in squared error that it promises."""
    curvature, gradient = sums[:, :5, :5], sums[:, :5, 5]
    held = ((parameters <= _LOW) & (gradient > 0)) | ((parameters >= _HIGH) & (gradient < 0))
    sizes = np.sqrt(curvature.diagonal(axis1=1, axis2=2))
    units = np.divide(1, sizes, out=np.zeros_like(sizes), where=~held & (sizes > 0))
    system = curvature * units[:, :, None] * units[:, None, :]
    system += np.maximum(damping, 1e-12)[:, None, None] * np.eye(5)
    step = -units * np.linalg.solve(system, (units * gradient)[..., None])[..., 0]
    return step, -(step * gradient).sum(axis=1)


def _products(
    parameters: np.ndarray, observed: np.ndarray, usable: np.ndarray, t: np.ndarray
) -> np.ndarray:
    """For each series, J'J of the five derivatives and, in the last place, the residuals."""
    sums = np.empty((len(parameters), 6, 6))
    for first in range(0, len(parameters), _SERIES_IN_CACHE):
        own = slice(first, first + _SERIES_IN_CACHE)
        scale, decay, period, shift, floor = parameters[own].T[..., None]
        envelope = np.exp(decay * t) * usable[own]
        circle = _turning(2 * np.pi / period, shift, t)
        # sin(x)^2 is (1 - cos(2x)) / 2, and its derivative is sin(2x).
        shape = envelope * (floor + 0.5 - 0.5 * circle.real)
        curve, turn = scale * shape, envelope * circle.imag * (np.pi * scale / period)
        by_period = turn * ((t + shift) * (-1 / period))
        terms = [shape, t * curve, by_period, turn, scale * envelope, curve - observed[own]]
        stacked = np.stack(terms, axis=1)
        sums[own] = stacked @ stacked.mT
    return sums


def _turning(speed: np.ndarray, shift: np.ndarray, t: np.ndarray) -> np.ndarray:
    """exp(i * speed * (t + shift)), as coarse turns times fine ones: far fewer sines and cosines."""
    block = math.isqrt(len(t))
    coarse, fine = np.exp(1j * speed * (t[::block] + shift)), np.exp(1j * speed * t[:block])
    return (coarse[:, :, None] * fine[:, None, :]).reshape(len(speed), -1)[:, : len(t)]
