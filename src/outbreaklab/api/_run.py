"""The `run` command: one config, an experiment in parts, or a sweep."""

from outbreaklab.api.experiment import run_one
from outbreaklab.api.job import Datasets, Job
from outbreaklab.api.recording import tracked
from outbreaklab.api.result import Result
from outbreaklab.api.sweep import run_many
from outbreaklab.config.compose import compose
from outbreaklab.config.overrides import grid


def run(*words: str, multirun: bool = False) -> Result:
    """Cross-validate a config. With `multirun`, comma-separated values span a grid."""
    if not multirun:
        return execute(Job(compose(words)))
    datasets = Datasets()
    jobs = {label: Job(compose(point), datasets) for label, point in grid(words).items()}
    named = {label: job.changed({"name": f"{job.name} {label}"}) for label, job in jobs.items()}
    parent = next(iter(jobs.values())).changed({"analyses": []})
    return tracked(parent, run_many(parent, named))


def execute(job: Job) -> Result:
    return tracked(job, run_many(job, job.parts()) if job.settings.parts else run_one(job))
