"""The `validate` command."""

from pathlib import Path

from outbreaklab.api.job import Job
from outbreaklab.api.result import Result
from outbreaklab.config.compose import compose
from outbreaklab.data.hub.validation import faults_of
from outbreaklab.data.sources.hub import Hub
from outbreaklab.errors import UserError


def validate(*words: str) -> Result:
    """Check a submission file against the hub in `data.path`, or against a named hub."""
    files = [word for word in words if "=" not in word or Path(word).is_file()]
    if len(files) != 1:
        raise UserError("Use: outbreaklab validate FILE data.path=HUB")
    hub = Job(compose([word for word in words if word not in files], data="hub")).source
    if not isinstance(hub, Hub):
        raise UserError(
            "validate needs a hub: data.path=DIR, or a named one such as data=flusight."
        )
    faults = faults_of(Path(files[0]).expanduser(), hub.clone(), hub.known_offset())
    title = (
        f"{files[0]} has {len(faults)} fault{'s' * (len(faults) > 1)}:"
        if faults
        else f"{files[0]} is valid."
    )
    return Result(title=title, findings=faults, failed=bool(faults))
