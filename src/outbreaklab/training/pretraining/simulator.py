"""Simulated surveillance panels, as many as are wanted."""

import math
from dataclasses import replace

import numpy as np

from outbreaklab.training.pretraining.dynamics import FAMILIES, Draws
from outbreaklab.training.pretraining.reporting import as_percentages, counted_exactly, reported
from outbreaklab.training.pretraining.series import DAYS, YEAR, Frequency, SeriesSet

# The share of panels whose locations have nothing to do with each other.
_UNRELATED = 0.12
_PLAIN_REPORTS = {"exponentials": counted_exactly, "shares": as_percentages}


def simulate(
    rng: np.random.Generator,
    family: str,
    frequency: Frequency = "weekly",
    *,
    panels: int = 1,
    locations: int = 1,
    steps: int = 104,
) -> SeriesSet:
    """Panels of one of `FAMILIES`, each with its own parameters, size and way of reporting.

    Example:
        >>> made = simulate(np.random.default_rng(0), "outbreaks", panels=3, locations=5, steps=40)
        >>> made.values.shape
        (15, 40)
    """
    draw = Draws(rng, panels, locations, steps)
    first_day = np.floor(draw.uniform(0, 28 * YEAR)).astype(float)
    # Daily counts are kept in emergencies, so some of their epidemics run faster.
    pace = max(1, rng.uniform(0.3, 2)) if frequency == "daily" else 1
    weeks_per_step = pace * DAYS[frequency] / 7
    weekly = replace(draw, steps=math.ceil(steps * weeks_per_step) + 6)
    year = (first_day / YEAR + weekly.time * 7 / YEAR).astype(np.float32)
    course = np.broadcast_to(FAMILIES[family](weekly, year), (panels, locations, weekly.steps))
    course = _resampled(course, weeks_per_step, steps)
    mean = _expected(draw, family, course)
    if rng.random() < _UNRELATED:
        mean = rng.permutation(mean.reshape(-1, steps)).reshape(mean.shape)
    if family in _PLAIN_REPORTS:
        values = _PLAIN_REPORTS[family](draw, mean)
    else:
        values = reported(draw, mean, first_day + DAYS[frequency] * draw.time, frequency)
    return SeriesSet(
        frequency=frequency,
        values=values.reshape(-1, steps).astype(np.float32),
        panel=np.arange(panels).repeat(locations),
        first_day=first_day.ravel().repeat(locations),
        signal=_signal(draw, mean).reshape(-1, steps).astype(np.float32),
    )


def _resampled(course: np.ndarray, weeks_per_step: float, steps: int) -> np.ndarray:
    """A log course by week on other steps: interpolated if shorter, and averaged if longer."""
    if weeks_per_step == 1:
        return course[..., :steps]
    if weeks_per_step > 1:
        edges = np.rint(np.arange(steps + 1) * weeks_per_step).astype(int)
        sums = np.add.reduceat(np.exp(course), edges, axis=-1)[..., :-1]
        return np.log(sums / np.diff(edges).astype(np.float32) + 1e-12)
    week, share = np.divmod(np.arange(steps) * weeks_per_step, 1)
    before, now, after = (course[..., week.astype(int) + n] for n in range(3))
    share = share.astype(np.float32)
    # A quadratic B-spline, since straight lines would put a kink on one day of each week.
    return now + (before - now) * (1 - share) ** 2 / 2 + (after - now) * share**2 / 2


def _expected(draw: Draws, family: str, course: np.ndarray) -> np.ndarray:
    """Expected values for a log course: counts from one in several steps to tens of thousands."""
    if family == "shares":
        return np.exp(course)
    if family in ("outbreaks", "exponentials"):
        # Its size is set by where it starts. One set by the whole course would betray the peak.
        return np.exp(course) * draw.log_uniform(0.3, 150) * np.exp(0.7 * draw.normal(local=True))
    size = draw.log_uniform(0.5, 8000) * np.exp(draw.uniform(0.2, 1.3) * draw.normal(local=True))
    return size * np.exp(course - course.mean(axis=2, keepdims=True))


def _signal(draw: Draws, mean: np.ndarray) -> np.ndarray:
    """Another measure of the same epidemic, ahead of it or behind, or of an unrelated one."""
    lead = draw.rng.choice([-1, 0, 0, 0, 1, 1, 2, 4])
    source = mean[..., np.clip(np.arange(draw.steps) + lead, 0, draw.steps - 1)]
    source = np.where(draw.chance(0.25), np.roll(source, 1, axis=0)[..., ::-1], source)
    noise = draw.normal(local=True, steps=draw.steps) + 1.5 * draw.drift(2, 20, local=True)
    signal = source ** draw.uniform(0.6, 1.2) * np.exp(draw.log_uniform(0.02, 0.3) * noise)
    return np.where(draw.chance(0.25), signal, np.nan)
