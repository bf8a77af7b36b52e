"""The `score` command."""

from outbreaklab.config.compose import compose
from outbreaklab.runs.forecast_scores import execute
from outbreaklab.runs.job import Job
from outbreaklab.runs.result import Result


def score(*words: str) -> Result:
    """Score each model on the tasks that it shares with the reference model."""
    return execute(Job(compose(words)))
