"""The `rank` command."""

from outbreaklab.config import Config
from outbreaklab.config.compose import compose
from outbreaklab.jobs.job import Job
from outbreaklab.queries.ranking import execute
from outbreaklab.runs.result import Result


def config(*words: str) -> Config:
    return compose(words, data="variant_table")


def rank(*words: str) -> Result:
    """Score and rank a table's alternatives, within each `data.group` if it has one."""
    return execute(Job(config(*words)))
