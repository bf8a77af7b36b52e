"""Writing a command's output folder, with its provenance, and logging it."""

import platform
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from outbreaklab.api.job import Job
from outbreaklab.api.result import Result
from outbreaklab.config.compose import flatten, write_config
from outbreaklab.errors import UserError
from outbreaklab.files import publishing, write_csv, write_json
from outbreaklab.search.wording import without_password
from outbreaklab.tracking.registry import register
from outbreaklab.tracking.runs import RECORD, log_folder

_PACKAGES = (
    *("outbreaklab", "numpy", "pandas", "torch", "lightning", "scikit-learn"),
    *("xgboost", "xgboost-cpu", "mlflow", "hydra-core"),
)


@dataclass(kw_only=True)
class Record:
    """What `run.json` says beyond the config. `folder` is where to put further files.

    Attributes:
        id: Folders with the same id are logged as one run.
        headline: The score that is logged for every model's folds.
        private: Files that describe individuals, and so stay out of MLflow.
        children: Folders, relative to this one, that are logged as child runs.
    """

    folder: Path
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    tags: dict[str, Any] = field(default_factory=dict)
    headline: str | None = None
    private: list[str] = field(default_factory=list)
    children: list[str] = field(default_factory=list)
    status: str = "FINISHED"


@contextmanager
def recording(job: Job, command: str, result: Result, started: float) -> Iterator[Record]:
    """Publish `result.out` whole, with the tables and metrics that `result` holds at the end."""
    assert result.out is not None
    config: dict[str, Any] = job.saved_config() | {"command": command}
    if address := config["search"].get("storage"):
        config["search"]["storage"] = without_password(str(address))
    with publishing(result.out) as folder:
        record = Record(folder=folder)
        yield record
        result.notes = list(dict.fromkeys(result.notes))
        write_config(config, folder / "config.yaml")
        for name, table in result.tables.items():
            write_csv(table, folder / f"{name}.csv")
        if result.metrics:
            write_json(result.metrics, folder / "metrics.json")
        tags = {"command": command, "data": job.source.name, "model": job.model_name}
        content = vars(record) | {
            "name": job.name,
            "title": result.title,
            "started": started,
            "finished": time.time(),
            "tags": tags | git_state() | record.tags,
            "versions": _versions(),
            "parameters": {k: v for k, v in flatten(config).items() if ".space." not in k},
            "notes": [*result.findings, *result.notes],
        }
        del content["folder"]
        write_json(content, folder / RECORD)


def tracked(job: Job, result: Result) -> Result:
    """Log a finished result to MLflow, if tracking is on."""
    if job.tracking.enabled and result.out:
        try:
            result.run_id = log_folder(job.tracking, result.out)
        except UserError as error:
            raise UserError(
                f"{error}\nThe results are whole in {result.out}. Log them later with: "
                f"outbreaklab ui from={result.out}"
            ) from error
        if job.settings.register:
            result.findings.append(
                f"Registered as {register(job.tracking, result.run_id, job.settings.register)}."
            )
    return result


def git_state() -> dict[str, Any]:
    try:
        status = subprocess.run(
            ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno"],
            capture_output=True,
            check=True,
        ).stdout.splitlines()
    except (OSError, subprocess.CalledProcessError):
        return {"git_commit": "none"}
    dirty = any(not line.startswith(b"#") for line in status)
    return {"git_commit": status[0].split()[-1].decode(), "git_dirty": str(dirty).lower()}


@cache
def _versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            continue
    return found
