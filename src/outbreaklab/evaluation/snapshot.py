"""The data at one origin, and the way from a model's steps back to that origin's tasks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np
import pandas as pd

from outbreaklab.core import Forecast, Panel
from outbreaklab.derived.outlook import Outlook
from outbreaklab.derived.paths import Paths, enough_paths
from outbreaklab.derived.sums import coverage
from outbreaklab.evaluation.contracts import Model, View
from outbreaklab.evaluation.folds import Origin
from outbreaklab.nowcast.readings import Nowcast
from outbreaklab.transforms.increments import as_totals, is_running_total


@dataclass(frozen=True)
class Snapshot:
    """A panel as it was `known` at an origin, its nowcast, and the `view` that models get of it."""

    origin: Origin
    known: Panel
    nowcast: Nowcast
    levels: tuple[float, ...]
    reconciles: bool = False
    donors: tuple[Panel, ...] = ()

    @property
    def reported(self) -> Panel:
        """`known`, with new counts in place of running totals."""
        return self.nowcast.reported

    def seen_by(self, model: Model | None) -> Self:
        """The same origin, with only the corrections that `model` asks for."""
        return replace(self, nowcast=self.nowcast.limited_to(model.corrections)) if model else self

    @cached_property
    def view(self) -> View:
        return View(
            panel=self.nowcast.panel,
            cutoff=self.origin.cutoff,
            prediction_length=self.nowcast.steps,
            levels=self.levels,
            donors=tuple(map(self.nowcast.repaired, self.donors)),
            corrections=self.nowcast.corrections,
            reconciles=self.reconciles,
        )

    @cached_property
    def completed(self) -> Panel:
        """`known`, with the nowcast's medians for its newest values."""
        if self.nowcast.late is None:
            return self.known
        return self.known.with_values(self.observed((0.5,), len(self.known.dates))[..., 0])

    @cached_property
    def new_counts(self) -> Panel:
        """`reported`, with the nowcast's medians for its newest values."""
        late = self.nowcast.late
        return self.reported.with_values(late.values()) if late else self.reported

    def observed(self, levels: tuple[float, ...], count: int) -> np.ndarray:
        """Quantiles of the last `count` dates of `known` once complete: (series, dates, levels)."""
        known, made = self.known, self.nowcast.late
        quantiles = np.repeat(known.values[:, -count:, None], len(levels), axis=2)
        if made is not None:
            ages = min(count, len(made.dates))
            to_come = made.quantiles(levels) - made.panel.values[:, -len(made.dates) :, None]
            to_come = self.by_known_series(np.nan_to_num(to_come))
            running = is_running_total(known)[:, None, None]
            quantiles[:, -ages:] += np.where(running, to_come.cumsum(axis=1), to_come)[:, -ages:]
        return quantiles

    def nowcast_forecast(self, levels: tuple[float, ...]) -> Forecast | None:
        """The nowcast as tasks, whose horizon is 0 for the newest date."""
        if self.nowcast.late is None:
            return None
        dates = self.nowcast.late.dates
        quantiles = self.observed(levels, len(dates)).reshape(-1, len(levels))
        tasks = self.tasks(np.arange(1 - len(dates), 1), dates)
        return Forecast(tasks, quantiles, levels).take(np.isfinite(quantiles[:, 0]))

    def outlook(self, forecast: Forecast, count: int | None = None, seed: int = 0) -> Outlook:
        """`forecast`, which is this origin's and whole, as paths of the dates not yet observed."""
        late, effects, values = self.nowcast.late, self.nowcast.effects, self.reported.values
        dates = self.origin.target_dates[self.origin.target_dates > self.known.dates[-1]]
        paths = cast(TaskPaths, forecast.draws[0]).paths
        drawn = paths.draw(count or enough_paths(len(forecast)), seed)
        exposure, noise = np.ones_like(values), np.zeros_like(values)
        if late:
            unsettled = np.s_[:, -len(late.dates) :]
            exposure[unsettled], noise[unsettled] = late.exposure, late.noise
        for total, parts, leads in paths.sums:
            # A part that joins is no growth of its total.
            exposure[total] *= 1 if leads else coverage(values[parts])
        running = np.where(is_running_total(self.known), self.completed.last_value(), np.nan)
        return Outlook(
            reported=self.reported,
            completed=self.new_counts,
            exposure=exposure * effects.past if effects else exposure,
            noise=noise,
            doubted=self.nowcast.doubted(),
            recent=late.paths(drawn.start, seed) if late else drawn.ahead[:, :0],
            dates=dates,
            paths=drawn.ahead[:, self.reported.time_of(dates) - len(self.reported.dates)],
            running=running[self.known.rows_of(self.reported.series)],
        )

    def by_known_series(self, own: np.ndarray) -> np.ndarray:
        """Rows for the view's series as rows for those of `known`, which may have more."""
        if len(own) == len(self.known):
            return own
        # A running total with a single value has no increments, so it stays where it is.
        whole = np.zeros((len(self.known), *own.shape[1:]), own.dtype)
        whole[self.known.rows_of(self.reported.series)] = own
        return whole

    def as_known(self, paths: np.ndarray) -> np.ndarray:
        """Paths of the view's steps in the terms of `known`: as running totals where it has those."""
        if not self.known.cumulative:
            return paths
        unreported = self.completed.last_value() - self.known.last_value()
        return as_totals(self.known, self.by_known_series(paths), unreported)

    def at_tasks(self, steps: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
        """From shape (series, steps, any) to (tasks, any). `levels` are those of the last axis."""
        known, dates = self.known, self.origin.target_dates
        chosen = steps[:, np.maximum(self.reported.time_of(dates) - len(self.reported.dates), 0)]
        # A hub may require a horizon that is already observed; the nowcast is its forecast.
        ages = len(known.dates) - known.time_of(dates)
        for column in np.flatnonzero((ages > 0) & (ages <= len(known.dates))):
            observed = self.observed(levels, ages[column])[:, 0]
            chosen[:, column] = np.where(np.isfinite(observed), observed, chosen[:, column])
        return known.bounded(chosen).reshape(-1, steps.shape[2])

    def tasks(self, horizons: np.ndarray, dates: np.ndarray) -> pd.DataFrame:
        series = self.known.series.take(np.arange(len(self.known)).repeat(len(dates)))
        return pd.DataFrame(
            {
                "reference_date": np.full(len(series), self.origin.reference_date),
                "target": series["target"].array,
                "horizon": np.tile(horizons, len(self.known)),
                "target_end_date": np.tile(dates, len(self.known)),
                "location": series["location"].array,
            }
        )


@dataclass(frozen=True)
class TaskPaths:
    """Draws a forecast's samples from the paths of its steps."""

    snapshot: Snapshot
    paths: Paths

    def __call__(self, count: int, seed: int) -> np.ndarray:
        steps = self.snapshot.as_known(self.paths.draw(count, seed).ahead)
        return self.snapshot.at_tasks(steps, (0.5,))
