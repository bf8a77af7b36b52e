"""Running several jobs as the children of one parent run. Finished children are not run again."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from tqdm.auto import tqdm

from outbreaklab.config import Config
from outbreaklab.config.compose import compose
from outbreaklab.config.nested import merged
from outbreaklab.config.overrides import grid
from outbreaklab.core.privacy import holds_labels, labels_identify
from outbreaklab.errors import UserError, described
from outbreaklab.evaluation.loop import Problem
from outbreaklab.executor import Lost
from outbreaklab.files import read_json, write_json
from outbreaklab.folders import publishing, written
from outbreaklab.jobs.job import Datasets, Job, slug
from outbreaklab.jobs.key import digest
from outbreaklab.report.labels import differences
from outbreaklab.runs.experiment import run_one
from outbreaklab.runs.finished import FinishedParts
from outbreaklab.runs.recording import claiming, code_state, recording, tracked
from outbreaklab.runs.result import Result
from outbreaklab.runs.workers import Packed, executor_of, run_packed
from outbreaklab.tracking.runs import RECORD

_SUMMARY = ".summary.json"
_MOST_OWN_NOTES, _MOST_PLOTTED = 6, 8


@dataclass(frozen=True)
class _Child:
    """One job of a sweep. Its folder is current while it holds the `stamp` of the job's key."""

    job: Job
    folder: Path
    stamp: str

    def finished(self) -> Result | None:
        """What the parent needs of this child's result, if its folder holds one that is current."""
        if _SUMMARY not in written(self.folder):
            return None
        summary = read_json(self.folder / _SUMMARY)
        if summary["stamp"] != self.stamp:
            return None
        table, metrics = pd.DataFrame(summary["table"]), summary["metrics"]
        return Result(table=table, metrics=metrics, notes=summary["notes"])

    def keep(self, packed: Packed) -> None:
        result = packed.result
        assert result.table is not None
        summary = {"table": result.table.to_dict("list"), "metrics": result.metrics}
        with publishing(self.folder, "run") as scratch:
            packed.unpack(scratch)
            record = read_json(scratch / RECORD)
            # A worker on another machine knows nothing of this checkout.
            write_json(record | {"tags": record["tags"] | code_state(self.job)}, scratch / RECORD)
            write_json(summary | {"notes": result.notes, "stamp": self.stamp}, scratch / _SUMMARY)

    def fail(self, reason: str, started: float) -> None:
        result = Result(title=self.job.name, out=self.folder, notes=[reason])
        with recording(self.job, "run", result, started) as record:
            record.id, record.status = digest([self.stamp, str(self.folder.resolve())]), "FAILED"


def execute(job: Job) -> Result:
    """Run one config, or an experiment in parts, and log it."""
    return tracked(job, run_many(job, job.parts()) if job.settings.parts else run_one(job))


def run_grid(words: Sequence[str]) -> Result:
    """Run every combination of the comma-separated values in `words`, and log them."""
    datasets, points = Datasets(), grid(words)
    jobs = {label: Job(compose(point), datasets) for label, point in points.items()}
    # Drawing takes as long as training, and few open the plots of every run in a large sweep.
    plain = len(jobs) > _MOST_PLOTTED and all("plots" not in job.config for job in jobs.values())
    changes = {"plots": False} if plain else {}
    typed = [dict(_option(word) for word in point) for point in points.values()]
    varied = [key for key in typed[0] if len({own.get(key) for own in typed}) > 1]
    if any(map(holds_labels, varied)) and labels_identify(job.dataset for job in jobs.values()):
        # A run's label becomes its name, its folder and the names of its parent's metrics.
        jobs = {f"part={n}": job for n, job in enumerate(jobs.values())}
        typed, varied = [{"part": str(n)} for n in range(len(jobs))], ["parts"]
    named = {
        label: job.changed(changes | {"name": f"{own} ({job.name})" if own else job.name})
        for (label, job), own in zip(jobs.items(), differences(typed, most=None), strict=True)
    }
    first = next(iter(jobs.values()))
    name = first.settings.name or f"sweep of {', '.join(varied) or 'one'} ({first.source.name})"
    # As an experiment in parts, the sweep has a config that repeats all of it.
    shared = _in_all([job.config for job in named.values()]) | {"name": name, "analyses": []}
    parts = {label: _changes(shared, job.config) for label, job in named.items()}
    parent = Job(shared | {"parts": parts}, datasets)
    result = run_many(parent, parent.parts(), whole=False)
    if plain:
        result.notes.append(f"Over {_MOST_PLOTTED} runs get no plots unless you add plots=true.")
    return tracked(parent, result)


def _in_all(configs: list[Config]) -> Config:
    """The first config, with only the options that every one of them has."""
    first = configs[0]
    if any(own.get("_target_") != first.get("_target_") for own in configs):
        return first
    return {
        key: _in_all([own[key] for own in configs])
        if all(isinstance(own[key], dict) for own in configs)
        else value
        for key, value in first.items()
        if all(key in own for own in configs)
    }


