"""The `explain` command."""

from outbreaklab.explain.finished_runs import explain_run
from outbreaklab.runs.result import Result


def explain(*words: str) -> Result:
    """Explain the run in `from=FOLDER`, or each of its parts. Without one, run the config first."""
    return explain_run(words)
