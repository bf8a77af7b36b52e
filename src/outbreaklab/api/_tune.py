"""The `tune` command."""

from outbreaklab.runs.benchmark.command import SuiteJob
from outbreaklab.runs.job import Job
from outbreaklab.runs.result import Result
from outbreaklab.search import suite_tuning
from outbreaklab.search.tuning import execute, tuning_config


def job(*words: str) -> Job:
    config = tuning_config(words)
    return SuiteJob(config, words) if "suite" in config else Job(config)


def tune(*words: str) -> Result:
    """Search the model's `space`. An option that the words set is held at that value.

    With `suite=`, the search is over all of its beds.
    """
    made = job(*words)
    return suite_tuning.execute(made) if isinstance(made, SuiteJob) else execute(made)
