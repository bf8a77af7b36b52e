"""Tuning a model on a whole suite: on each bed's earlier origins, and then judged on its later ones."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from outbreaklab.config import Config
from outbreaklab.errors import UserError, described
from outbreaklab.executor import Lost, Pool
from outbreaklab.jobs.job import BASELINE
from outbreaklab.jobs.key import digest
from outbreaklab.runs.recording import Record
from outbreaklab.runs.result import Result
from outbreaklab.search.nesting import nested
from outbreaklab.search.objectives import Entrant, Evaluation, Stage
from outbreaklab.search.space import Params
from outbreaklab.search.subject import Subject, Verdict
from outbreaklab.search.trials import DEFAULT
from outbreaklab.suites.beds import Scorers
from outbreaklab.suites.command import SuiteJob, row_of, summed_up

_OBJECTIVES = ("log_wis", "wis")
_TUNED = "tuned"

Outcome = dict[str, float] | str
"""A model's scores on a bed, or the fault that it met."""


class SuiteTuning(Subject):
    units, command, splits_trials = "beds", "benchmark", False
    job: SuiteJob

    def __init__(self, job: SuiteJob) -> None:
        super().__init__(job)
        search, beds = self.tuning.search, list(range(len(job.scorers.beds)))
        self.objectives = search.objectives or _OBJECTIVES[:1]
        if not set(self.objectives) <= set(_OBJECTIVES):
            raise UserError("On a suite, search.objectives can be log_wis, wis or both.")
        if set(job.models) - {job.model_name, BASELINE}:
            raise UserError("tune searches one model. Name it with model=, in place of models=.")
        model = {key: value for key, value in job.config["model"].items() if key != "space"}
        self.parts = {
            "the beds or the model": digest([job.keys(number, model)[0] for number in beds]),
            "the search space": digest(repr(self.tuning.space.dimensions)),
            "the search options": digest([search.sampler, self.objectives, search.holdout]),
        }
        self.out, self.stages = job.out("tune", digest(self.parts)), [Stage(beds, len(beds))]
        self.context, self.tasks = job.scorers, len(beds)

    def _on_beds(self, pool: Pool, part: str, models: list[Config]) -> list[list[Outcome]]:
        """For each model, its outcome on each bed. A worker gets all models of a bed together."""
        beds, holdout = self.job.scorers.beds, self.tuning.search.holdout
        ended = dict(pool.map(_scores, [(n, holdout, part, models) for n in range(len(beds))]))
        by_bed = [
            [own.reason] * len(models) if isinstance(own := ended[number], Lost) else own
            for number in range(len(beds))
        ]
        return [
            [
                f"bed {bed.bed}: {own}" if isinstance(own, str) else own
                for bed, own in zip(beds, outcomes, strict=True)
            ]
            for outcomes in zip(*by_bed, strict=True)
        ]

    def evaluate_on(
        self, pool: Pool, meanwhile: Callable[[], None], trials: dict[int, Entrant], stage: Stage
    ) -> Iterator[tuple[int, Evaluation]]:
        """A trial's value is the mean over beds of its score over the reference's."""
        meanwhile()
        models = [self.tuning.config_for(trial.params)["model"] for trial in trials.values()]
        for number, outcomes in zip(trials, self._on_beds(pool, "inner", models), strict=True):
            if fault := next((own for own in outcomes if isinstance(own, str)), None):
                yield number, Evaluation(error=fault)
                continue
            beds = pd.DataFrame(outcomes)
            ratios = pd.DataFrame({name: beds[f"relative_{name}"] for name in _OBJECTIVES})
            yield number, Evaluation(ratios, float(beds["seconds"].sum()))

    def judge(self, pool: Pool, winner: Params) -> Verdict:
        return partial(self._held_out, pool, self.best(winner)["model"])

    def _held_out(self, pool: Pool, best: Config, result: Result, record: Record) -> None:
        job, rows = self.job, []
        by_model = self._on_beds(
            pool, "held_out", [best, job.config["model"], job.models[BASELINE]]
        )
        for name, outcomes in zip((_TUNED, DEFAULT, BASELINE), by_model, strict=True):
            for number, outcome in enumerate(outcomes):
                if isinstance(outcome, str):
                    raise UserError(f"The {name} model could not be scored on {outcome}")
                rows.append(row_of(job.scorers, number, name) | outcome)
        title = f"{job.name}, on origins held out from the search"
        vars(result).update(vars(summed_up(pd.DataFrame(rows), title, self.out)))
        record.tags = {"data": job.name, "protocol": "suite, held out"}

    def best(self, winner: Params) -> Config:
        model = self.tuning.config_for(winner)["model"]
        return self.job.saved_config() | {"model": model, "search": {}}


def _scores(scorers: Scorers, task: tuple[int, float, str, list[Config]]) -> list[Outcome]:
    """Each model's outcome on one bed's `inner` or `held_out` origins. A fault spoils only its own."""
    number, holdout, part, models = task
    scorer = scorers[number]
    problem = getattr(nested(scorer.problem, scorer.plain.cv, scorer.plain.scope, holdout), part)
    started = time.perf_counter()
    try:
        scores = scorer.scores(models, problem)
    except Exception as error:
        if len(models) == 1:
            return [described(error)]
        return [_scores(scorers, (number, holdout, part, [model]))[0] for model in models]
    seconds = round((time.perf_counter() - started) / len(models), 2)
    return [own | {"seconds": seconds} for own in scores]
