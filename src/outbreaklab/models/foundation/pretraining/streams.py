"""Several measures of one epidemic, such as cases, admissions, deaths and wastewater."""

import numpy as np

from outbreaklab.core import Calendar
from outbreaklab.models.foundation.pretraining.dynamics import Draws
from outbreaklab.models.foundation.pretraining.reporting import reported

_LEADS = (0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 6)


def linked(
    draw: Draws, mean: np.ndarray, day: np.ndarray, calendar: Calendar, count: int, tidy: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of a target that follows the infections `mean`, and `count` signals as reported.

    The ratios between them drift. A signal may lead, lag, measure a second cause, or be useless,
    and some are on a log scale.
    In half of the `tidy` panels the link is exact, so that only counting noise is left.
    """
    rng, stride = draw.rng, calendar.choose(daily=3.5, weekly=1, monthly=0.5)
    exact = tidy & draw.chance(0.5)
    rough = draw.sometimes(0.6, draw.log_uniform(0.03, 0.3))
    first = mean * np.exp(rough * draw.drift(0.2, 5 * stride, local=True))
    other = np.roll(first, 1, axis=0)[..., ::-1]
    other = other * (first.mean(axis=2, keepdims=True) / (other.mean(axis=2, keepdims=True) + 1e-9))
    leads = stride * rng.choice(_LEADS, 2) + calendar.has_weekdays * rng.uniform(0, stride, 2)
    causes, leads = (first, other), np.rint(leads).astype(int)
    second = draw.sometimes(0.25 * (count > 1), draw.uniform(0.2, 0.6))
    target = (1 - second) * _delayed(draw, first, leads[0], exact) + second * _delayed(
        draw, other, leads[1], exact
    )
    signals = []
    for number in range(count):
        own = np.where(draw.chance(0.6 if number == 1 else 0.2), causes[1], causes[0])
        own = _delayed(
            draw, own, rng.choice([0, 0, 0, round(stride), leads[0] + round(stride)]), exact
        )
        typical = own.mean(axis=2, keepdims=True) + 1e-9
        power = 1 + ~exact * draw.sometimes(0.5, draw.uniform(-0.4, 0.3))
        own = (own / typical + 1e-4) ** np.where(draw.chance(0.05), -power / 3, power)
        own = own * _ratio(draw, stride, exact) * (typical + 3) * draw.log_uniform(0.5, 200)
        own = reported(draw, own, day, calendar, exact | draw.chance(0.25))
        logs = np.log(own + 1) * draw.uniform(0.4, 1.5) + draw.sometimes(0.5, draw.uniform(-8, 8))
        signals.append(np.where(draw.chance(0.12), logs, own))
    shuffled = rng.permutation(np.stack(signals, axis=2), axis=2)
    return target * _ratio(draw, stride, exact), shuffled


def _ratio(draw: Draws, stride: float, exact: np.ndarray) -> np.ndarray:
    size = ~exact * draw.sometimes(0.7, draw.log_uniform(0.04, 0.6))
    return np.exp(size * draw.drift(6 * stride, 80 * stride, local=True))


def _delayed(draw: Draws, values: np.ndarray, lag: int, exact: np.ndarray) -> np.ndarray:
    """By exactly `lag` steps in some panels, and by about as many in the others."""
    reach, time = max(1, round(0.6 * lag)) * (lag > 0), np.arange(draw.steps)
    offsets = np.unique(np.rint(np.linspace(-reach, reach, 5)).astype(int))
    weights = (reach + 1 - np.abs(offsets)) / (reach + 1 - np.abs(offsets)).sum()
    copies = np.stack([values[..., np.maximum(time - lag - offset, 0)] for offset in offsets], -1)
    spread = copies @ weights.astype(np.float32)
    return np.where(exact | draw.chance(0.25), values[..., np.maximum(time - lag, 0)], spread)
