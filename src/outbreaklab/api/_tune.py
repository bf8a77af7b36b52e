"""The `tune` command."""

from outbreaklab.config import Config
from outbreaklab.runs.job import Job
from outbreaklab.runs.result import Result
from outbreaklab.search.tuning import execute, tuning_config


def config(*words: str) -> Config:
    return tuning_config(words)


def tune(*words: str) -> Result:
    """Search the model's `space`. An option that the words set is held at that value."""
    return execute(Job(config(*words)))
