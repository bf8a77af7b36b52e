"""What one kind of evidence says of each step ahead."""

from typing import NamedTuple

import numpy as np

from outbreaklab.core.calendar import YEAR, days_from_christmas
from outbreaklab.models.foundation.context import RECENT
from outbreaklab.models.foundation.scale import Named, Scaled
from outbreaklab.models.foundation.series import fading

_LONGEST_STEP = 60
_DAMPING = 0.85
_LARGEST_FALL = 8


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
    facts = {
        "step": np.log(reach) - 2,
        "nearness": 2 / reach,
        "months ahead": reach * own.calendar.mean_days / 180,
        "weekday's share": np.log(np.take_along_axis(own.shares, (steps - 1) % 7, axis=1)),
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
    brake, taken = _depletion(own, steps)
    return Evidence(
        means | slopes | {"depletion": brake},
        {"counting": 1 / np.sqrt(own.size[:, None] + 1)},
        facts | {"people that growth would take": np.log1p(30 * taken)},
        {},
    )


def _depletion(own: Scaled, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """If the newest growth went on as a logistic epidemic in the people not yet struck.

    Returns:
        The change in log value that their running out brings, and the share of them struck by then.
        Both are 0 where the population is unknown.
    """
    span, population = 2 * own.stride, own.context.population[:, None]
    rate = np.maximum(-own.path[:, -1 - span, None] / span, 1e-3)
    left = np.maximum(population - own.struck()[:, None], own.level[:, -1:] + own.unit)
    before, odds = (
        own.level[:, -1:] / left * np.expm1(np.minimum(rate * when, 40)) / -np.expm1(-rate)
        for when in (steps - 1, steps)
    )
    return np.maximum(-np.log1p(before) - np.log1p(odds), -_LARGEST_FALL), odds / (1 + odds)
