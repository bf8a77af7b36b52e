"""Matching the members' earlier forecasts with what has been observed since."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from outbreaklab.core import WEEKLY, Calendar, Panel
from outbreaklab.core.storage import Storable
from outbreaklab.transforms.quantiles import KNOTS
from outbreaklab.transforms.scaling import Roots

_HALF_LIFE_ORIGINS = 10


def origin_calendar(panel: Panel) -> Calendar:
    """The record has an origin for each week or, where series are monthly, for each month."""
    return WEEKLY if panel.calendar.has_weekdays else panel.calendar


@dataclass(frozen=True)
class Hindcast(Storable):
    """The members' forecasts from an earlier origin, shape (members, series, steps, knots)."""

    series: pd.DataFrame
    dates: np.ndarray
    quantiles: np.ndarray


@dataclass(frozen=True)
class Record:
    """Earlier forecasts whose outcomes are now known, on the root scale.

    Attributes:
        quantiles: Shape (members, tasks, knots), NaN where a member made none.
        weight: Each task's weight. Those of one recent origin add up to about one.
    """

    quantiles: np.ndarray
    observed: np.ndarray
    weight: np.ndarray


def record_of(
    panel: Panel, hindcasts: Sequence[Hindcast], members: int, fewest_cases: int
) -> Record:
    """The hindcasts whose outcomes `panel` holds.

    An interval around a handful of cases is a few whole numbers wide. Measured in its width, an
    error says nothing of other series, so forecasts of under `fewest_cases` are left out.
    """
    roots, half_life = Roots.of(panel.values), _HALF_LIFE_ORIGINS * origin_calendar(panel).days
    parts = [(np.empty((members, 0, len(KNOTS))), np.empty(0), np.empty(0))]
    # In a series that has had a zero, the smallest value above zero stands for one case.
    least = np.where((panel.values == 0).any(axis=1), fewest_cases * 2 * roots.offset, 0)
    row_of = {key: row for row, key in enumerate(_names(panel.series))}
    for past in hindcasts:
        rows = np.array([row_of.get(key, -1) for key in _names(past.series)])
        times = panel.time_of(past.dates)
        due, kept = (times >= 0) & (times < len(panel.dates)), rows >= 0
        own = roots.take(rows[kept])
        observed = own.of_values(panel.values[np.ix_(rows[kept], times[due])])
        quantiles = np.stack([own.of_values(member[kept][:, due]) for member in past.quantiles])
        # Dividing by the level puts large and small series on one footing.
        level = np.fmax(observed, np.fmax.reduce(quantiles[..., len(KNOTS) // 2]))
        age = (panel.dates[-1] - past.dates[due]).astype(int)
        # A lone series gives a far noisier record than many do, and has half the weight.
        weight = 0.5 ** (age / half_life) / len(times) / (kept.sum() + 1)
        expected = own.to_values(np.fmax.reduce(quantiles[..., len(KNOTS) // 2]))
        known = np.isfinite(observed) & ~(expected < least[rows[kept], None])
        scaled = (quantiles / level[..., None])[:, known]
        parts.append((scaled, (observed / level)[known], (weight * known)[known]))
    made, outcomes, weights = zip(*parts, strict=True)
    return Record(np.concatenate(made, axis=1), np.concatenate(outcomes), np.concatenate(weights))


def _names(series: pd.DataFrame) -> Iterator[tuple[str, str]]:
    return zip(series["location"].tolist(), series["target"].tolist(), strict=True)
