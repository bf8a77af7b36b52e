"""Running a search, and then scoring its winner on what it never saw."""

import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from optuna.trial import FrozenTrial

from outbreaklab.config import Config
from outbreaklab.config.compose import compose
from outbreaklab.config.nested import write_config
from outbreaklab.core.privacy import labels_identify
from outbreaklab.errors import UserError, command_line, without_password
from outbreaklab.executor import Pool
from outbreaklab.files import write_json
from outbreaklab.jobs.job import Job
from outbreaklab.jobs.key import digest
from outbreaklab.runs import scorecard
from outbreaklab.runs.recording import claiming, recording, run_name, tracked
from outbreaklab.runs.result import Result
from outbreaklab.runs.workers import executor_of
from outbreaklab.samplers.methods import quiet_optuna
from outbreaklab.search import summary
from outbreaklab.search.space import flat_entries
from outbreaklab.search.study import Study, ranked
from outbreaklab.search.subject import Subject
from outbreaklab.search.trial_store import JOURNAL, TrialStore, opened_storage
from outbreaklab.tracking.runs import LiveRun
from outbreaklab.tracking.trials import TRIALS


def tuning_config(words: Sequence[str]) -> Config:
    """The config, without the entries of the model's `space` that the words hold at a value."""
    config = compose(words)
    keys = [word.partition("=")[0].lstrip("+") for word in words]
    if (space := config["model"].get("space")) and "model.space" not in keys:
        config["model"]["space"] = {
            name: entry
            for name, entry in flat_entries(space).items()
            if f"model.{name}" not in keys
            or any(f"{key}.".startswith(f"model.space.{name}.") for key in keys)
        }
    return config


def execute(subject: Subject) -> Result:
    job, search, out, objectives = (
        subject.job,
        subject.tuning.search,
        subject.out,
        subject.objectives,
    )
    started, executor = time.time(), executor_of(job)
    if search.methods:
        raise UserError("search.methods is for `compare`. For tune, name one, as in search=shsoa.")
    name = search.study or f"{job.name}-{digest(str(out.resolve()))[:8]}"
    with claiming(job, "tune", out), quiet_optuna(), opened_storage(search.storage, out) as storage:
        store = TrialStore(storage, name if search.storage else "study", objectives, subject.parts)
        earlier = sum(trial.state.is_finished() for trial in store.trials)
        log = TrialLog(job, out, store, objectives)
        with log.closed_on_error():
            with executor.open(subject.context, subject.tasks) as pool:
                study = Study(
                    search,
                    subject.tuning.space,
                    store,
                    objectives=objectives,
                    stages=subject.stages,
                    seed=job.settings.seed,
                    workers=pool.size if subject.splits_trials else 1,
                )
                study.run(partial(subject.evaluate_on, pool, log.update))
                result = _conclude(subject, pool, log, started)
            if study.exhausted:
                result.notes.append(
                    f"The space has {len(store.trials)} configs, and all were tried."
                )
            if earlier:
                result.notes.append(f"{earlier} trials had finished before and were kept.")
            return tracked(job, result)


def _conclude(subject: Subject, pool: Pool, log: TrialLog, started: float) -> Result:
    """Write the folder. The study is logged and drawn while a worker scores the winner."""
    stored, space, result = log.store.trials, subject.tuning.space, Result(out=subject.out)
    winner, count = winner_of(stored, subject.objectives), subject.fold_count
    verdict = subject.judge(pool, winner.params)
    log.update()
    trials = summary.trial_table(stored, list(space.dimensions), subject.objectives, count)
    with recording(subject.job, "tune", result, started) as record:
        if subject.job.settings.plots:
            from outbreaklab.search.plots import plot_study

            title = f"{subject.job.name}: {subject.tuning.search.sampler} on the {subject.units}"
            shares = summary.importances(stored, subject.objectives[0])
            plot_study(trials, space, subject.objectives, shares, title, record.folder / "plots")
        verdict(result, record)
        _describe(result, subject, trials, winner)
        best: Config = subject.best(winner.params) | {"command": subject.command}
        write_config(best, record.folder / "best.yaml")
        record.id, record.parameters = log.store.id, {"model": best["model"]}
        record.tags["study"] = f"{log.store.study.study_name} in {_address(subject)}"
        write_json({"trials": log.records()}, record.folder / TRIALS)
    return result


class TrialLog:
    """Keeps MLflow up with the trial store."""

    def __init__(self, job: Job, out: Path, store: TrialStore, objectives: tuple[str, ...]) -> None:
        self.name, self.store, self.objectives = job.name, store, objectives
        self.run = (
            LiveRun(job.tracking, out, store.id, run_name(job, "tune"))
            if job.tracking.enabled
            else None
        )
        self.open_from, self.datasets = 0, job.datasets

    def records(self, first: int = 0) -> list[dict[str, Any]]:
        finished = (trial for trial in self.store.trials[first:] if trial.state.is_finished())
        records = [summary.trial_record(trial, self.name, self.objectives) for trial in finished]
        failed = [own for own in records if "error" in own["tags"]]
        for record in failed if failed and labels_identify(self.datasets.loaded.values()) else ():
            del record["tags"]["error"]
        return records

    def update(self) -> None:
        trials = self.store.trials
        if self.run:
            self.run.log(self.records(self.open_from))
        while self.open_from < len(trials) and trials[self.open_from].state.is_finished():
            self.open_from += 1

    @contextmanager
    def closed_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if self.run and self.run.begun:
                with suppress(UserError):
                    self.run.end(
                        self.records(), "FAILED" if isinstance(error, Exception) else "KILLED"
                    )
            raise


def winner_of(trials: list[FrozenTrial], objectives: tuple[str, ...]) -> FrozenTrial:
    if not (complete := ranked(trials, objectives)):
        reason = next(trial.user_attrs["error"] for trial in trials if "error" in trial.user_attrs)
        raise UserError(
            f"None of the {len(trials)} trials completed. The first fault: {reason}\n"
            "Put that right, and start a new study with another out=."
        )
    return complete[0]


def _address(subject: Subject) -> str:
    storage = subject.tuning.search.storage
    return without_password(storage) if storage else str(subject.out / JOURNAL)


def _describe(result: Result, subject: Subject, trials: pd.DataFrame, winner: FrozenTrial) -> None:
    search, out, states = subject.tuning.search, subject.out, trials["state"].value_counts()
    counts = {state.lower(): int(states.get(state, 0)) for state in ("COMPLETE", "PRUNED", "FAIL")}
    inner = dict(zip(subject.objectives, winner.values, strict=True))
    result.tables["trials"] = trials
    result.metrics |= scorecard.rounded(
        {"trials": len(trials), "best_trial": winner.number}
        | {f"trials_{state}": count for state, count in counts.items()}
        | {f"inner_{name}": value for name, value in inner.items()}
    )
    chosen = ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in winner.params.items()
    )
    result.findings = [
        f"{len(trials)} {search.sampler} trials on {subject.fold_count} {subject.units}: "
        f"{counts['complete']} complete, {counts['pruned']} pruned, {counts['fail']} failed.",
        f"The winner is trial {winner.number}: {chosen}.",
        *result.findings,
        f"To run it: {command_line(subject.command, out / 'best.yaml')}",
        f"To browse: optuna-dashboard {shlex.quote(_address(subject))}",
    ]
    if counts["fail"]:
        result.notes.append(f"The first failed trial says: {trials['error'].dropna().iloc[0]}")
