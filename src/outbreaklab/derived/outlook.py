"""What a forecast says of each series as a whole: its growth, its total, and its highest point."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.derived.growth import Growth
from outbreaklab.derived.paths import quantiles_of
from outbreaklab.derived.peaks import INTERVALS, Peaks
from outbreaklab.transforms.scaling import fill_forward

_RECENT = 8


@dataclass(frozen=True, kw_only=True)
class Outlook:
    """Series up to an origin, and joint paths from there. Running totals are new counts here.

    Args:
        reported: The values as they stand.
        completed: The same with the nowcast's medians.
        spread: The scale of the nowcast's errors, in the shape of the values.
        dates: Those of the paths.
        paths: Shape (series, dates, paths).
        running: For a running total, its newest value; NaN for other series.
    """

    reported: Panel
    completed: Panel
    spread: np.ndarray
    dates: np.ndarray
    paths: np.ndarray
    running: np.ndarray

    def select(self, keep: np.ndarray) -> Self:
        return replace(
            self,
            reported=self.reported.select(keep),
            completed=self.completed.select(keep),
            spread=self.spread[keep],
            paths=self.paths[keep],
            running=self.running[keep],
        )

    def are_counts(self) -> np.ndarray:
        """What a running total's gap hides is spread over it in fractions, and is still a count."""
        return self.reported.are_counts() | (self.running % 1 == 0)

    def total_first(self) -> tuple[np.ndarray, bool]:
        """The series from the highest level down, and whether the first is the sum of the others."""
        levels = np.nansum(self.completed.values[:, -_RECENT:], axis=1)
        order = np.argsort(-levels, kind="stable")
        declared = self.completed.series["location"].iloc[order[0]] in (self.completed.sums or ())
        evident = len(order) > 2 and np.isclose(2 * levels.max(), levels.sum(), rtol=0.02)
        return order, bool(declared or evident or len(order) == 1)

    def summed(self, name: str) -> Self:
        """All series as one. A series' last value stands in for its gaps."""

        def added(panel: Panel) -> Panel:
            started = np.logical_or.accumulate(np.isfinite(panel.values), axis=1)
            total = (fill_forward(panel.values) * started).sum(axis=0)
            first = panel.select(np.arange(len(panel)) == 0).with_values(total[None])
            return replace(
                first,
                series=first.series.assign(
                    location=name, population=panel.series["population"].sum(skipna=False)
                ),
            )

        return replace(
            self,
            reported=added(self.reported),
            completed=added(self.completed),
            spread=self.spread.sum(axis=0, keepdims=True),
            paths=self.paths.sum(axis=0, keepdims=True),
            running=self.running.sum(keepdims=True),
        )

    def totals(self, levels: tuple[float, ...]) -> np.ndarray:
        """Quantiles of the sum over all dates, shape (series, levels)."""
        totals = quantiles_of(self.paths.sum(axis=1), levels)
        return np.where(self.are_counts()[:, None], totals.round(), totals)

    def highest(self) -> np.ndarray:
        """Each path's highest value, shape (series, paths). A running total's is its last."""
        ends = self.running[:, None] + self.paths.sum(axis=1)
        return np.where(np.isnan(ends), self.paths.max(axis=1), ends)

    def peaks(self, start: np.datetime64, end: np.datetime64) -> Peaks:
        """Over what was observed since `start`, and the paths until `end`."""
        panel, count = self.completed, self.paths.shape[2]
        seen, ahead = ((own >= start) & (own <= end) for own in (panel.dates, self.dates))
        noise = np.random.default_rng(0).standard_t(4, (seen.sum(), count))
        past = np.maximum(panel.values[:, seen, None] + self.spread[:, seen, None] * noise, 0)
        past = np.where(panel.are_counts()[:, None, None], past.round(), past)
        dates = np.concatenate([panel.dates[seen], self.dates[ahead]])
        return Peaks.of(dates, np.concatenate([past, self.paths[:, ahead]], axis=1))

    def table(
        self, limits: dict[str, np.ndarray], generation_time: tuple[float, float] | None
    ) -> pd.DataFrame:
        """A row for each series, as in `outlook.csv`."""
        totals, highest = self.totals(tuple(INTERVALS.values())), self.highest()
        columns = {f"total_{name}": own for name, own in zip(INTERVALS, totals.T, strict=True)}
        for name, limit in limits.items():
            chance = (highest > limit[:, None]).mean(axis=1).round(3)
            columns[f"p_any_above_{name}"] = np.where(np.isnan(limit), np.nan, chance)
        keys = self.completed.series[["location", "target"]]
        growth = Growth.of(self.completed, self.spread).table(generation_time)
        return pd.concat([keys, growth, pd.DataFrame(columns)], axis=1)
