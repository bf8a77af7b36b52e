"""Whether the newest values are higher than a series' past gave reason to expect.

Two forecasts that were made without those values are set beside them: one from the same time of
earlier years, and one from the dates just before. The past errors of each give its negative binomial
variance. Method: docs/decisions.md.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from outbreaklab.core import Calendar, Panel
from outbreaklab.core.calendar import YEAR
from outbreaklab.transforms.scaling import resolution

TIME_OF_YEAR, RECENT_COURSE = "time of year", "recent course"
_RECORD, _YEARS, _FEWEST_ERRORS = 260, 5, 3
# Each series takes the pair that has forecast it best: the weeks on either side of a date in other
# years that give its season, and the weeks over which its level is remembered.
_REACHES, _MEMORIES = (1, 3), (1, 5, 40)
# The level of a whole year leaves out these newest weeks, in which an outbreak may have begun.
_GUARD = 8
# Past errors count for no more than this many standard deviations, since some were outbreaks.
_LARGEST_ERROR = 3.0
# How false alarms are shared among the shortest to the longest stretch. The shortest warns soonest.
_SHARES = (0.85, 0.1, 0.05)


class _Test(NamedTuple):
    """Arrays of shape (series,), for a sum of the newest values."""

    p_value: np.ndarray
    observed: np.ndarray
    expected: np.ndarray
    dates: np.ndarray


@dataclass(frozen=True)
class Alarms:
    """For each series, its most surprising stretch of newest dates.

    Args:
        p_values: For each of the two questions; NaN where the past is too short to ask it.
        observed: What has been reported for that stretch, and `expected` what should have been by now.
    """

    p_values: dict[str, np.ndarray]
    observed: np.ndarray
    expected: np.ndarray
    dates: np.ndarray

    @classmethod
    def of(cls, reported: Panel, exposure: np.ndarray, noise: np.ndarray) -> Self:
        """`exposure` and `noise` are those of an `Outlook`."""
        calendar = reported.calendar
        # Each series is judged up to its own newest value.
        length = min(len(reported.dates), round(_YEARS * YEAR / calendar.mean_days) + _RECORD)
        times = reported.last_time()[:, None] + np.arange(1 - length, 1)
        values, exposure = (
            np.take_along_axis(own, times, 1) for own in (reported.values, exposure)
        )
        values[times < 0], noise = np.nan, np.take_along_axis(noise, times[:, -1:], 1)
        unit = np.where(reported.are_counts(), 1, resolution(values[:, -_RECORD:])[:, -1])
        unit = np.where(unit > 0, unit, 1)
        cases = np.nan_to_num(values / unit[:, None]).astype(np.float32)
        exposure = (exposure * np.isfinite(values)).astype(np.float32)
        cases *= exposure > 0
        if calendar.has_weekdays:
            exposure *= _weekday_factors(cases, exposure)
        seasonal = [exposure * _season(cases, exposure, calendar, own) for own in _REACHES]
        cases, exposure, *seasonal = (own[:, -_RECORD:] for own in (cases, exposure, *seasonal))
        week = 7 / calendar.mean_days
        questions = {
            TIME_OF_YEAR: (seasonal, [52 * week], round(_GUARD * week)),
            RECENT_COURSE: ([exposure, *seasonal], [own * week for own in _MEMORIES], 0),
        }
        spans = calendar.choose(daily=(1, 3, 7), weekly=(1, 2, 4), monthly=(1, 2, 3))
        p_values, tests = {}, []
        for name, (shapes, memories, guard) in questions.items():
            shape, level = _best_forecast(cases, shapes, memories, guard)
            own = [
                _tested(cases, shape, level, noise[:, -1], span, share)
                for span, share in zip(spans, _SHARES, strict=True)
            ]
            p_values[name] = np.fmin.reduce([test.p_value for test in own])
            tests += own
        by_field = np.array(tests).swapaxes(0, 1)
        best = np.nan_to_num(by_field[0], nan=np.inf).argmin(axis=0)
        _, observed, expected, dates = by_field[:, best, np.arange(len(cases))]
        return cls(p_values, observed * unit, expected * unit, dates)

    @property
    def p_value(self) -> np.ndarray:
        """Of either question, allowing for both having been asked (Bonferroni)."""
        both = np.array(list(self.p_values.values()))
        return np.minimum(np.fmin.reduce(both) * np.isfinite(both).sum(axis=0), 1)

    def table(self, false_alarms: float) -> pd.DataFrame:
        """Flags of which a share `false_alarms` at most is expected to be false."""
        p_value = self.p_value
        limit = _discovery_limit(p_value[np.isfinite(p_value)], false_alarms)
        unusual = p_value <= limit
        # Once a series is flagged, each question is a single test.
        for_year, for_course = (own <= false_alarms for own in self.p_values.values())
        reason = np.select([for_year & for_course, for_year], ["both", TIME_OF_YEAR], RECENT_COURSE)
        order = np.lexsort((-self.observed / (self.expected + 1e-300), p_value))
        flagged = pd.DataFrame(
            {
                "unusual_rank": pd.array(order.argsort() + 1, "Int64"),
                "unusual_for": reason,
                "unusual_dates": pd.array(self.dates.astype(int), "Int64"),
                "unusual_observed": self.observed,
                "unusual_expected": self.expected,
            }
        )
        always = pd.DataFrame({"unusual": unusual, "unusual_p_value": p_value})
        return always.join(flagged[unusual])


def _discovery_limit(p_values: np.ndarray, share: float) -> float:
    """The largest p-value that is flagged (Benjamini and Hochberg, 1995)."""
    ordered = np.sort(p_values)
    passes = ordered <= share * np.arange(1, len(ordered) + 1) / max(len(ordered), 1)
    return ordered[passes].max(initial=-1)


def _around(values: np.ndarray, reach: int) -> np.ndarray:
    """The sum over so many steps on either side."""
    totals = np.pad(values, [(0, 0), (reach + 1, reach)]).cumsum(axis=1, dtype=float)
    return (totals[:, 2 * reach + 1 :] - totals[:, : -2 * reach - 1]).astype(np.float32)


def _weekday_factors(cases: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """Each weekday's cases over those of the weeks around it, but for the newest week."""
    usual = exposure * _around(cases, 3) / (_around(exposure, 3) + 1e-9)
    weekdays = np.eye(7, dtype=np.float32)[np.arange(cases.shape[1]) % 7]
    earlier = slice(-_RECORD // 2, -7)
    own, expected = (part[:, earlier] @ weekdays[earlier] + 5 for part in (cases, usual))
    return own / expected @ weekdays.T


def _season(cases: np.ndarray, exposure: np.ndarray, calendar: Calendar, weeks: int) -> np.ndarray:
    """The mean near each date in the other years; 0 where there are none."""
    reach, length = int(7 * weeks / calendar.mean_days), cases.shape[1]
    near = np.stack([_around(own, reach) for own in (cases, exposure)])
    others = np.zeros_like(near)
    for years in range(1, _YEARS + 1):
        if (lag := round(years * YEAR / calendar.mean_days)) < length:
            others[..., lag:] += near[..., :-lag]
            others[..., :-lag] += near[..., lag:]
    return np.where(others[1] > 0.5, (others[0] + 0.5) / np.maximum(others[1], 0.5), 0)


@cache
def _fading(length: int, memory: float, guard: int) -> np.ndarray:
    """The weight of each date in the level at each later one."""
    age = np.arange(length) - np.arange(length)[:, None] - guard
    return np.where(age >= 0, np.exp(-np.minimum(np.abs(age) / memory, 25)), 0).astype(np.float32)


def _best_forecast(
    cases: np.ndarray, shapes: list[np.ndarray], memories: list[float], guard: int
) -> tuple[np.ndarray, np.ndarray]:
    """A shape and a level, whose product forecasts the dates after that level's. It is NaN if unknown."""
    best_shape, best_level = np.zeros((2, *cases.shape), np.float32)
    least, roots = np.full((len(cases), 1), np.inf), np.sqrt(cases)
    for shape, memory in product(shapes, memories):
        weights = _fading(cases.shape[1], memory, guard)
        known = shape @ weights
        level = (cases * (shape > 0) @ weights + 0.5) / np.where(known > 0, known, np.nan)
        # Two dates ahead, and without the newest, which are on trial.
        errors = np.abs(roots[:, 2:-2] - np.sqrt(shape[:, 2:-2] * level[:, :-4]))
        counted = np.isfinite(errors) & (shape[:, 2:-2] > 0)
        error = errors.sum(axis=1, where=counted, keepdims=True) / (counted.sum(1)[:, None] + 1e-9)
        is_known = (shape[:, -1:] > 0) | ~shapes[0][:, -1:].astype(bool)
        error = np.where(is_known & counted.any(axis=1, keepdims=True), error, 1e30)
        better, least = error < least, np.minimum(error, least)
        best_shape, best_level = np.where(better, [shape, level], [best_shape, best_level])
    return best_shape, best_level


def _trailing(values: np.ndarray, span: int) -> np.ndarray:
    """The sums of `span` dates that have an earlier date before them."""
    length = values.shape[1]
    return np.sum([values[:, 1 + n : length - span + 1 + n] for n in range(span)], axis=0)


def _tested(
    cases: np.ndarray,
    shape: np.ndarray,
    level: np.ndarray,
    noise: np.ndarray,
    span: int,
    share: float,
) -> _Test:
    """The sum of the newest `span` dates, against the forecast from the date before them.

    Its p-value is divided by its `share` of the false alarms.
    """
    from scipy.special import betainc, ndtri, stdtr

    if cases.shape[1] <= 2 * span:
        return _Test(np.full(len(cases), np.nan), *np.ones((3, len(cases))))
    cases = cases * (shape > 0)
    sums, means = _trailing(cases, span), _trailing(shape, span) * level[:, :-span]
    observed, expected = sums[:, -1].astype(float), means[:, -1].astype(float)
    excess, errors = _dispersion(sums[:, :-span], means[:, :-span], expected)
    excess = np.maximum(excess + noise**2 * expected, 1e-6)
    with np.errstate(all="ignore"):
        tail = betainc(np.maximum(observed, 1e-9), expected / excess, excess / (1 + excess))
    # Student's t allows for the error of the variance. Sums that overlap tell less of it.
    p_value = stdtr(errors / np.sqrt(span), ndtri(np.clip(tail, 1e-300, 1 - 1e-9)))
    newest = np.s_[:, -((span + 2) // 3) :]
    lasts = cases[newest].sum(axis=1) > shape[newest].sum(axis=1) * level[:, -1 - span]
    is_tested = (errors >= _FEWEST_ERRORS) & (expected > 0)
    p_value = np.where(is_tested, np.where(lasts, p_value, 1) / share, np.nan)
    return _Test(p_value, observed, expected, np.full(len(cases), span))


def _dispersion(
    sums: np.ndarray, means: np.ndarray, expected: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The variance over the mean beyond Poisson's 1, and the number of errors behind it.

    It is taken from the past forecasts of about the size `expected`, in proportion to which it grows.
    """
    known, expected = means > 0, np.where(expected > 0, expected, 1).astype(np.float32)[:, None]
    means = np.where(known, means, 1)
    weights = known / (1 + np.square(np.square(np.log(means / expected))))
    total, size = weights.sum(axis=1) + 1e-9, (weights * means).sum(axis=1) + 1e-9
    squares = np.square(sums - means) / means

    def slope(limit: np.ndarray | float) -> np.ndarray:
        return np.maximum((weights * np.minimum(squares, limit)).sum(axis=1) - total, 0) / size

    found = slope(np.inf)
    for _ in range(2):
        found = slope(_LARGEST_ERROR**2 * (1 + found[:, None] * means + 0.5 / means))
    return found * expected[:, 0], total**2 / (np.square(weights).sum(axis=1) + 1e-9)