def _changes(base: Config, config: Config) -> Config:
    """What `merged` turns `base` into `config` with."""
    changes = {
        key: _changes(base[key], value)
        if key != "rivals" and isinstance(value, dict) and isinstance(base.get(key), dict)
        else value
        for key, value in config.items()
        if key not in base or base[key] != value
    }
    # With its `_target_`, a config replaces the other whole.
    return changes if "_target_" not in changes and merged(base, changes) == config else config


def _option(word: str) -> tuple[str, str]:
    key, _, value = word.partition("=")
    return key.lstrip("+"), value


def run_many(parent: Job, jobs: dict[str, Job], *, whole: bool = True) -> Result:
    """Each job writes a folder inside the parent's, whose analyses then read them.

    If the result must be `whole`, one failure is the command's.
    """
    started, keys = time.time(), {label: job.key() for label, job in jobs.items()}
    out = parent.out("sweep", digest([key.digest() for key in keys.values()]))
    children = {
        label: _Child(job, out / f"{n}-{slug(label)}", keys[label].stamp())
        for n, (label, job) in enumerate(jobs.items())
    }
    with claiming(parent, "run", out):
        due = {label: child for label, child in children.items() if not child.finished()}
        for child in due.values():
            with claiming(child.job, "run", child.folder):
                pass
        failures = _run_children(parent, due) if due else {}
        results = {label: r for label, child in children.items() if (r := child.finished())}
        faults = [f"{label} failed: {failures[label]}" for label in jobs if label in failures]
        if faults and (whole or not results):
            raise UserError(faults[0])
        result = _summed_up(parent, results, out)
        result.notes += faults
        if kept := len(jobs) - len(due):
            result.notes.append(f"{kept} of {len(jobs)} runs had finished before and were kept.")
        with recording(parent, "run", result, started) as record:
            ids = [read_json(child.folder / RECORD)["id"] for child in children.values()]
            record.id = digest([parent.digest() if parent.analyses else "", *ids])
            record.tags = {"protocol": parent.settings.protocol or "sweep"}
            record.children = [child.folder.name for child in children.values()]
            outputs = {label: child.folder for label, child in children.items()}
            for analysis in parent.analyses:
                analysis(FinishedParts(parent, jobs, outputs, result, record.folder))
    return result


def _run_children(parent: Job, children: dict[str, _Child]) -> dict[str, str]:
    """Write each child's folder as it ends. Returns the reasons of those that failed."""
    started, labels, failures = time.time(), list(children), {}
    jobs = [child.job for child in children.values()]
    with executor_of(parent, *jobs).open(_Worker(parent.datasets), len(jobs)) as pool:
        ended = pool.map(_Worker.run, [job.config for job in jobs])
        parent.tracking.open()
        for index, outcome in tqdm(ended, "runs", len(labels), disable=None, leave=False):
            label = labels[index]
            if isinstance(outcome, Packed):
                children[label].keep(outcome)
            else:
                failures[label] = outcome.reason if isinstance(outcome, Lost) else outcome
                children[label].fail(failures[label], started)
    return failures


@dataclass
class _Worker:
    """Runs that differ only in their model share their folds, each of which is cut and nowcast once."""

    datasets: Datasets
    last: tuple[Config, Problem] | None = None

    def run(self, config: Config) -> Packed | str:
        setting = {
            key: value for key, value in config.items() if key not in ("model", "name", "out")
        }
        try:
            job = Job(config, self.datasets)
            if self.last and self.last[0] == setting:
                job.problem = self.last[1].with_donors(job.donors)
            self.last = setting, job.problem
            return run_packed(job)
        except Exception as error:
            return described(error)


def _summed_up(parent: Job, results: dict[str, Result], out: Path) -> Result:
    tables = {label: child.table for label, child in results.items()}
    board = pd.concat(tables, names=["run"]).reset_index(0)
    result = Result(
        title=f"{parent.name}: {len(results)} runs",
        out=out,
        table=board,
        tables={"leaderboard": board},
    )
    for label, child in results.items():
        scores = (name for name in board.select_dtypes("float") if name in child.metrics)
        result.metrics |= {f"{label}_{name}": child.metrics[name] for name in scores}
    result.notes = _joined_notes(results)
    return result


def _joined_notes(results: dict[str, Result]) -> list[str]:
    """What all runs noted, then the first few notes that only some have."""
    notes = [(label, note) for label, child in results.items() for note in child.notes]
    shared = [n for _, n in notes if all(n in child.notes for child in results.values())]
    own = [f"{label}: {note}" for label, note in notes if note not in shared]
    rest = len(own) - _MOST_OWN_NOTES
    more = [f"{rest} more notes are in each run's {RECORD}."] if rest > 0 else []
    return [*shared, *own[:_MOST_OWN_NOTES], *more]
