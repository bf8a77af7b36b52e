"""The `run` command: one config, an experiment in parts, or a sweep."""

from outbreaklab.api.experiment import run_one
from outbreaklab.api.job import Datasets, Job
from outbreaklab.api.recording import tracked
from outbreaklab.api.result import Result
from outbreaklab.api.sweep import run_many
from outbreaklab.config.compose import compose
from outbreaklab.config.overrides import grid

_MOST_PLOTTED = 8


def run(*words: str, multirun: bool = False) -> Result:
    """Cross-validate a config. With `multirun`, comma-separated values span a grid."""
    if not multirun:
        return execute(Job(compose(words)))
    datasets = Datasets()
    jobs = {label: Job(compose(point), datasets) for label, point in grid(words).items()}
    # Drawing takes as long as training, and few open the plots of every run in a large sweep.
    plain = len(jobs) > _MOST_PLOTTED and all("plots" not in job.config for job in jobs.values())
    changes = {"plots": False} if plain else {}
    named = {k: job.changed(changes | {"name": f"{job.name} {k}"}) for k, job in jobs.items()}
    parent = next(iter(jobs.values())).changed({"analyses": []})
    result = run_many(parent, named)
    if plain:
        result.notes.append(f"Over {_MOST_PLOTTED} runs get no plots unless you add plots=true.")
    return tracked(parent, result)


def execute(job: Job) -> Result:
    return tracked(job, run_many(job, job.parts()) if job.settings.parts else run_one(job))
