"""Running jobs on an executor, whose workers may have no access to this machine's disk."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from outbreaklab.api.experiment import run_one
from outbreaklab.api.job import Job
from outbreaklab.api.result import Result
from outbreaklab.config.build import construct
from outbreaklab.errors import UserError
from outbreaklab.executor import Executor
from outbreaklab.files import written


@dataclass(frozen=True)
class Packed:
    """A finished run, with the content of its folder by relative path."""

    result: Result
    files: dict[str, bytes]

    def unpack(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


def run_packed(job: Job) -> Packed:
    with tempfile.TemporaryDirectory(prefix="outbreaklab-") as name:
        folder = Path(name)
        result = run_one(job, folder)
        entries = (folder / entry for entry in written(folder))
        paths = (path for entry in entries for path in (entry, *entry.rglob("*")) if path.is_file())
        return Packed(result, {p.relative_to(folder).as_posix(): p.read_bytes() for p in paths})


def executor_of(job: Job) -> Executor:
    return construct(Executor, job.settings.executor, "executor")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep other commands from resuming the work in `folder` while this one does it."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / ".running.lock", timeout=0))
        except Timeout as error:
            raise UserError(
                f"Another command is working in {folder}. Wait for it, or choose another out=."
            ) from error
        for unfinished in folder.glob(".writing-*"):
            shutil.rmtree(unfinished)
        yield
