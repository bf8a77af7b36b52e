"""The `diff` command."""

from outbreaklab.config import Config
from outbreaklab.config.compose import compose
from outbreaklab.errors import UserError
from outbreaklab.registry import differences
from outbreaklab.runs.result import Result


def config(*words: str) -> Config:
    return compose([word for word in words if word.startswith("tracking.")])


def diff(*words: str) -> Result:
    """Compare two output folders or registered models."""
    references = [word for word in words if not word.startswith("tracking.")]
    if len(references) != 2:
        raise UserError("Name two output folders or registered models: outbreaklab diff A B")
    return differences.diff(references[0], references[1], config(*words)["tracking"])
