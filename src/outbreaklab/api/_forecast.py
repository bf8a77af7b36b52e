"""The `forecast` command."""

from outbreaklab.config import Config
from outbreaklab.config.compose import compose
from outbreaklab.issuing.forecasting import execute
from outbreaklab.jobs.job import Job
from outbreaklab.runs.result import Result


def config(*words: str) -> Config:
    return compose(words, model="ensemble")


def forecast(*words: str) -> Result:
    """Fit on everything known, and forecast the steps after it or a hub's next round."""
    return execute(Job(config(*words)).with_newest_data())
