"""Searching on inner folds, and then scoring the winner on folds that it never saw."""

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
from outbreaklab.config.compose import compose, write_config
from outbreaklab.core.privacy import labels_identify
from outbreaklab.errors import UserError, command_line, without_password
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.executor import Lost, Pool
from outbreaklab.files import read_json, write_json
from outbreaklab.runs import scorecard
from outbreaklab.runs.job import Job
from outbreaklab.runs.key import OWN_CODE, ROUNDS, Key, digest
from outbreaklab.runs.recording import Record, claiming, recording, tracked
from outbreaklab.runs.result import Result
from outbreaklab.runs.workers import Packed, executor_of
from outbreaklab.samplers.methods import quiet_optuna
from outbreaklab.scoring.paired import verdict
from outbreaklab.search import summary
from outbreaklab.search.nesting import fold_groups
from outbreaklab.search.objectives import checked_objectives
from outbreaklab.search.space import flat_entries
from outbreaklab.search.study import Study, ranked
from outbreaklab.search.trial_store import JOURNAL, TrialStore, opened_storage
from outbreaklab.search.trials import DEFAULT, Tuning
from outbreaklab.tracking.runs import RECORD, LiveRun
from outbreaklab.tracking.trials import TRIALS

_SCORING = ("cv", "score", "seed", "repeats", "horizon", "quantiles", "trainer", "nowcast")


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


def execute(job: Job) -> Result:
    started, tuning, executor = time.time(), Tuning(job.config, job.datasets), executor_of(job)
    tuning.job = job
    if job.settings.parts:
        raise UserError("tune searches one config, and this experiment has parts. Add parts={}.")
    search, space, inner = tuning.search, tuning.space, tuning.folds.inner
    if search.methods:
        raise UserError("search.methods is for `compare`. For tune, name one, as in search=shsoa.")
    objectives = checked_objectives(search.objectives, inner.headline)
    groups = fold_groups(inner, job.learner(), search.prunes)
    key = _key(tuning, objectives)
    # Format 1 named the folder without these two parts.
    out = job.out("tune", key.digest(ROUNDS, OWN_CODE))
    out = out if out.exists() else job.out("tune", key.digest())
    name = search.study or f"{job.name}-{digest(str(out.resolve()))[:8]}"
    with claiming(job, "tune", out), quiet_optuna(), opened_storage(search.storage, out) as storage:
        store = TrialStore(storage, name if search.storage else "study", objectives, key.parts)
        earlier = sum(trial.state.is_finished() for trial in store.trials)
        log = TrialLog(job, out, store, objectives)
        with log.closed_on_error():
            with executor.open(tuning, search.batch or search.budget) as pool:
                study = Study(
                    search,
                    space,
                    store,
                    objectives=objectives,
                    groups=groups,
                    seed=job.settings.seed,
                    workers=pool.size,
                )
                study.run(partial(tuning.evaluate_on, pool, log.update))
                result = _conclude(tuning, pool, log, out, started)
            if earlier:
                result.notes.append(f"{earlier} trials had finished before and were kept.")
            return tracked(job, result)


def _conclude(tuning: Tuning, pool: Pool, log: "TrialLog", out: Path, started: float) -> Result:
    """Write the folder. The study is logged and drawn while a worker scores the winner."""
    trials, objectives, result = log.store.trials, log.objectives, Result(out=out)
    winner = winner_of(trials, objectives)
    ended = pool.map(Tuning.run_held_out, [winner.params])
    log.update()
    with recording(tuning.job, "tune", result, started) as record:
        if tuning.job.settings.plots:
            _plot(tuning, trials, objectives, record.folder / "plots")
        _take_over(dict(ended)[0], result, record)
        _describe(result, tuning, trials, winner, objectives)
        record.id = log.store.id
        write_config(best := _best(tuning, winner), record.folder / "best.yaml")
        record.parameters = {"model": best["model"]}
        write_json({"trials": log.records()}, record.folder / TRIALS)
    return result


def _key(tuning: Tuning, objectives: tuple[str, ...]) -> Key:
    """All that a trial's value depends on, by the name that a user knows it by. No budget is."""
    job, search = tuning.job, tuning.search
    config = job.saved_config()
    parts = {
        "the search space": repr(tuning.space.dimensions),
        "the model's options": {k: v for k, v in config["model"].items() if k != "space"},
        "transfer": {k: v for k, v in config["transfer"].items() if k != "donors"},
        "the sampler": search.sampler,
        "search.objectives": objectives,
        "search.holdout": search.holdout,
        "search.prune": search.prunes,
    } | {key: config.get(key) for key in _SCORING}
    return job.key(parts)


