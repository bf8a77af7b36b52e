"""The `benchmark` command."""

from outbreaklab.config.compose import compose
from outbreaklab.runs.result import Result
from outbreaklab.suites.command import SuiteJob, execute


def job(*words: str) -> SuiteJob:
    return SuiteJob(compose(words, model="ensemble"), words)


def benchmark(*words: str) -> Result:
    """Score `models`, or else `model`, on every bed of `suite`, beside the baseline."""
    return execute(job(*words))
