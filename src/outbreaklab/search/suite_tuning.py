"""Tuning a model on a whole suite: on each bed's earlier origins, and then judged on its later ones."""

import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from outbreaklab.config import Config
from outbreaklab.config.compose import write_config
from outbreaklab.errors import UserError, command_line, described
from outbreaklab.executor import Lost, Pool
from outbreaklab.files import write_json
from outbreaklab.folders import claimed
from outbreaklab.models.ensemble.reuse import reusing
from outbreaklab.runs.benchmark.beds import Scorers
from outbreaklab.runs.benchmark.command import FILES, SuiteJob, row_of, summed_up
from outbreaklab.runs.job import BASELINE
from outbreaklab.runs.key import digest
from outbreaklab.runs.recording import recording, tracked
from outbreaklab.runs.result import Result
from outbreaklab.runs.workers import executor_of
from outbreaklab.samplers.methods import quiet_optuna
from outbreaklab.search import summary
from outbreaklab.search.nesting import nested
from outbreaklab.search.objectives import Evaluation
from outbreaklab.search.space import Params
from outbreaklab.search.study import Study
from outbreaklab.search.trial_store import TrialStore, opened_storage
from outbreaklab.search.trials import DEFAULT, Tuning
from outbreaklab.search.tuning import TrialLog, winner_of
from outbreaklab.tracking.trials import TRIALS

_OBJECTIVES = ("log_wis", "wis")
_TUNED = "tuned"


@dataclass
class _Beds:
    """What workers receive. Each keeps the fits that later trials can reuse."""

    scorers: Scorers
    holdout: float

    def __reduce__(self) -> tuple[Any, ...]:
        return _Beds, (self.scorers, self.holdout)

    @cached_property
    def _kept(self) -> dict[Hashable, Any]:
        return {}

    def scores(self, task: tuple[int, str, list[Config]]) -> list[dict[str, float] | str]:
        """For each model, its scores on one bed's `inner` or `held_out` origins, or a fault."""
        number, part, models = task
        scorer, outcomes = self.scorers[number], []
        if (number, part) not in self._kept:
            folds = nested(scorer.problem, scorer.plain.cv, scorer.plain.scope, self.holdout)
            self._kept[number, part] = getattr(folds, part)
        for model in models:
            outcomes.append(self._timed(partial(scorer.scores, model, self._kept[number, part])))
        return outcomes

    def _timed(self, work: Callable[[], dict[str, float]]) -> dict[str, float] | str:
        started = time.perf_counter()
        try:
            with reusing(self._kept):
                return work() | {"seconds": round(time.perf_counter() - started, 2)}
        except Exception as error:
            return described(error)


def execute(job: SuiteJob) -> Result:
    started, tuning = time.time(), Tuning(job.config, job.datasets)
    search, space, scorers = tuning.search, tuning.space, job.scorers
    objectives = search.objectives or _OBJECTIVES[:1]
    if not set(objectives) <= set(_OBJECTIVES):
        raise UserError("On a suite, search.objectives can be log_wis, wis or both.")
    if set(job.models) - {job.model_name, BASELINE}:
        raise UserError("tune searches one model. Name it with model=, in place of models=.")
    model = {key: value for key, value in job.config["model"].items() if key != "space"}
    parts = {
        "the beds or the model": digest([job.keys(n, model)[0] for n in range(len(scorers.beds))]),
        "the search space": digest(repr(space.dimensions)),
        "the search options": digest([search.sampler, objectives, search.holdout]),
    }
    out = job.out("tune", digest(parts))
    name = search.study or f"{job.name}-{digest(str(out.resolve()))[:8]}"
    planned = [*FILES, "best.yaml", "trials.csv", TRIALS]
    with (
        claimed(out, "tune", planned),
        quiet_optuna(),
        opened_storage(search.storage, out) as storage,
    ):
        store = TrialStore(storage, name if search.storage else "study", objectives, parts)
        log, beds = TrialLog(job, out, store, objectives), list(range(len(scorers.beds)))
        with log.closed_on_error():
            with executor_of(job).open(_Beds(scorers, search.holdout), len(beds)) as pool:
                study = Study(
                    search,
                    space,
                    store,
                    objectives=objectives,
                    groups=[beds],
                    seed=job.settings.seed,
                )
                study.run(partial(_evaluate, pool, tuning, scorers, log.update))
                log.update()
                winner = winner_of(store.trials, objectives)
                best = tuning.config_for(winner.params)["model"]
                result = _held_out(pool, job, best, out)
            trials = summary.trial_table(
                store.trials, list(space.dimensions), objectives, len(beds)
            )
            result.tables["trials"] = trials
            result.metrics |= {"trials": len(trials), "best_trial": winner.number}
            chosen = ", ".join(
                f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
                for key, value in winner.params.items()
            )
            result.findings = [
                f"The winner of {len(trials)} {search.sampler} trials is trial {winner.number}: {chosen}.",
                f"To score it on every origin: {command_line('benchmark', out / 'best.yaml')}",
            ]
            with recording(job, "tune", result, started) as record:
                record.id, record.tags = store.id, {"data": job.name, "protocol": "suite, held out"}
                record.parameters = {"model": best}
                winning: Config = job.saved_config() | {
                    "model": best,
                    "search": {},
                    "command": "benchmark",
                }
                write_config(winning, record.folder / "best.yaml")
                write_json({"trials": log.records()}, record.folder / TRIALS)
            return tracked(job, result)


def _on_beds(
    pool: Pool, scorers: Scorers, part: str, models: list[Config]
) -> list[list[dict[str, float] | str]]:
    """For each model, its outcome on each bed. A worker gets all models of a bed together."""
    ended = dict(pool.map(_Beds.scores, [(n, part, models) for n in range(len(scorers.beds))]))
    by_bed = [
        [own.reason] * len(models) if isinstance(own := ended[number], Lost) else own
        for number in range(len(scorers.beds))
    ]
    return [
        [
            f"bed {bed.bed}: {own}" if isinstance(own, str) else own
            for bed, own in zip(scorers.beds, outcomes, strict=True)
        ]
        for outcomes in zip(*by_bed, strict=True)
    ]


def _evaluate(
    pool: Pool,
    tuning: Tuning,
    scorers: Scorers,
    meanwhile: Callable[[], None],
    trials: dict[int, Params],
    _: list[int],
) -> Iterator[tuple[int, Evaluation]]:
    """A trial's value is the mean over beds of its score over the reference's."""
    meanwhile()
    models = [tuning.config_for(params)["model"] for params in trials.values()]
    for number, outcomes in zip(trials, _on_beds(pool, scorers, "inner", models), strict=True):
        if fault := next((own for own in outcomes if isinstance(own, str)), None):
            yield number, Evaluation(error=fault)
            continue
        beds = pd.DataFrame(outcomes)
        ratios = pd.DataFrame({name: beds[f"relative_{name}"] for name in _OBJECTIVES})
        yield number, Evaluation(ratios, float(beds["seconds"].sum()))


def _held_out(pool: Pool, job: SuiteJob, best: Config, out: Path) -> Result:
    models = {_TUNED: best, DEFAULT: job.config["model"], BASELINE: job.models[BASELINE]}
    rows = []
    by_model = _on_beds(pool, job.scorers, "held_out", list(models.values()))
    for name, outcomes in zip(models, by_model, strict=True):
        for number, outcome in enumerate(outcomes):
            if isinstance(outcome, str):
                raise UserError(f"The {name} model could not be scored on {outcome}")
            rows.append(row_of(job.scorers, number, name) | outcome)
    return summed_up(pd.DataFrame(rows), f"{job.name}, on origins held out from the search", out)
