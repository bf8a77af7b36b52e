"""The `compare` command."""

from outbreaklab.config import Config
from outbreaklab.jobs.job import Job
from outbreaklab.runs.result import Result
from outbreaklab.search.comparison import comparison_config, execute


def config(*words: str) -> Config:
    return comparison_config(words)


def compare(*words: str) -> Result:
    """Compare search methods at equal numbers of evaluations, over repeated seeds."""
    return execute(Job(config(*words)))
