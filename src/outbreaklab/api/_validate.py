"""The `validate` command."""

from pathlib import Path

from outbreaklab.config import Config
from outbreaklab.config.compose import compose
from outbreaklab.errors import UserError, plural
from outbreaklab.hubs.source import Hub
from outbreaklab.hubs.validation import review
from outbreaklab.jobs.job import Job
from outbreaklab.runs.result import Result


def config(*words: str) -> Config:
    return compose([word for word in words if "=" in word and not Path(word).is_file()], data="hub")


def validate(*words: str) -> Result:
    """Check a submission or a metadata file against the hub in `data.path`, or against a named hub."""
    files = [word for word in words if "=" not in word or Path(word).is_file()]
    if len(files) != 1:
        raise UserError("Use: outbreaklab validate FILE data.path=HUB")
    hub = Job(config(*words)).source.current()
    if not isinstance(hub, Hub):
        raise UserError(
            "validate needs a hub: data.path=DIR, or a named one such as data=flusight."
        )
    faults, notes = review(Path(files[0]).expanduser(), hub.clone(), hub.known_offset())
    title = f"{files[0]} has {plural(len(faults), 'fault')}:" if faults else f"{files[0]} is valid."
    return Result(title=title, findings=faults, notes=notes, failed=bool(faults))
