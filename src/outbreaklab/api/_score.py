"""The `score` command."""

from outbreaklab.config.compose import compose
from outbreaklab.issuing.forecast_scores import execute
from outbreaklab.jobs.job import Job
from outbreaklab.runs.result import Result


def score(*words: str) -> Result:
    """Score each model beside the reference, and rank them by pairwise relative skill."""
    return execute(Job(compose(words)).with_current_data())
