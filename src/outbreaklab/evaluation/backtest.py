"""A panel replayed from rolling origins."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.core.forecast import HUB_LEVELS, Forecast
from outbreaklab.errors import UserError, listed
from outbreaklab.evaluation.contracts import Forecaster, Model, View
from outbreaklab.evaluation.folds import CrossValidation, Origin, rolling_origins
from outbreaklab.evaluation.loop import Problem
from outbreaklab.evaluation.pipeline import Pipeline
from outbreaklab.evaluation.snapshot import Snapshot
from outbreaklab.evaluation.truth import Scope, Truth, incomplete

_CACHED_CELLS = 20_000_000
# A model fitted on a sliver of history is refitted early, once the data has grown by half.
_GROWTH_FOR_REFIT = 1.5


def pipeline_for(
    panel: Panel,
    fallback: Forecaster,
    window: int | None,
    quantiles: tuple[float, ...] | None,
    donors: Sequence[Panel],
    nowcast: bool | None,
) -> Pipeline:
    levels = quantiles or (panel.rounds.levels if panel.rounds else HUB_LEVELS)
    return Pipeline(
        fallback=fallback,
        levels=levels,
        window=window,
        donors=tuple(donors),
        nowcasts=nowcast,
        reconciles=panel.rounds is None,
    )


class Backtest(Problem):
    """Forecasts from many past origins, each made with what was published by then.

    Args:
        fallback: Forecasts the series that a model cannot.
        cv: Which origins to use; by default the last 20, or every round of a hub.
        scope: Which tasks are scored.
        donors: Other panels that models may learn from.
        nowcast: Whether reports are corrected; None for only the repairs of daily counts.

    Example:
        >>> from outbreaklab.data.sources.simulated import Simulated
        >>> from outbreaklab.models.baseline import Baseline
        >>> len(Backtest(Simulated().load(), Baseline(), horizon=2).folds)
        20
    """

    headline = "wis"
    folds: list[Origin]

    def __init__(
        self,
        panel: Panel,
        fallback: Forecaster,
        *,
        cv: CrossValidation | None = None,
        scope: Scope | None = None,
        horizon: int | None = None,
        quantiles: tuple[float, ...] | None = None,
        donors: Sequence[Panel] = (),
        nowcast: bool | None = True,
    ) -> None:
        self.panel, self.cv, scope = panel, cv or CrossValidation(), scope or Scope()
        self.keeps_paths = scope.derived
        self.pipeline = pipeline_for(panel, fallback, self.cv.window, quantiles, donors, nowcast)
        pending = incomplete(panel)
        unsettled = int((2 * pending.sum(axis=0) > np.isfinite(panel.values).sum(axis=0)).sum())
        self.folds, self.notes = rolling_origins(panel, self.cv, horizon, unsettled)
        horizons = self.folds[0].horizons
        if scope.horizons and not set(scope.horizons) & set(horizons):
            raise UserError(f"score.horizons names none of those forecast: {listed(horizons)}.")
        self.truth = Truth(panel, scope, horizons)
        left_out = self.truth.leave_out(pending)
        if pending[:, : panel.time_of(self.folds[-1].target_dates[-1]) + 1].any():
            self.notes += left_out
        window = "sliding" if self.cv.window else "expanding"
        self.protocol = f"{'hub rounds' if panel.rounds else 'rolling origins'}, {window} window"
        if panel.releases is None or not panel.revised:
            self.notes.append("The data has no as_of column, so revisions were not replayed.")
        dates = np.array([origin.reference_date for origin in self.folds])
        spacing = (
            np.median(panel.calendar.steps_between(dates[:-1], dates[1:])) if len(dates) > 1 else 1
        )
        self.overlap = int(np.ceil(len(horizons) / max(spacing, 1)))
        targets = ("target",) if panel.series["target"].nunique() > 1 else ()
        self.groupings = ("horizon", "location", "season", "phase", *targets)
        # Copies with other donors or folds share the work of cutting the panel.
        self._shared: dict[np.datetime64, Snapshot] = {}
        self._snapshots: dict[np.datetime64, Snapshot] = {}

    def snapshot(self, fold: int) -> Snapshot:
        origin = self.folds[fold]
        if (date := origin.reference_date) not in self._snapshots:
            if len(self._shared) * self.panel.cube.size > _CACHED_CELLS:
                self._shared.clear()
                self._snapshots.clear()
            if date not in self._shared:
                self._shared[date] = replace(self.pipeline, donors=()).snapshot(self.panel, origin)
            self._snapshots[date] = self.pipeline.with_donors(self._shared[date])
        return self._snapshots[date]

    def view(self, fold: int, model: Model | None = None) -> View:
        return self.snapshot(fold).seen_by(model).view

    def with_donors(self, donors: Sequence[Panel]) -> Self:
        other = copy.copy(self)
        other.pipeline, other._snapshots = replace(self.pipeline, donors=tuple(donors)), {}
        return other

    def from_origins(self, origins: list[Origin]) -> Self:
        other = copy.copy(self)
        other.folds, other._shared, other._snapshots = origins, {}, {}
        return other

    def fold_labels(self) -> dict[str, list[Any]]:
        return {
            "reference_date": [origin.reference_date for origin in self.folds],
            "cutoff": [origin.cutoff for origin in self.folds],
        }

    def labelled(self, scored: pd.DataFrame) -> pd.DataFrame:
        return scored.assign(phase=self.truth.phases(scored))

    def schedule(self, model: Forecaster) -> list[int | None]:
        schedule: list[int | None] = []
        fit, size, steps = None, 0, 0
        for fold in range(len(self.folds)):
            view = self.view(fold, model)
            length = len(view.panel.dates)
            stale = (
                fit is None or fold - fit >= self.cv.refit_every or view.prediction_length > steps
            )
            if (stale or length >= _GROWTH_FOR_REFIT * size) and model.can_forecast(view).any():
                fit, size, steps = fold, length, view.prediction_length
            schedule.append(fit)
        if fit is None:
            raise UserError(
                f"{self.panel.name} is too short for {type(model).__name__} at every origin. "
                "Add data, or choose another model."
            )
        return schedule

    def predict(self, model: Forecaster | None, fold: int) -> Forecast:
        forecast = self.pipeline.forecast(model, self.snapshot(fold))
        return forecast if self.keeps_paths else replace(forecast, draws=())

    def score(
        self, predictions: Sequence[Forecast], labels: pd.DataFrame
    ) -> tuple[Forecast, pd.DataFrame]:
        joined = Forecast.concat(predictions)
        labels = labels.take(np.repeat(labels.index, [len(part) for part in predictions]))
        tasks = pd.concat([joined.tasks, labels.reset_index(drop=True)], axis=1)
        joined = replace(joined, tasks=tasks)
        scored = self.truth.score(joined)
        if not len(scored):
            raise self.truth.nothing_scored()
        return joined, scored
