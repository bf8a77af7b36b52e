"""What each path would have been with other transmission, by the renewal equation (Cori et al. 2013)."""

import datetime as dt
import math
from dataclasses import replace
from typing import Annotated, NotRequired, TypedDict

import numpy as np
from pydantic import Field, NonNegativeFloat

from outbreaklab.derived.delays import finer_steps, interpolation, still_to_end
from outbreaklab.derived.outlook import Outlook
from outbreaklab.errors import UserError
from outbreaklab.transforms.scaling import smallest_units

Scenario = TypedDict(
    "Scenario",
    {
        "transmission": Annotated[float, Field(ge=0, le=10)],
        "from": NotRequired[dt.date | None],
        "delay": NotRequired[NonNegativeFloat],
    },
)
"""A factor for transmission, the date from which it holds, and the days until the series shows it."""

# Keeps a scenario of explosive growth a finite number.
_LARGEST_RATIO = 1e9


def first_date(outlook: Outlook, scenario: Scenario, name: str) -> np.datetime64:
    """That of the first period which is changed."""
    newest = outlook.completed.dates[-1]
    day = np.datetime64(scenario.get("from") or outlook.dates[0], "D")
    if not newest < day <= outlook.dates[-1]:
        raise UserError(
            f"what_if.{name}.from={day} must be after the newest data, of {newest}, and by the "
            f"last forecast date, {outlook.dates[-1]}. Change it, or set a longer horizon."
        )
    ahead = outlook.completed.dates_after(outlook.steps_ahead()[-1])
    return ahead[ahead.searchsorted(day)]


def with_scenario(
    outlook: Outlook, scenario: Scenario, first: np.datetime64, generation_time: tuple[float, float]
) -> Outlook:
    """The same paths, with each one's R multiplied from the period of the date `first` on."""
    panel, steps = outlook.completed, outlook.steps_ahead()
    parts = finer_steps(panel.calendar.mean_days, generation_time[0])
    step = panel.calendar.mean_days / parts
    weights = _generation_weights(*generation_time, step)
    past = math.ceil(len(weights) / parts)
    before = int(panel.calendar.steps_between(panel.dates[-1], first)) - 1
    start = (past + before) * parts + round(scenario.get("delay", 0) / step)
    floor = smallest_units(panel.values).astype(np.float32) / 100
    paths, finer = np.empty_like(outlook.paths), interpolation(past + steps[-1], parts)
    for rows, course in outlook.courses(past):
        by_time = course.swapaxes(0, 1) + floor[rows]
        fine = by_time = by_time.reshape(len(by_time), -1)
        if parts > 1:
            # Between periods, growth is exponential. A zero would make it look infinitely fast.
            fine = np.exp(finer @ np.log(by_time + 49 * floor[rows].repeat(course.shape[2])))
        changed = _renewed(fine, weights, scenario["transmission"], start)
        own, plain = (
            each.reshape(-1, parts, fine.shape[1]).sum(axis=1) for each in (changed, fine)
        )
        ratios = (own / plain)[past + steps - 1].reshape(len(steps), -1, course.shape[2])
        paths[rows] = outlook.paths[rows] * ratios.swapaxes(0, 1)
    # Each path rounds from its own point, so that a small count keeps its mean.
    offsets = np.random.default_rng(0).uniform(-0.499, 0.499, paths.shape[1:])
    paths += offsets * panel.are_counts()[:, None, None]
    return replace(outlook, paths=panel.bounded(paths))


def _generation_weights(mean: float, deviation: float, step: float) -> np.ndarray:
    """The share of infections that come 1, 2, ... steps after their source. None comes sooner."""
    running = np.append(still_to_end(mean, deviation, step), 0)
    running[0] = 1
    return -np.diff(running).astype(np.float32)


def _renewed(incidence: np.ndarray, weights: np.ndarray, factor: float, start: int) -> np.ndarray:
    """From shape (steps, paths): each step has `factor` times its own R, and the changed sources."""
    changed, oldest_first = incidence.copy(), weights[::-1].copy()
    for time in range(start, len(incidence)):
        sources = slice(time - len(weights), time)
        ratio = factor * (oldest_first @ changed[sources]) / (oldest_first @ incidence[sources])
        changed[time] *= np.minimum(ratio, _LARGEST_RATIO)
    return changed
