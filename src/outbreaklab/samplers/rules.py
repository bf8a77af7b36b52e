"""Update rules. `x` has shape (agents, dimensions), and `best` is the best position so far.

`spent` is the share of the budget that has been used. Callers clip the results to the bounds.
"""

import numpy as np
from numpy.random import Generator


def _hyena_step(spent: float, shape: tuple[int, ...], rng: Generator) -> np.ndarray:
    return 5 * (1 - spent) * rng.uniform(-1, 1, shape)


def encircle(x: np.ndarray, best: np.ndarray, spent: float, rng: Generator) -> np.ndarray:
    """The spotted hyena's move (Dhiman and Kumar, 2017). Its size depends on where zero lies."""
    distance = np.abs(rng.uniform(0, 2, x.shape) * best - x)
    return best - _hyena_step(spent, x.shape, rng) * distance


def hunt(
    x: np.ndarray, fitness: np.ndarray, best: np.ndarray, spent: float, rng: Generator
) -> np.ndarray:
    """For each agent, the mean of fresh encircling moves by the agents that are nearly best."""
    cluster = x[fitness <= fitness.min() + rng.uniform(0.5, 1)]
    return encircle(np.tile(cluster, (len(x), 1, 1)), best, spent, rng).mean(axis=1)


def attack(x: np.ndarray, best: np.ndarray, spent: float, rng: Generator) -> np.ndarray:
    """The seagull's spiral dive (Dhiman and Kumar, 2019), which mostly overshoots the bounds."""
    a = 2 * (1 - spent)
    distance = np.abs(a * x + 2 * a**2 * rng.random((len(x), 1)) * (best - x))
    k = rng.uniform(0, 2 * np.pi, (len(x), 1))
    return best + distance * np.exp(3 * k) * np.cos(k) * np.sin(k) * k


def spiral(x: np.ndarray, best: np.ndarray, rng: Generator) -> np.ndarray:
    turn = rng.uniform(-1, 1, (len(x), 1))
    return best + np.abs(best - x) * np.exp(turn) * np.cos(2 * np.pi * turn)


def follow_leader(x: np.ndarray, best: np.ndarray, spent: float, rng: Generator) -> np.ndarray:
    reach = rng.uniform(-1, 1, (len(x), 1)) * np.log1p(5 * (1 - spent))
    distance = np.abs(rng.uniform(0, 2, x.shape) * (x - best))
    return x - reach * rng.uniform(0, 2, (len(x), 1)) * distance


def take_angle(
    x: np.ndarray, angles: np.ndarray, best: np.ndarray, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """New positions and angles."""
    towards = best - x
    bearing = np.arctan2(towards[:, 1], towards[:, 0]) if x.shape[1] > 1 else 0
    angles = angles + rng.uniform(0, 2 * np.pi, len(x)) - bearing
    step = rng.uniform(-1, 1, len(x)) * np.cos(angles)
    return x - step[:, None] * np.abs(rng.uniform(0, 2, x.shape) * towards), angles


def hybrid(
    x: np.ndarray, angles: np.ndarray, best: np.ndarray, spent: float, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """SHSOA: each agent makes one of five moves. Returns new positions and angles."""
    circles, first = rng.random((2, len(x), 1)) < 0.5
    explores = np.abs(_hyena_step(spent, (len(x), 1), rng)) >= 1
    angled, turned = take_angle(x, angles, best, rng)
    moves = [
        (circles & first, encircle(x, best, spent, rng)),
        (circles, spiral(x, best, rng)),
        (explores & first, follow_leader(x, best, spent, rng)),
        (explores, angled),
    ]
    chosen, positions = zip(*moves, strict=True)
    moved = np.select(chosen, positions, default=attack(x, best, spent, rng))
    return moved, np.where((~circles & explores & ~first)[:, 0], turned, angles)


def unbiased_hybrid(
    x: np.ndarray, angles: np.ndarray, best: np.ndarray, spent: float, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The same moves measured from the best position, so that zero is no special place."""
    moved, angles = hybrid(x - best, angles, np.zeros_like(best), spent, rng)
    return best + moved, angles


def particle_velocity(
    x: np.ndarray, velocity: np.ndarray, own_best: np.ndarray, best: np.ndarray, rng: Generator
) -> np.ndarray:
    own, shared = 1.49618 * rng.random((2, *x.shape))
    return 0.7298 * velocity + own * (own_best - x) + shared * (best - x)


def trace_velocity(
    x: np.ndarray, velocity: np.ndarray, best: np.ndarray, rng: Generator
) -> np.ndarray:
    """A cat that runs towards the best position (Chu, Tsai and Pan, 2006)."""
    return velocity + rng.uniform(0, 2, x.shape) * (best - x)


def seek(x: np.ndarray, copies: int, rng: Generator) -> np.ndarray:
    """Copies of each resting cat, with 80% of their coordinates scaled by up to a fifth."""
    x = x.repeat(copies, axis=0)
    changed = rng.random(x.shape).argsort(axis=1) < max(1, round(0.8 * x.shape[1]))
    return x * (1 + changed * rng.uniform(-0.2, 0.2, x.shape))


def pick_copy(fitness: np.ndarray, rng: Generator) -> int:
    """One of a cat's copies, with a chance in proportion to its lead over the worst."""
    sound = np.isfinite(fitness)
    lead = np.where(sound, fitness.max(where=sound, initial=-np.inf), 0)
    lead[sound] -= fitness[sound]
    weights = lead if lead.any() else sound + float(not sound.any())
    return int(rng.choice(len(fitness), p=weights / weights.sum()))
