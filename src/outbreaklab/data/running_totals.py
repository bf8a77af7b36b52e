"""Running totals as each period's new counts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from outbreaklab.core.panel import Panel


def as_running_totals(panel: Panel) -> Panel:
    return replace(panel, cumulative=tuple(panel.series["target"].unique()))


def carried_forward(panel: Panel) -> Panel:
    """Totals that stay as they were on each date without a value."""

    def carried(totals: np.ndarray) -> np.ndarray:
        reached = np.logical_or.accumulate(np.isfinite(totals).any(axis=0)[::-1])[::-1]
        return np.where(reached, pd.DataFrame(totals.T).ffill().to_numpy().T, np.nan)

    return panel.map_vintages(carried)


def differenced(panel: Panel) -> Panel:
    """New counts. What a total gained over a gap is spread evenly, so that no case is lost."""
    new = replace(panel.map_vintages(_new_counts), cumulative=())
    spread = np.isfinite(new.values) & np.isnan(panel.values)
    if not spread.any():
        return new
    if panel.releases is None:
        # A backtest's origin within a gap must not see a share of the total that ends the gap.
        new = new.held_back(new.dates[next_report(panel.values)])
    return new.noting(
        f"Running totals are missing for {panel.calendar.duration(int(spread.sum()))}. "
        "What a total gained over a gap is spread evenly over it."
    )


def _new_counts(totals: np.ndarray) -> np.ndarray:
    if not np.isnan(totals).any():
        return np.diff(totals, prepend=np.nan)
    table = pd.DataFrame(totals.T)
    filled, before = table.interpolate(limit_area="inside").to_numpy().T, table.ffill().to_numpy().T
    whole_so_far = np.logical_and.accumulate(np.nan_to_num(totals) % 1 == 0, axis=1)
    whole = np.take_along_axis(whole_so_far, next_report(totals), axis=1)
    change = np.diff(np.where(whole, filled.round(), filled), prepend=np.nan)
    # A fall is one correction, on the day of its report.
    falls = np.roll(before, 1, axis=1) > table.bfill().to_numpy().T
    falls[:, 0] = False
    return np.where(falls, totals - np.roll(before, 1, axis=1), change)


def next_report(totals: np.ndarray) -> np.ndarray:
    """For each date, the index of the first with a value from then on; else that of the last date."""
    steps = np.arange(totals.shape[1])
    reported = np.where(np.isfinite(totals), steps, steps[-1])
    return np.minimum.accumulate(reported[:, ::-1], axis=1)[:, ::-1]
