"""Tuning on one dataset: on inner folds, and then judged on folds that the search never saw."""

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from outbreaklab.config import Config
from outbreaklab.core.workspace import source_digests
from outbreaklab.errors import UserError
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.executor import Lost, Pool
from outbreaklab.files import read_json
from outbreaklab.jobs.job import Job
from outbreaklab.jobs.key import OWN_CODE, ROUNDS, Key
from outbreaklab.runs.recording import Record
from outbreaklab.runs.result import Result
from outbreaklab.runs.scorecard import rounded
from outbreaklab.runs.workers import Packed
from outbreaklab.scoring.paired import verdict
from outbreaklab.search.objectives import (
    Entrant,
    Evaluation,
    Stage,
    checked_objectives,
    own_objectives,
    own_value,
)
from outbreaklab.search.space import Params
from outbreaklab.search.stages import stages
from outbreaklab.search.subject import Subject, Verdict
from outbreaklab.search.trials import DEFAULT, Tuning
from outbreaklab.tracking.runs import RECORD

_SCORING = ("cv", "score", "seed", "repeats", "horizon", "quantiles", "trainer", "nowcast")


class DatasetTuning(Subject):
    units, command, splits_trials = "inner folds", "run", True

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        if job.settings.parts:
            raise UserError(
                "tune searches one config, and this experiment has parts. Add parts={}."
            )
        self.tuning.job, search = job, self.tuning.search
        space, inner = self.tuning.space, self.tuning.folds.inner
        self.objectives = checked_objectives(search.objectives, inner.headline)
        self.stages = stages(inner, job.learner(), search.prunes)
        self.context, self.tasks = self.tuning, search.batch or search.budget
        key = self._key(repr(space.dimensions))
        # Format 1 named the folder without these two parts.
        out = job.out("tune", key.digest(ROUNDS, OWN_CODE))
        self.parts, self.out = key.parts, out if out.exists() else job.out("tune", key.digest())

    def _key(self, space: str) -> Key:
        """No budget is part of it."""
        config, search = self.job.saved_config(), self.tuning.search
        parts = {
            "the search space": space,
            "the model's options": {k: v for k, v in config["model"].items() if k != "space"},
            "transfer": {k: v for k, v in config["transfer"].items() if k != "donors"},
            "the sampler": search.sampler,
            "search.objectives": self.objectives,
            "search.holdout": search.holdout,
            "search.prune": search.prunes,
        } | {key: config.get(key) for key in _SCORING}
        if code := source_digests(own_objectives(self.objectives)):
            parts["the objective's code"] = code
        return self.job.key(parts)

    def evaluate_on(
        self, pool: Pool, meanwhile: Callable[[], None], trials: dict[int, Entrant], stage: Stage
    ) -> Iterator[tuple[int, Evaluation]]:
        return self.tuning.evaluate_on(pool, meanwhile, trials, stage)

    def judge(self, pool: Pool, winner: Params) -> Verdict:
        return partial(self._take_over, pool.map(Tuning.run_held_out, [winner]))

    def _take_over(
        self, ended: Iterator[tuple[int, Packed | Lost]], result: Result, record: Record
    ) -> None:
        """Make the winner's run on the held-out folds the command's own."""
        if isinstance(held_out := dict(ended)[0], Lost):
            raise UserError(f"The winner could not be scored: {held_out.reason}.")
        held_out.unpack(record.folder)
        vars(result).update(vars(held_out.result) | {"out": result.out})
        run = read_json(record.folder / RECORD)
        record.headline, record.with_rows = run["headline"], run["with_rows"]
        record.tags = run["tags"] | {"command": "tune"}
        pairs, headline = result.tables["paired"], self.tuning.folds.inner.headline
        paired = pairs[(pairs["against"] == DEFAULT) & (pairs["score"] == headline)].iloc[0]
        result.title = f"Tuned {result.title}"
        ratios = ("ratio", "ratio_low", "ratio_high")
        result.metrics |= rounded({f"tuned_over_default_{name}": paired[name] for name in ratios})
        for name in own_objectives(self.objectives):
            _add_own(name, pd.read_parquet(record.folder / "scores.parquet"), result)
        result.findings.insert(
            0,
            verdict(
                "On the held-out folds, the winner",
                "the default options",
                headline,
                paired.to_dict(),
            ),
        )

    def best(self, winner: Params) -> Config:
        """For series, it backtests just the origins that the search never saw."""
        held_out = self.tuning.folds.held_out
        job = Job(self.tuning.config_for(winner), self.job.datasets)
        if isinstance(held_out, Backtest):
            job = job.changed({"cv": {"folds": len(held_out.folds)}})
        return {k: v for k, v in job.saved_config().items() if k not in ("search", "executor")}


def _add_own(objective: str, scored: pd.DataFrame, result: Result) -> None:
    """The user's own objective on the held-out folds, for the winner and each model beside it."""
    models = scored.groupby("model_id", sort=False)
    values = {str(model): own_value(objective, rows) for model, rows in models}
    result.metrics |= rounded({f"{model}_{objective}": value for model, value in values.items()})
    shown = ", ".join(f"{model} {value:.4g}" for model, value in values.items())
    result.findings.append(f"{objective} on the held-out folds: {shown}.")
