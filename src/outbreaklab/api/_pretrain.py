"""The `pretrain` command."""

from outbreaklab.config.compose import compose
from outbreaklab.errors import UserError
from outbreaklab.runs.pretraining import PretrainingJob, execute
from outbreaklab.runs.result import Result

_OF_OTHER_COMMANDS = ("data", "model", "transfer", "cv", "score", "search", "horizon", "register")


def job(*words: str) -> PretrainingJob:
    for word in words:
        if (key := word.partition("=")[0]).lstrip("+").partition(".")[0] in _OF_OTHER_COMMANDS:
            raise UserError(f"pretrain has no option {key}. It reads corpus=, until= and recipe.*.")
    return PretrainingJob(compose(words))


def pretrain(*words: str) -> Result:
    """Train weights for `model=foundation` on simulations and, up to `until`, on a `corpus`."""
    return execute(job(*words))
