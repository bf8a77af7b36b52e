"""What one kind of evidence says of each step ahead."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, logit

from outbreaklab.core.calendar import YEAR, days_from_christmas
from outbreaklab.models.foundation.context import RECENT
from outbreaklab.models.foundation.scale import Named, Scaled
from outbreaklab.models.foundation.series import fading

_LONGEST_STEP = 60
_DAMPING = 0.85
_LARGEST_CHANGE = 8
_NEAREST_TO_A_BOUND = 0.002


class Evidence(NamedTuple):
    """Arrays by name. All but `overall` broadcast to (rows, steps).

    Args:
        changes: Simple forecasts of the change in log value. The networks learn how far to follow each.
        errors: The sizes of those forecasts' errors, in log value; 0 where they are unknown.
        facts: Other inputs for a step, scaled to about one.
        overall: Those that hold for all steps, of shape (rows,).
    """

    changes: Named
    errors: Named
    facts: Named
    overall: Named


def damped(steps: np.ndarray, stride: int) -> np.ndarray:
    """The sum of a slope that fades over `steps`, in strides."""
    return (1 - _DAMPING ** (steps / stride)) / (1 - _DAMPING)


def counting_variance(own: Scaled, change: np.ndarray | float) -> np.ndarray:
    """Of the log of a Poisson count, whose mean lies `change` above the newest log value."""
    return np.minimum(own.case * np.exp(-np.maximum(own.now + change, -30)), 1)


def recent_course(own: Scaled, steps: np.ndarray) -> Evidence:
    """A return to a recent mean, and growth that goes on."""
    stride, context = own.stride, own.context
    means = {}
    for memory in (2, 8, 50):
        weights = own.seen * fading(RECENT, memory * stride)
        mean = np.einsum("ij,ij->i", weights, own.level) / (weights.sum(axis=1) + 1e-30)
        means[f"mean of {memory}"] = np.log(mean[:, None] + own.unit) - own.now
    slopes = {
        f"{name} over {span}": -path[:, -1 - span * stride, None] / span * damped(steps, stride)
        for name, path, span in (
            ("growth", own.path, 1),
            ("growth", own.path, 3),
            ("peer growth", own.peers, 2),
        )
    }
    days = days_from_christmas(context.day[:, None] + own.calendar.mean_days * steps)
    room = np.log(np.maximum(context.ceiling[:, None] / (own.level[:, -1:] + own.unit), 1))
    reach = np.minimum(steps, _LONGEST_STEP)
    weekday = np.log(np.take_along_axis(own.shares, (steps - 1) % 7, axis=1))
    facts = {
        "step": np.log(reach) - 2,
        "nearness": 2 / reach,
        "months ahead": reach * own.calendar.mean_days / 180,
        "weekday's share": weekday,
        "room below the ceiling": 2 * np.exp(-room / (own.volatility * np.sqrt(steps))),
        "then season cos": np.nan_to_num(np.cos(2 * np.pi * days / YEAR)),
        "then season sin": np.nan_to_num(np.sin(2 * np.pi * days / YEAR)),
        **{
            f"then Christmas {week:+} weeks": np.nan_to_num(
                2 * np.maximum(1 - np.abs(days / 7 - week), 0)
            )
            for week in (0, 1, 2)
        },
    }
    growth, brake, taken = _depletion(own, steps)
    limits = {
        "depletion": np.maximum(brake, -_LARGEST_CHANGE),
        "lasting growth": np.clip(growth + brake, -_LARGEST_CHANGE, _LARGEST_CHANGE),
        "growth to the ceiling": _towards_the_ceiling(own, steps),
    }
    return Evidence(
        means | slopes | limits | {"no weekday pattern": -weekday},
        {"counting": np.sqrt(counting_variance(own, 0))},
        facts | {"people that growth would take": np.log1p(30 * taken)},
        {},
    )


def _depletion(own: Scaled, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """If the newest growth went on as a logistic epidemic in the people not yet struck.

    Returns:
        The change in log value without a limit, the change that their running out brings, and the
        share of them struck by then. The last two are 0 where the population is unknown.
    """
    span, population = 2 * own.stride, own.context.population[:, None]
    rate = np.maximum(-own.path[:, -1 - span, None] / span, 1e-3)
    left = np.maximum(population - own.struck()[:, None], own.level[:, -1:] + own.unit)
    earlier, growth = (np.minimum(rate * when, 40) for when in (steps - 1, steps))
    before, odds = (
        own.level[:, -1:] / left * np.expm1(rise) / -np.expm1(-rate) for rise in (earlier, growth)
    )
    return growth, -np.log1p(before) - np.log1p(odds), odds / (1 + odds)


def _towards_the_ceiling(own: Scaled, steps: np.ndarray) -> np.ndarray:
    """The change in log value if the odds of the ceiling's share keep their newest growth.

    It fades to 0 for shares that are too small for their ceiling to matter.
    """
    span = 3 * own.stride
    shares = own.level[:, [-1 - span, -1]] / own.context.ceiling[:, None]
    then, now = logit(shares.clip(_NEAREST_TO_A_BOUND, 1 - _NEAREST_TO_A_BOUND)).T[..., None]
    change = log_expit(now + (now - then) / span * steps) - log_expit(now)
    return np.maximum(change, -_LARGEST_CHANGE) * np.minimum(5 * shares[:, 1:], 1) ** 2
