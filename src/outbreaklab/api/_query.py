"""The `query` command."""

from outbreaklab.queries.query import answer
from outbreaklab.runs.result import Result


def query(*words: str) -> Result:
    """With `from=RUN`, a network's probabilities given `query.given.*`; otherwise the checklist."""
    return answer(words)
