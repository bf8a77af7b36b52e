"""Bounded least squares on all five parameters of a curve, for many series at once."""

import math

import numpy as np

from outbreaklab.executor.threads import in_chunks
from outbreaklab.models.curves.fitting import DECAY, FLOOR, PERIOD, Curves

_LOW, _HIGH = np.array([(0, np.inf), DECAY, PERIOD, (-np.inf, np.inf), FLOOR]).T
_MOST_STEPS, _MOST_EVALUATIONS, _TOLERANCE = 20, 40, 1e-8
_FIRST_DAMPING, _DAMPING_FACTOR = 1e-4, 10
_SERIES_PER_CHUNK, _SERIES_IN_CACHE = 400, 16


def polish(curves: Curves, values: np.ndarray, days: np.ndarray, ends: np.ndarray) -> Curves:
    """Improve each series' one curve on its values up to its end. `days` are evenly spaced."""
    stacked = curves.stacked()
    rows = np.flatnonzero(stacked[0, :, 0] > 0)
    usable = np.isfinite(values[rows]) & (np.arange(len(days)) <= ends[rows])
    observed, start = np.where(usable, values[rows], 0), stacked[:5, rows, 0].T

    def fit(own: slice) -> np.ndarray:
        return _descend(start[own], observed[own], usable[own], days - days[0]).T

    if len(rows):
        best = in_chunks(fit, len(rows), _SERIES_PER_CHUNK)
        best[3] %= best[2]
        stacked[:5, rows, 0] = best
    return Curves.of(stacked)


def _descend(
    start: np.ndarray, observed: np.ndarray, usable: np.ndarray, t: np.ndarray
) -> np.ndarray:
    """Levenberg-Marquardt, in which each series has its own damping and stops by itself."""
    parameters, sums = start.copy(), _products(start, observed, usable, t)
    active, damping = np.arange(len(start)), np.full(len(start), _FIRST_DAMPING)
    for _ in range(_MOST_STEPS):
        _, promised = _step(parameters[active], sums[active], np.zeros(len(active)))
        if not len(active := active[promised > _TOLERANCE * sums[active, -1, -1]]):
            break
        step, _ = _step(parameters[active], sums[active], damping[active])
        tried = np.clip(parameters[active] + step, _LOW, _HIGH)
        new = _products(tried, observed[active], usable[active], t)
        better = new[:, -1, -1] < sums[active, -1, -1]
        parameters[active[better]], sums[active[better]] = tried[better], new[better]
        damping[active] *= np.where(better, 1 / _DAMPING_FACTOR, _DAMPING_FACTOR)
    for row in active:
        parameters[row] = _by_scipy(start[row], t[usable[row]], observed[row, usable[row]])
    return parameters


def _by_scipy(start: np.ndarray, t: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Slow, but its trust region follows the narrow valley that less than one wave of data leaves."""
    from scipy.optimize import least_squares

    units = np.array([observed.max(), 1, 1, 1, 1])

    def terms(parameters: np.ndarray) -> np.ndarray:
        _, decay, period, shift, _ = parameters
        circle = np.exp(2j * np.pi * (t + shift) / period)
        return _terms(parameters, np.exp(decay * t), circle, t, observed / units[0])

    best = least_squares(
        lambda parameters: terms(parameters)[5],
        start / units,
        lambda parameters: terms(parameters)[:5].T,
        bounds=(_LOW, _HIGH),
        x_scale=[start[0] / units[0], 1e-3, 10, 10, 0.1],
        max_nfev=_MOST_EVALUATIONS,
    )
    return best.x * units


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
        _, decay, period, shift, _ = columns = parameters[own].T[..., None]
        envelope, circle = np.exp(decay * t) * usable[own], _turning(2 * np.pi / period, shift, t)
        terms = _terms(columns, envelope, circle, t, observed[own])
        sums[own] = terms @ terms.mT
    return sums


def _terms(
    parameters: np.ndarray, envelope: np.ndarray, circle: np.ndarray, t: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """The curve's derivative by each parameter, and its residuals. `circle` is exp(2ix)."""
    scale, _, period, shift, floor = parameters
    # sin(x)^2 is (1 - cos(2x)) / 2, and its derivative is sin(2x).
    shape = envelope * (floor + 0.5 - 0.5 * circle.real)
    curve, turn = scale * shape, envelope * circle.imag * (np.pi * scale / period)
    by_period = turn * ((t + shift) * (-1 / period))
    return np.stack([shape, t * curve, by_period, turn, scale * envelope, curve - y], axis=-2)


def _turning(speed: np.ndarray, shift: np.ndarray, t: np.ndarray) -> np.ndarray:
    """exp(i * speed * (t + shift)), as coarse turns times fine ones: far fewer sines and cosines."""
    block = math.isqrt(len(t))
    coarse, fine = np.exp(1j * speed * (t[::block] + shift)), np.exp(1j * speed * t[:block])
    return (coarse[:, :, None] * fine[:, None, :]).reshape(len(speed), -1)[:, : len(t)]
