"""Scoring one model on one bed, beside the bed's reference."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from outbreaklab.config import Config
from outbreaklab.config.compose import compose, compose_over
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster, View
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.evaluation.contracts import FitsTogether
from outbreaklab.evaluation.loop import cross_validate
from outbreaklab.models.baseline import Baseline
from outbreaklab.runs.benchmark.suite import Bed
from outbreaklab.runs.forecast_scores import ForecastScorer
from outbreaklab.runs.job import BASELINE, Datasets, Job
from outbreaklab.scoring.summary import compare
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
        return replace(view, panel=replace(view.panel, start=view.panel.start + self.days))

    def fit_many(self, views: Sequence[View], seeds: Sequence[int]) -> list[Self]:
        fitted = self.model.fit_many([self._moved(view) for view in views], seeds)
        return [replace(self, model=model) for model in fitted]

    def predict(self, view: View, dates: np.ndarray) -> np.ndarray:
        return self.model.predict(self._moved(view), dates + self.days)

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
        config = self.config | {"model": model, "rivals": {}, "analyses": []}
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
            self.problem.snapshot(fold)

    def scores(self, model: Config, problem: Backtest | None = None) -> dict[str, float]:
        """`SCORES` on the tasks that the reference also forecast, at the origins of `problem`."""
        job = self.job(model)
        learner: Any = job.learner()
        problem = problem or self.problem
        if job.donors:
            problem = problem.with_donors(job.donors)
        if self.bed.shift:
            learner = ShiftedCalendar(learner, 7 * self.bed.shift)
        views = map(problem.view, range(len(problem.folds)))
        able = any(learner.can_forecast(view).any() for view in views)
        scored = cross_validate(
            problem, learner if able else Baseline(), "model", job.settings.seeds
        ).scored
        theirs = self._reference_scores.assign(model_id="reference")
        table = compare(pd.concat([scored, theirs]), [], "reference").set_index("model_id")
        if "model" not in table.index:
            raise UserError(f"{self.reference} forecast none of the tasks at these origins.")
        return (
            {"tasks": int(table.loc["model", "tasks"])}
            | {name: float(table.loc["model", name]) for name in SCORES}
            | {"fallback": float(scored["fallback"].mean()) if able else 1.0}
        )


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