class TrialLog:
    """Keeps MLflow up with the trial store."""

    def __init__(self, job: Job, out: Path, store: TrialStore, objectives: tuple[str, ...]) -> None:
        self.name, self.store, self.objectives = job.name, store, objectives
        self.run = LiveRun(job.tracking, out, store.id, job.name) if job.tracking.enabled else None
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


def _trials(tuning: Tuning, trials: list[FrozenTrial], objectives: tuple[str, ...]) -> pd.DataFrame:
    names, folds = list(tuning.space.dimensions), len(tuning.folds.inner.folds)
    return summary.trial_table(trials, names, objectives, folds)


def _plot(
    tuning: Tuning, trials: list[FrozenTrial], objectives: tuple[str, ...], folder: Path
) -> None:
    from outbreaklab.search.plots import plot_study

    title = f"{tuning.job.name}: {tuning.search.sampler} on the inner folds"
    shares = summary.importances(trials, objectives[0])
    plot_study(_trials(tuning, trials, objectives), tuning.space, objectives, shares, title, folder)


def _take_over(held_out: Packed | Lost, result: Result, record: Record) -> None:
    """Make the winner's run on the held-out folds the command's own."""
    if isinstance(held_out, Lost):
        raise UserError(f"The winner could not be scored: {held_out.reason}.")
    held_out.unpack(record.folder)
    vars(result).update(vars(held_out.result) | {"out": result.out})
    run = read_json(record.folder / RECORD)
    record.headline, record.with_rows = run["headline"], run["with_rows"]
    record.tags = run["tags"] | {"command": "tune"}


def _describe(
    result: Result,
    tuning: Tuning,
    stored: list[FrozenTrial],
    winner: FrozenTrial,
    objectives: tuple[str, ...],
) -> None:
    search, headline, out = tuning.search, tuning.folds.inner.headline, result.out or Path()
    trials = result.tables["trials"] = _trials(tuning, stored, objectives)
    states = trials["state"].value_counts()
    counts = {state.lower(): int(states.get(state, 0)) for state in ("COMPLETE", "PRUNED", "FAIL")}
    pairs = result.tables["paired"]
    paired = pairs[(pairs["against"] == DEFAULT) & (pairs["score"] == headline)].iloc[0]
    result.title = f"Tuned {result.title}"
    result.metrics |= scorecard.rounded(
        {"trials": len(trials), "best_trial": winner.number}
        | {f"trials_{state}": count for state, count in counts.items()}
        | {f"inner_{name}": value for name, value in zip(objectives, winner.values, strict=True)}
        | {
            f"tuned_over_default_{name}": paired[name]
            for name in ("ratio", "ratio_low", "ratio_high")
        }
    )
    chosen = ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in winner.params.items()
    )
    address = without_password(search.storage) if search.storage else out / JOURNAL
    result.findings = [
        f"{len(trials)} {search.sampler} trials on {len(tuning.folds.inner.folds)} inner folds: "
        f"{counts['complete']} complete, {counts['pruned']} pruned, {counts['fail']} failed.",
        f"The winner is trial {winner.number}: {chosen}.",
        verdict("On the held-out folds it", "the default options", headline, paired.to_dict()),
        *result.findings,
        f"To run it: {command_line('run', out / 'best.yaml')}",
        f"To browse: optuna-dashboard {shlex.quote(str(address))}",
    ]
    if counts["fail"]:
        result.notes.append(f"The first failed trial says: {trials['error'].dropna().iloc[0]}")


def _best(tuning: Tuning, winner: FrozenTrial) -> Config:
    """The winner's config. For series, it backtests just the origins that the search never saw."""
    held_out = tuning.folds.held_out
    job = Job(tuning.config_for(winner.params), tuning.datasets)
    config = (
        job.changed({"cv": {"folds": len(held_out.folds)}})
        if isinstance(held_out, Backtest)
        else job
    )
    saved = {k: v for k, v in config.saved_config().items() if k not in ("search", "executor")}
    return saved | {"command": "run"}
