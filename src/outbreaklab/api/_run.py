"""The `run` command: one config, an experiment in parts, or a sweep."""

import hashlib
import time
from pathlib import Path

import pandas as pd
from tqdm.auto import tqdm

from outbreaklab.api.experiment import run_one
from outbreaklab.api.job import Datasets, Job, slug
from outbreaklab.api.recording import recording, tracked
from outbreaklab.api.result import Result
from outbreaklab.config.compose import compose
from outbreaklab.config.overrides import grid


def run(*words: str, multirun: bool = False) -> Result:
    """Cross-validate a config. With `multirun`, comma-separated values span a grid."""
    if not multirun:
        return execute(Job(compose(words)))
    datasets = Datasets()
    jobs = {label: Job(compose(point), datasets) for label, point in grid(words).items()}
    named = {label: job.changed({"name": f"{job.name} {label}"}) for label, job in jobs.items()}
    parent = next(iter(jobs.values()))
    return tracked(parent, _run_many(parent, named))


def execute(job: Job) -> Result:
    return tracked(job, _run_many(job, job.parts()) if job.settings.parts else run_one(job)[0])


def _run_many(parent: Job, jobs: dict[str, Job]) -> Result:
    started = time.time()
    digest = hashlib.sha256("".join(job.digest() for job in jobs.values()).encode()).hexdigest()
    out = parent.out("sweep", digest)
    folders = {label: Path(f"{n}-{slug(label)}") for n, label in enumerate(jobs)}
    results = {
        label: run_one(job, out / folders[label])[0]
        for label, job in tqdm(jobs.items(), "runs", disable=None, leave=False)
    }
    board = pd.concat({label: r.table for label, r in results.items()}, names=["run"]).reset_index(
        0
    )
    result = Result(
        title=f"{parent.name}: {len(jobs)} runs",
        out=out,
        table=board,
        tables={"leaderboard": board},
    )
    with recording(parent, "sweep", result, started) as record:
        record.children = [str(folder) for folder in folders.values()]
    return result
