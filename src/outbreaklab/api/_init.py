"""The `init` command."""

from outbreaklab.runs.result import Result
from outbreaklab.runs.workspace import make_workspace


def init(*words: str) -> Result:
    """Make a workspace in the working directory, or in a named folder. No file is overwritten."""
    return make_workspace(words)
