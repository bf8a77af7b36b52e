"""The `tune` command."""

from outbreaklab.jobs.job import Job
from outbreaklab.runs.result import Result
from outbreaklab.search.dataset_tuning import DatasetTuning
from outbreaklab.search.suite_tuning import SuiteTuning
from outbreaklab.search.tuning import execute, tuning_config
from outbreaklab.suites.command import SuiteJob


def job(*words: str) -> Job:
    config = tuning_config(words)
    return SuiteJob(config, words) if "suite" in config else Job(config)


def tune(*words: str) -> Result:
    """Search the model's `space`. An option that the words set is held at that value.

    With `suite=`, the search is over all of its beds.
    """
    made = job(*words)
    return execute(SuiteTuning(made) if isinstance(made, SuiteJob) else DatasetTuning(made))
