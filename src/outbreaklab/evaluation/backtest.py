"""A panel replayed from rolling origins."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from outbreaklab.data import Panel
from outbreaklab.errors import UserError, listed
from outbreaklab.evaluation.contracts import Forecaster, View
from outbreaklab.evaluation.folds import CrossValidation, Origin, rolling_origins
from outbreaklab.evaluation.forecasting import forecast_at, known_at, view_of
from outbreaklab.evaluation.loop import Problem
from outbreaklab.evaluation.truth import Scope, Truth
from outbreaklab.scoring.forecasts import HUB_LEVELS, Forecasts

_CACHED_CELLS = 20_000_000
# A model fitted on a sliver of history is refitted early, once the data has grown by half.
_GROWTH_FOR_REFIT = 1.5


def levels_for(panel: Panel, quantiles: tuple[float, ...] | None) -> tuple[float, ...]:
    return quantiles or (panel.rounds.levels if panel.rounds else HUB_LEVELS)


class Backtest(Problem):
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
    ) -> None:
        self.panel, self.fallback, self.donors = panel, fallback, donors
        self.cv, scope = cv or CrossValidation(), scope or Scope()
        self.levels = levels_for(panel, quantiles)
        self.folds, self.notes = rolling_origins(panel, self.cv, horizon)
        horizons = self.folds[0].horizons
        if scope.horizons and not set(scope.horizons) & set(horizons):
            raise UserError(f"score.horizons names none of those forecast: {listed(horizons)}.")
        self.truth = Truth(panel, scope, horizons)
        window = "sliding" if self.cv.window else "expanding"
        self.protocol = f"{'hub rounds' if panel.rounds else 'rolling origins'}, {window} window"
        if panel.releases is None:
            self.notes.append("The data has no as_of column, so revisions were not replayed.")
        dates = np.array([origin.reference_date for origin in self.folds])
        spacing = np.median(np.diff(dates).astype(int)) if len(dates) > 1 else 1
        self.overlap = int(np.ceil(len(horizons) * panel.step / spacing))
        targets = ("target",) if panel.series["target"].nunique() > 1 else ()
        self.groupings = ("horizon", "location", "season", *targets)
        self._seen: dict[int, tuple[Panel, View]] = {}

    def known(self, fold: int) -> tuple[Panel, View]:
        """The panel as it stood at a fold's cutoff, and the view that models get of it."""
        if fold not in self._seen:
            if len(self._seen) * self.panel.cube.size > _CACHED_CELLS:
                self._seen.clear()
            origin = self.folds[fold]
            known = known_at(self.panel, origin, self.cv.window)
            self._seen[fold] = known, view_of(known, origin, self.levels, self.donors)
        return self._seen[fold]

    def view(self, fold: int) -> View:
        return self.known(fold)[1]

    def schedule(self, model: Forecaster) -> list[int | None]:
        schedule: list[int | None] = []
        fit, size, steps = None, 0, 0
        for fold in range(len(self.folds)):
            view = self.view(fold)
            length = len(view.panel.dates)
            stale = fit is None or fold - fit >= self.cv.refit_every or view.steps > steps
            if (stale or length >= _GROWTH_FOR_REFIT * size) and model.can_forecast(view).any():
                fit, size, steps = fold, length, view.steps
            schedule.append(fit)
        if fit is None:
            raise UserError(
                f"{self.panel.name} is too short for {type(model).__name__} at every origin. "
                "Add data, or choose another model."
            )
        return schedule

    def predict(self, model: Forecaster | None, fold: int) -> Forecasts:
        return forecast_at(model, self.fallback, *self.known(fold), self.folds[fold])

    def score(
        self, predictions: Sequence[Forecasts], labels: pd.DataFrame
    ) -> tuple[Forecasts, pd.DataFrame]:
        joined = Forecasts.concat(predictions)
        labels = labels.take(np.repeat(labels.index, [len(part) for part in predictions]))
        tasks = pd.concat([joined.tasks, labels.reset_index(drop=True)], axis=1)
        joined = replace(joined, tasks=tasks)
        scored = self.truth.score(joined)
        if not len(scored):
            raise self.truth.nothing_scored()
        return joined, scored
