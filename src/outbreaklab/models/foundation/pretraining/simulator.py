"""Simulated surveillance panels, as many as are wanted."""

import math
from dataclasses import replace

import numpy as np

from outbreaklab.core.calendar import WEEKLY, YEAR, Calendar
from outbreaklab.core.facts import PERCENT
from outbreaklab.models.foundation.pretraining.dynamics import FAMILIES, Draws
from outbreaklab.models.foundation.pretraining.reporting import (
    as_percentages,
    counted_exactly,
    reported,
)
from outbreaklab.models.foundation.pretraining.streams import linked
from outbreaklab.models.foundation.series import SeriesSet

# The share of panels whose locations have nothing to do with each other.
_UNRELATED = 0.12
_PLAIN_REPORTS = {"exponentials": counted_exactly, "shares": as_percentages}


def simulate(
    rng: np.random.Generator,
    family: str,
    calendar: Calendar = WEEKLY,
    *,
    panels: int = 1,
    locations: int = 1,
    steps: int = 104,
    signals: int = 0,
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
    pace = max(1, rng.uniform(0.3, 2)) if calendar.has_weekdays else 1
    weeks_per_step = pace * calendar.mean_days / 7
    weekly = replace(draw, steps=math.ceil(steps * weeks_per_step) + 6)
    year = (first_day / YEAR + weekly.time * 7 / YEAR).astype(np.float32)
    course = np.broadcast_to(FAMILIES[family](weekly, year), (panels, locations, weekly.steps))
    course = _resampled(course, weeks_per_step, steps)
    mean, population = _expected(draw, family, course, weeks_per_step)
    if rng.random() < _UNRELATED:
        order = rng.permutation(panels * locations)
        mean, population = (
            own.reshape(len(order), -1)[order].reshape(own.shape) for own in (mean, population)
        )
    day, others = (
        first_day + calendar.mean_days * draw.time,
        np.empty((panels, locations, 0, steps)),
    )
    if family in _PLAIN_REPORTS:
        values = _PLAIN_REPORTS[family](draw, mean)
    else:
        tidy = draw.chance(0.3 if signals or family in ("steady", "seasons") else 0.12)
        if signals:
            mean, others = linked(draw, mean, day, calendar, signals, tidy)
        values = reported(draw, mean, day, calendar, tidy)
    values = values.reshape(-1, steps).astype(np.float32)
    counts = ~(values % 1 > 0).any(axis=1)
    has_ceiling = draw.chance(0.7 * (family == "shares")).ravel().repeat(locations)
    return SeriesSet(
        calendar=calendar,
        values=values,
        panel=np.arange(panels).repeat(locations),
        first_day=first_day.ravel().repeat(locations),
        signals=others.reshape(len(values), others.shape[2], steps).astype(np.float32),
        population=np.where(counts, population.ravel(), np.inf),
        ceiling=np.where(has_ceiling, PERCENT, np.inf),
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


def _expected(
    draw: Draws, family: str, course: np.ndarray, weeks_per_step: float
) -> tuple[np.ndarray, np.ndarray]:
    """Expected values for a log course, and the populations that a forecast is told of.

    Counts go from one in several steps to millions.
    """
    unknown = np.full((draw.panels, draw.locations, 1), np.inf)
    if family == "shares":
        return np.exp(course), unknown
    if family == "epidemics":
        people = draw.log_uniform(1e3, 2e7) * np.exp(0.7 * draw.normal(local=True))
        found = np.minimum(draw.log_uniform(0.02, 5), 1)
        return np.exp(course) * weeks_per_step * found * people, np.where(
            draw.chance(0.6), people, unknown
        )
    if family in ("outbreaks", "exponentials"):
        # Its size is set by where it starts. One set by the whole course would betray the peak.
        start = draw.log_uniform(0.3, 150) * np.exp(0.7 * draw.normal(local=True))
        people = start * draw.log_uniform(50, 1e5)
        told = draw.chance(0.4) & (people > 200)
        reach = np.minimum(draw.log_uniform(0.1, 3), 0.95)
        unchecked = np.exp(course) * start
        return np.where(told, _depleted(unchecked, reach * people), unchecked), np.where(
            told, people, unknown
        )
    size = np.where(draw.chance(0.1), draw.log_uniform(5000, 2e6), draw.log_uniform(0.5, 8000))
    size = size * np.exp(draw.uniform(0.2, 1.3) * draw.normal(local=True))
    people = np.where(draw.chance(0.3), size * draw.log_uniform(20, 1e5), unknown)
    return size * np.exp(course - course.mean(axis=2, keepdims=True)), people


def _depleted(cases: np.ndarray, most: np.ndarray) -> np.ndarray:
    """`cases` if no more than `most` can occur in all, as in logistic growth."""
    total = cases.cumsum(axis=2, dtype=float)
    return (cases / (1 + total / most) / (1 + (total - cases) / most)).astype(np.float32)
