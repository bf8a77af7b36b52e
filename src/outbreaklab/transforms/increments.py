"""Running totals as new counts, and forecasts of new counts as running totals again."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.transforms.changes import Changes

_MADE: WeakKeyDictionary[Panel, Panel] = WeakKeyDictionary()


def is_running_total(panel: Panel) -> np.ndarray:
    return panel.series["target"].isin(panel.cumulative).to_numpy()


def increments(panel: Panel) -> Panel:
    """The panel with new counts in place of running totals, in every vintage.

    A series' first total has no increment, and what a gap hides is spread evenly over it.
    """
    if not (is_total := is_running_total(panel)).any():
        return panel

    def differenced(values: np.ndarray) -> np.ndarray:
        values = values.copy()
        values[is_total] = _new_counts(values[is_total])
        return values

    if panel not in _MADE:
        _MADE[panel] = replace(panel.map_vintages(differenced), cumulative=())
    return _MADE[panel]


def increments_as_of(panel: Panel, day: np.datetime64) -> Panel:
    """The increments of what had been published by `day`."""
    # Vintages are differenced one by one. Without them, a gap would borrow from a later total.
    if panel.releases is None:
        return increments(known).between() if (known := panel.as_of(day)).cumulative else known
    return increments(panel).as_of(day)


def _new_counts(totals: np.ndarray) -> np.ndarray:
    filled = pd.DataFrame(totals.T).interpolate(limit_area="inside").to_numpy().T
    change = np.diff(filled, prepend=np.nan)
    # A total that falls was corrected, which says nothing of that day's new count.
    carried = pd.DataFrame(np.where(change < 0, np.nan, change).T).ffill().fillna(0).to_numpy().T
    return np.where(np.isfinite(change), carried, np.nan)


def as_totals(known: Panel, paths: np.ndarray, unreported: np.ndarray) -> np.ndarray:
    """Undo `increments` on paths of shape (series, steps, paths) that follow `known`.

    `unreported` is what each series' newest total still lacks.
    """
    behind = (len(known.dates) - 1 - known.last_time())[:, None, None]
    start = (known.last_value() + unreported)[:, None, None]
    running = start + behind * paths[:, :1] + paths.cumsum(axis=1)
    return np.where(is_running_total(known)[:, None, None], running, paths)


def falls(known: Panel) -> list[Changes]:
    """The steps on which a running total fell, and the new counts that stand in for those."""
    if not known.cumulative:
        return []
    change = known.with_values(np.diff(known.values, prepend=np.nan))
    fell = is_running_total(known)[:, None] & (change.values < 0)
    return [Changes("downward correction", change, fell, _new_counts(known.values))]
