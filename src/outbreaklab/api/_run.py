"""The `run` command."""

from outbreaklab.config.compose import compose
from outbreaklab.jobs.job import Job
from outbreaklab.runs.result import Result
from outbreaklab.sweeps.sweep import execute, run_grid


def run(*words: str, multirun: bool = False) -> Result:
    """Cross-validate a config. With `multirun`, comma-separated values span a grid."""
    return run_grid(words) if multirun else execute(Job(compose(words)))
