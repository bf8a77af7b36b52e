"""Running jobs on an executor, whose workers may have no access to this machine's disk."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from outbreaklab.config.nested import flatten
from outbreaklab.core.build import construct
from outbreaklab.core.workspace import write_files
from outbreaklab.executor import Executor
from outbreaklab.folders import written
from outbreaklab.jobs.job import Job
from outbreaklab.runs.experiment import run_one
from outbreaklab.runs.result import Result


@dataclass(frozen=True)
class Packed:
    """A finished run, with the content of its folder by relative path."""

    result: Result
    files: dict[str, bytes]

    def unpack(self, folder: Path) -> None:
        write_files(self.files, folder)


def run_packed(job: Job) -> Packed:
    with tempfile.TemporaryDirectory(prefix="outbreaklab-") as name:
        folder = Path(name)
        result = run_one(job, folder)
        return Packed(result, {file: (folder / file).read_bytes() for file in written(folder)})


def executor_of(job: Job, *children: Job) -> Executor:
    """The job's executor, which asks for a GPU if it or any of its `children` trains on one."""
    options = (pair for own in (job, *children) for pair in flatten(own.config).items())
    asked = {value for key, value in options if key.endswith(".accelerator")}
    gpus = 1 if asked & {"gpu", "cuda"} else "auto" if "auto" in asked else None
    return construct(Executor, {"gpus": gpus} | job.settings.executor, "executor")
