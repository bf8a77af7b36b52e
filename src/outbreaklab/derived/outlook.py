"""What a forecast says of each series as a whole: its growth, its total, and its highest point."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.core.facts import PERCENT
from outbreaklab.derived.growth import Growth
from outbreaklab.derived.paths import quantiles_of
from outbreaklab.derived.peaks import INTERVALS, Peaks
from outbreaklab.derived.sums import coverage
from outbreaklab.nowcast.readings import BELIEVED
from outbreaklab.transforms.scaling import fill_forward

_RECENT, _TOLERANCE = 8, 0.02
# Few enough values to stay in the processor's cache.
_CELLS_AT_ONCE = 500_000


@dataclass(frozen=True, kw_only=True)
class Outlook:
    """Series up to an origin, and joint paths from there. Running totals are new counts here.

    Args:
        reported: The values as they stand.
        completed: The same with the nowcast's medians.
        exposure: The share of its underlying mean that each value is expected to show, after late
            reports and covariates. `noise` is that share's relative error.
        doubted: A mask of the values that may be an error or incomplete, and may be true.
        recent: Shape (series, dates, paths): the last dates once complete, as far as they are not.
        dates: Those of the paths.
        paths: Shape (series, dates, paths). Each goes on from the same path of `recent`.
        running: For a running total, its newest value; NaN for other series.
    """

    reported: Panel
    completed: Panel
    exposure: np.ndarray
    noise: np.ndarray
    doubted: np.ndarray
    recent: np.ndarray
    dates: np.ndarray
    paths: np.ndarray
    running: np.ndarray

    def select(self, keep: np.ndarray) -> Self:
        return replace(
            self,
            reported=self.reported.select(keep),
            completed=self.completed.select(keep),
            exposure=self.exposure[keep],
            noise=self.noise[keep],
            doubted=self.doubted[keep],
            recent=self.recent[keep],
            paths=self.paths[keep],
            running=self.running[keep],
        )

    def are_counts(self) -> np.ndarray:
        """What a running total's gap hides is spread over it in fractions, and is still a count."""
        return (self.reported.are_counts() | (self.running % 1 == 0)) & (not self.in_percent)

    @property
    def in_percent(self) -> bool:
        return self.reported.ceiling == PERCENT

    def are_sums(self) -> np.ndarray:
        return self.reported.series["location"].isin(self.reported.sums or ()).to_numpy()

    def total_first(self) -> tuple[np.ndarray, bool]:
        """The series from the highest level down, and whether the first is the sum of the others.

        A total that was not declared is known by matching that sum on every recent date.
        """
        recent = np.nan_to_num(self.reported.values[:, -_RECENT:])
        is_sum, places = self.are_sums(), self.reported.series["location"]
        order = np.lexsort((~is_sum, -recent.sum(axis=1)))
        first, parts = recent[order[0]], recent[order[1:]][~is_sum[order[1:]]]
        matches = first.any() and np.allclose(first, parts.sum(axis=0), rtol=_TOLERANCE)
        declared = set((self.reported.sums or {}).get(places.iloc[order[0]], ())) >= set(
            places[~is_sum]
        )
        return order, bool(len(order) == 1 or declared or (matches and len(parts) > 1))

    def summed(self, name: str) -> Self:
        """All series as one. A series' last value stands in for its gaps."""

        started = np.logical_or.accumulate(np.isfinite(self.reported.values), axis=1)
        begun = np.where(started, fill_forward(self.reported.values), np.nan)

        def added(panel: Panel) -> Panel:
            total = (fill_forward(panel.values) * started).sum(axis=0)
            first = panel.select(np.arange(len(panel)) == 0).with_values(total[None])
            return replace(
                first,
                series=first.series.assign(
                    location=name, population=panel.series["population"].sum(skipna=False)
                ),
            )

        sizes = np.nansum(self.completed.values[:, -_RECENT:], axis=1) + 1e-9
        unsettled = self.completed.values[:, len(self.completed.dates) - self.recent.shape[1] :]
        completed = added(self.completed)
        changes = np.nansum(self.recent - unsettled[..., None], axis=0, keepdims=True)
        return replace(
            self,
            reported=added(self.reported),
            completed=completed,
            exposure=np.average(self.exposure, 0, sizes, keepdims=True) * coverage(begun),
            noise=np.average(self.noise, 0, sizes, keepdims=True),
            doubted=self.doubted.max(axis=0, keepdims=True),
            recent=completed.values[:, len(completed.dates) - changes.shape[1] :, None] + changes,
            paths=self.paths.sum(axis=0, keepdims=True),
            running=self.running.sum(keepdims=True),
        )

    def growth(self, *, every_date: bool = False) -> Growth:
        believed = Growth.of(self.reported, self.exposure, self.noise, every_date=every_date)
        if not self.doubted.any():
            return believed
        exposure = self.exposure * ~self.doubted
        without = Growth.of(self.reported, exposure, self.noise, every_date=every_date)
        return without.mixed(believed, BELIEVED)

    def cells_of(self, tasks: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each task's series and date in `paths`; -1 where it has none."""
        return self.reported.rows_of(tasks), pd.Index(self.dates).get_indexer(
            tasks["target_end_date"]
        )

    def steps_ahead(self) -> np.ndarray:
        """From the newest date to each of `dates`."""
        return self.completed.time_of(self.dates) - len(self.completed.dates) + 1

    def courses(self, past: int) -> Iterator[tuple[slice, np.ndarray]]:
        """For a few series at a time, paths through the `past` newest dates and every step ahead.

        The nearest value stands in for a gap, and for the dates before the first.
        """
        steps, count = self.steps_ahead(), self.paths.shape[2]
        times = np.arange(len(self.completed.dates) - past, len(self.completed.dates)).clip(min=0)
        settled = np.nan_to_num(fill_forward(self.completed.values))[:, times, None]
        unsettled, ahead = (
            min(past, self.recent.shape[1]),
            steps.searchsorted(np.arange(steps[-1]) + 1),
        )
        at_once = max(1, _CELLS_AT_ONCE // ((past + len(ahead)) * count))
        for first in range(0, len(settled), at_once):
            rows = slice(first, first + at_once)
            course = np.empty((len(settled[rows]), past + len(ahead), count), np.float32)
            course[:, :past], course[:, past:] = settled[rows], self.paths[rows][:, ahead]
            recent = self.recent[rows, self.recent.shape[1] - unsettled :]
            np.copyto(course[:, past - unsettled : past], recent, "same_kind", np.isfinite(recent))
            yield rows, course

    def totals(self, levels: tuple[float, ...]) -> np.ndarray:
        """Quantiles of the sum over all dates, shape (series, levels)."""
        totals = quantiles_of(self.paths.sum(axis=1), levels)
        people, so_far = self.completed.people(), np.nancumsum(self.completed.values, axis=1)
        stretches = so_far - np.pad(so_far, [(0, 0), (len(self.dates), 0)])[:, : so_far.shape[1]]
        # Where as many dates have added up to more before, the same people are counted again.
        most = np.where(stretches.max(axis=1) <= people, people, np.inf)[:, None]
        return np.where(self.are_counts()[:, None], np.minimum(totals, most).round(), totals)

    def as_reported(self) -> np.ndarray:
        """`paths`, with running totals for the series that are reported as those."""
        if np.isnan(self.running).all():
            return self.paths
        behind = len(self.reported.dates) - 1 - self.reported.last_time()
        start = (self.running[:, None] + behind[:, None] * self.paths[:, 0])[:, None]
        return np.where(np.isnan(start), self.paths, start + self.paths.cumsum(axis=1))

    def highest(self) -> np.ndarray:
        """Each path's highest value, shape (series, paths). A running total's is its last."""
        return self.as_reported().max(axis=1)

    def past(self, times: np.ndarray) -> np.ndarray:
        """The paths through the panel's dates of those indices, shape (series, times, paths)."""
        first = len(self.completed.dates) - self.recent.shape[1]
        past = self.completed.values[:, times, None].repeat(self.paths.shape[2], axis=2)
        past[:, times >= first] = self.recent[:, times[times >= first] - first]
        return past

    def rises(self) -> np.ndarray:
        """Shape (series, dates): the chance of lying above what the newest value turns out to be."""
        times, column = np.unique(self.completed.last_time(), return_inverse=True)
        newest = self.past(times)[np.arange(len(column)), column]
        return (self.paths > newest[:, None]).mean(axis=2)

    def peaks(self, start: np.datetime64, end: np.datetime64) -> Peaks:
        """Over what was observed since `start`, and the paths until `end`."""
        panel = self.completed
        seen, ahead = ((own >= start) & (own <= end) for own in (panel.dates, self.dates))
        past = self.past(np.flatnonzero(seen))
        dates = np.concatenate([panel.dates[seen], self.dates[ahead]])
        return Peaks.of(dates, np.concatenate([past, self.paths[:, ahead]], axis=1))

    def table(
        self, limits: dict[str, np.ndarray], generation_time: tuple[float, float] | None
    ) -> pd.DataFrame:
        """A row for each series, as in `outlook.csv`."""
        totals, highest = self.totals(tuple(INTERVALS.values())), self.highest()
        totals = np.full_like(totals, np.nan) if self.in_percent else totals
        columns = {f"total_{name}": own for name, own in zip(INTERVALS, totals.T, strict=True)}
        for name, limit in limits.items():
            chance = (highest > limit[:, None]).mean(axis=1).round(3)
            columns[f"p_any_above_{name}"] = np.where(np.isnan(limit), np.nan, chance)
        keys = self.completed.series[["location", "target"]]
        growth = self.growth().table(generation_time)
        return pd.concat([keys, growth, pd.DataFrame(columns)], axis=1)
