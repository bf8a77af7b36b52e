"""The best damped periodic curve on a grid of decays and periods, for many series and origins.

Given those two, the curve is y = constant * o + cosine * c + sine * s, where o is the envelope
exp(decay * t), and c and s are o times the period's cosine and sine. So a fit needs only a few
running sums: the `gram`, of the products of o, c and s, and the `moments`, of y with each.
"""

import numpy as np

from outbreaklab.executor.threads import in_chunks
from outbreaklab.models.curves.fitting import FLOOR, Curves

_DECAYS = np.array([-0.02, -0.01, -0.005, -0.0025, 0, 0.0025, 0.005])
_PERIODS = np.arange(60, 401, 10.0)
_SERIES_PER_CHUNK = 200
_ROUNDING = 1e-9


def fit_on_grid(values: np.ndarray, days: np.ndarray, ends: np.ndarray) -> Curves:
    """For each series, the best curve through its values up to each of its `ends`."""
    decay, period = (axis.ravel() for axis in np.meshgrid(_DECAYS, _PERIODS))
    t = (days - days[0])[:, None]
    envelope, turn = np.exp(decay * t), 2 * np.pi * t / period
    waves = np.stack([envelope, envelope * np.cos(turn), envelope * np.sin(turn)])
    products = np.stack([waves[i] * waves[j] for i in range(3) for j in range(i, 3)])
    found = in_chunks(
        lambda rows: _fit(waves, products, values[rows], ends[rows]), len(values), _SERIES_PER_CHUNK
    )
    best, (scale, angle, floor) = found[0].astype(int), found[1:]
    shift = (angle / (2 * np.pi) * period[best]) % period[best]
    return Curves(scale, decay[best], period[best], shift, floor, np.full(ends.shape, days[0]))


def _fit(
    waves: np.ndarray, products: np.ndarray, values: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """The best point of the grid, and its scale, angle and floor, each in the shape of `ends`."""
    seen, values = np.isfinite(values), np.nan_to_num(values)
    # Series with the same gaps, or none, share their gram.
    seen = (seen[:1] if (seen == seen[0]).all() else seen).astype(float)
    gram, moments = (
        np.zeros((6, len(seen), waves.shape[2])),
        np.zeros((3, len(values), waves.shape[2])),
    )
    found, start = np.empty((4, *ends.shape)), 0
    for end in np.unique(ends):
        new, start = slice(start, end + 1), end + 1
        gram += _sums(seen[:, new], products[:, new])
        moments += _sums(values[:, new], waves[:, new])
        due = ends == end
        wanted = due.any(axis=1)
        rows = slice(None) if wanted.all() else wanted
        best = _best(gram if len(seen) == 1 else gram[:, rows], moments[:, rows])
        found[:, due] = best.repeat(due[rows].sum(axis=1), axis=1)
    return found


def _sums(factors: np.ndarray, terms: np.ndarray) -> np.ndarray:
    # A matrix product over one day is several times slower than a plain product.
    return factors * terms if factors.shape[1] == 1 else factors @ terms


def _best(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Bounds only lower a point's gain, so just the few that could still win are solved in full."""
    gains, rows = _free_gains(gram, moments), np.arange(moments.shape[1])
    gram = np.broadcast_to(gram, (6, *gains.shape))

    def solved(rows: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, ...]:
        return _solve(gram[:, rows, points], moments[:, rows, points])

    reached = solved(rows, gains.argmax(axis=1))[0]
    rivals = np.nonzero(~(gains < (1 - _ROUNDING) * reached[:, None]))
    gains.fill(-np.inf)
    gains[rivals] = solved(*rivals)[0]
    best = gains.argmax(axis=1)
    _, scale, floor, cosine, sine = solved(rows, best)
    return np.stack([best, scale, np.arctan2(sine, -cosine), floor])


def _free_gains(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """The drop in squared error without bounds: y's squared projections on o, c and s, made orthogonal."""
    oo, oc, os, cc, cs, ss = gram
    yo, yc, ys = moments
    with np.errstate(divide="ignore", invalid="ignore"):
        a, b, c = cc - oc * oc / oo, cs - oc * os / oo, ss - os * os / oo
        u = yc - yo * (oc / oo)
        w = ys - yo * (os / oo) - u * (b / a)
        return yo * yo * (1 / oo) + u * u * (1 / a) + w * w * (1 / (c - b * b / a))


def _solve(gram: np.ndarray, moments: np.ndarray) -> tuple[np.ndarray, ...]:
    """The free solution gives the phase and the floor; the scale is refitted once that is bounded.

    Eliminating the constant from the normal equations leaves [[a, b], [b, c]] (cosine, sine) =
    (u, v), which Cramer's rule solves. As sin(x)^2 is (1 - cos(2x)) / 2, the bounded curve is
    k * o + p * c + q * s, and its scale is the least-squares match / norm. Returns the drop in
    squared error, the scale, the floor, p and q.
    """
    oo, oc, os, cc, cs, ss = gram
    yo, yc, ys = moments
    with np.errstate(divide="ignore", invalid="ignore"):
        a, b, c = cc - oc * oc / oo, cs - oc * os / oo, ss - os * os / oo
        u, v = yc - oc * yo / oo, ys - os * yo / oo
        cosine, sine = (c * u - b * v) / (a * c - b * b), (a * v - b * u) / (a * c - b * b)
        constant, size = (yo - oc * cosine - os * sine) / oo, 2 * np.sqrt(cosine**2 + sine**2)
        has_phase = (size > 0) & (size < np.inf)
        floor = np.where(has_phase, np.clip(constant / size - 0.5, *FLOOR), FLOOR[1])
        k = floor + 0.5
        p, q = np.where(has_phase, cosine / size, -0.5), np.where(has_phase, sine / size, 0)
        match = k * yo + p * yc + q * ys
        norm = k * k * oo + p * p * cc + q * q * ss + 2 * (k * p * oc + k * q * os + p * q * cs)
        scale = np.where(norm > 0, np.maximum(match, 0) / norm, 0)
    return scale * match, scale, floor, p, q
