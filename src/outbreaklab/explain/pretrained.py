"""Shapley values of the pretrained networks' median, over kinds of information that can be withheld.

The networks were trained with and without each kind, so no input is made up to stand for its absence.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import permutations

import numpy as np
import pandas as pd

from outbreaklab.evaluation import View
from outbreaklab.explain.groups import PEERS, RECENT, SEASON, YEARS
from outbreaklab.models.foundation.forecaster import Foundation, outputs_at_end, series_of
from outbreaklab.models.foundation.series import FEWEST_VALUES, SeriesSet
from outbreaklab.transforms.quantiles import KNOTS

_RECENT_DAYS = 300
_MOST_EXACT, _SAMPLED_ORDERS = 6, 8


def shapley_values(model: Foundation, view: View, step: int) -> pd.DataFrame:
    """For each series, parts that add up to the change in its log median at `step` (from 0).

    `RECENT` is the forecast from nothing else. A series that the model cannot forecast has NaN.
    """
    kinds = [YEARS, PEERS, SEASON, *view.panel.signals]
    values = pd.DataFrame(np.nan, range(len(view.panel)), [RECENT, *kinds])
    for rows in model.peer_groups(view):
        values.iloc[rows] = _of_one_target(model, view, rows, step, kinds)
    return values


def _of_one_target(
    model: Foundation, view: View, rows: np.ndarray, step: int, kinds: list[str]
) -> np.ndarray:
    series, steps = series_of(view, rows), np.array([step + 1])

    @cache
    def log_median(shown: frozenset[str]) -> tuple[np.ndarray, np.ndarray]:
        """That for no change, and the forecast's."""
        inputs, outputs = outputs_at_end(
            model.weights_, _showing(series, shown, kinds[3:]), view, steps
        )
        anchor = inputs.anchor[:, 0]
        return anchor, anchor + inputs.spread[:, 0] * outputs[:, 0, KNOTS.index(0.5)]

    def change(shown: frozenset[str]) -> np.ndarray:
        return log_median(shown)[1] - log_median(frozenset(kinds))[0]

    orders = list(_orders(kinds))
    gains = {kind: np.zeros(len(rows)) for kind in kinds}
    for order in orders:
        for place, kind in enumerate(order):
            gains[kind] += change(frozenset(order[: place + 1])) - change(frozenset(order[:place]))
    return np.column_stack([change(frozenset()), *(own / len(orders) for own in gains.values())])


def _orders(kinds: list[str]) -> Iterable[Sequence[str]]:
    if len(kinds) <= _MOST_EXACT:
        return permutations(kinds)
    rng = np.random.default_rng(0)
    return [rng.permutation(kinds).tolist() for _ in range(_SAMPLED_ORDERS)]


def _showing(series: SeriesSet, shown: frozenset[str], signals: list[str]) -> SeriesSet:
    series = replace(series, signals=series.signals[:, [name in shown for name in signals]])
    if PEERS not in shown:
        series = replace(series, panel=np.arange(len(series.values)))
    if SEASON not in shown:
        series = replace(series, first_day=series.first_day * np.nan)
    if YEARS not in shown:
        later = np.isfinite(series.values)[:, ::-1].cumsum(axis=1)[:, ::-1]
        old = np.arange(later.shape[1])[::-1] * series.calendar.mean_days > _RECENT_DAYS
        series = replace(
            series, values=np.where(old & (later > FEWEST_VALUES), np.nan, series.values)
        )
    return series
