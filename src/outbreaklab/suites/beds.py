"""Scoring one model on one bed, beside the bed's reference."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from outbreaklab.config import Config
from outbreaklab.config.compose import compose, compose_over, with_model
from outbreaklab.core.calendar import DAY
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster, View
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.evaluation.contracts import FitsTogether
from outbreaklab.evaluation.loop import cross_validate, cross_validate_many
from outbreaklab.issuing.forecast_scores import ForecastScorer
from outbreaklab.jobs.job import BASELINE, Datasets, Job
from outbreaklab.models.baseline import Baseline
from outbreaklab.nowcast.corrections import Corrections
from outbreaklab.scoring.summary import compare
from outbreaklab.suites.suite import Bed
from outbreaklab.training.together import fit_together
from outbreaklab.transforms.changes import Changes

SCORES = ("wis", "log_wis", "relative_wis", "relative_log_wis", "coverage_50", "coverage_95")


@dataclass
class ShiftedCalendar(FitsTogether, Forecaster):
    """Shows a model every date `days` later, to find out how much it leans on the time of year.

    The cutoff stays where it is, so that the model learns nothing that it could not have known.
    """

    model: Any
    days: int

    def _moved(self, view: View) -> View:
        if view.panel.calendar.frequency == "monthly":
            raise UserError("shift moves dates by weeks, which monthly series do not have.")
        return replace(view, panel=replace(view.panel, start=view.panel.start + self.days * DAY))

    def fit_many(self, views: Sequence[View], seeds: Sequence[int]) -> list[Self]:
        fitted = self.model.fit_many([self._moved(view) for view in views], seeds)
        return [replace(self, model=model) for model in fitted]

    @property
    def corrections(self) -> Corrections:
        return self.model.corrections

    def predict(self, view: View, dates: np.ndarray) -> np.ndarray:
        return self.predict_many([view], dates)[0]

    def predict_many(self, views: Sequence[View], dates: np.ndarray) -> list[np.ndarray]:
        return self.model.predict_many(
            [self._moved(view) for view in views], dates + self.days * DAY
        )

    def can_forecast(self, view: View) -> np.ndarray:
        return self.model.can_forecast(self._moved(view))

    def changes(self, view: View) -> list[Changes]:
        return [replace(own, panel=view.panel) for own in self.model.changes(self._moved(view))]


class BedScorer:
    """A bed under the options that all beds share, which its own words override."""

    def __init__(self, bed: Bed, shared: Config, datasets: Datasets) -> None:
        self.bed, self.datasets = bed, datasets
        with self.named_in_errors():
            self.config = compose_over(shared, bed.words())
            self.plain = self.job(compose([f"model={BASELINE}"])["model"], transfer=False)
        self.reference = self.plain.scope.reference or BASELINE

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            raise UserError(f"{self.bed.suite}, bed {self.bed.bed}: {error}") from error

    def job(self, model: Config, *, transfer: bool = True) -> Job:
        config: Config = with_model(self.config, model) | {"rivals": {}, "analyses": []}
        if not transfer or model["name"] == BASELINE:
            config |= {"transfer": {"name": "none"}, "trainer": {}}
        return Job(config, self.datasets)

    @cached_property
    def problem(self) -> Backtest:
        if not isinstance(self.plain.problem, Backtest):
            raise UserError(f"A bed holds series, and data={self.plain.source.name} is a table.")
        return self.plain.problem

    @cached_property
    def _reference_scores(self) -> pd.DataFrame:
        if self.reference == BASELINE:
            return cross_validate(self.problem, Baseline(), BASELINE).scored
        scorer = ForecastScorer(self.plain.changed({"score": {"models": [self.reference]}}))
        return scorer.scored[scorer.reference()]

    def prepare(self) -> None:
        """Do the work that all models share, so that no model's time includes it."""
        _ = self._reference_scores
        for fold in range(len(self.problem.folds)):
            self.problem.view(fold)

    def scores(
        self, models: Sequence[Config], problem: Backtest | None = None
    ) -> list[dict[str, float]]:
        """`SCORES` on the tasks that the reference also forecast, at the origins of `problem`.

        Models with the same donors share their fits where they can.
        """
        jobs, problem = [self.job(model) for model in models], problem or self.problem
        if any(job.donors != jobs[0].donors for job in jobs):
            return [self.scores([model], problem)[0] for model in models]
        problem = problem.with_donors(jobs[0].donors) if jobs[0].donors else problem
        learners: list[Any] = [job.learner() for job in jobs]
        if self.bed.shift:
            learners = [ShiftedCalendar(own, 7 * self.bed.shift) for own in learners]
        folds = range(len(problem.folds))
        able = [
            any(own.can_forecast(problem.view(n, own)).any() for n in folds) for own in learners
        ]
        named = {str(n): own if able[n] else Baseline() for n, own in enumerate(learners)}
        outcomes = cross_validate_many(problem, named, jobs[0].settings.seeds, fit=fit_together)
        return [
            self._beside_reference(own.scored.assign(model_id="model"))
            | {"fallback": float(own.scored["fallback"].mean()) if is_able else 1.0}
            for own, is_able in zip(outcomes.values(), able, strict=True)
        ]

    def _beside_reference(self, scored: pd.DataFrame) -> dict[str, float]:
        theirs = self._reference_scores.assign(model_id="reference")
        table = compare(pd.concat([scored, theirs]), [], "reference").set_index("model_id")
        if "model" not in table.index:
            raise UserError(f"{self.reference} forecast none of the tasks at these origins.")
        row = table.loc["model"]
        return {"tasks": int(row["tasks"])} | {name: float(row[name]) for name in SCORES}


@dataclass
class Scorers:
    """What workers receive: the beds and their data. Each works out a bed's folds once."""

    beds: list[Bed]
    shared: Config
    datasets: Datasets

    def __post_init__(self) -> None:
        self._made: dict[int, BedScorer] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorers, (self.beds, self.shared, self.datasets)

    def __getitem__(self, number: int) -> BedScorer:
        if number not in self._made:
            self._made[number] = BedScorer(self.beds[number], self.shared, self.datasets)
        return self._made[number]
