"""Writing a command's output folder, with its provenance, and logging it."""

import platform
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from outbreaklab.config.groups import choices
from outbreaklab.config.nested import flatten, write_config
from outbreaklab.core.build import REFERENCE, targets_in
from outbreaklab.core.privacy import labels_identify, private_files
from outbreaklab.core.storage import FORMAT_VERSION
from outbreaklab.core.workspace import source_digests, workspace_sources
from outbreaklab.errors import UserError, command_line, without_password
from outbreaklab.files import write_csv, write_json
from outbreaklab.folders import claimed, files_under, publishing
from outbreaklab.jobs.job import Job
from outbreaklab.jobs.lineage import datasets_of
from outbreaklab.jobs.provenance import git_state
from outbreaklab.runs.result import Result
from outbreaklab.tracking.registry import SCHEME, register
from outbreaklab.tracking.runs import RECORD, log_folder

_PACKAGES = (
    *("outbreaklab", "numpy", "pandas", "torch", "lightning", "scikit-learn"),
    *("xgboost", "xgboost-cpu", "mlflow", "hydra-core"),
)
_WITHOUT_MODEL = ("rank", "score", "compare", "data")
_RECORD = ("config.yaml", RECORD, "metrics.json")
_SCORES = (
    *(
        "leaderboard.csv",
        "folds.csv",
        "paired.csv",
        "scores_by_*.csv",
        "scores_of_*.csv",
        "losses.csv",
        "fallbacks.csv",
        "pit.csv",
        "worst_forecasts.csv",
        "repairs.csv",
    ),
    *(
        "predictions.parquet",
        "scores.parquet",
        "calibration.csv",
        "edges.csv",
        "probability_by_target.csv",
        "model",
        "network",
    ),
    *(
        f"plots/{name}.png"
        for name in (
            "fan_chart",
            "phases_and_pit",
            "worst_forecasts",
            "scores",
            "losses",
            "calibration",
            "graph",
            "probability_by_target",
        )
    ),
)
_PLANNED = {
    "run": (*_RECORD, *_SCORES),
    "tune": (
        *_RECORD,
        *_SCORES,
        "best.yaml",
        *("beds.csv", "summary.csv", "trials.csv", "trials.json"),
        *(
            f"plots/{name}.png"
            for name in ("history", "importance", "parallel_coordinates", "pareto")
        ),
    ),
    "forecast": (
        "config.yaml",
        RECORD,
        "forecast.csv",
        "summary.csv",
        "nowcast.csv",
        *("outlook.csv", "intensity.csv", "reproduction.csv", "what_if.csv", "averted.csv"),
        *("occupancy.csv", "changes.csv"),
        *(f"plots/{name}.png" for name in ("reproduction", "what_if", "occupancy")),
        "samples.parquet",
        "observed.parquet",
        "brief.html",
        "repairs.csv",
        "model",
        "plots/fan_chart*.png",
    ),
    "compare": (
        *_RECORD,
        "comparison.csv",
        "ranks.csv",
        "searches.csv",
        "convergence.csv",
        "bias.csv",
        "trials.json",
        "plots/ranks.png",
        "plots/*_by_*s.png",
    ),
    "explain": ("config.yaml", RECORD, "shap_*.csv", "rows", "plots/shap_*.png"),
    "rank": (
        *_RECORD,
        "ranking.csv",
        "weights.csv",
        *(f"plots/{name}.png" for name in ("ranking", "stability", "weights", "rpi")),
    ),
    "score": (*_RECORD, "scores.csv", "scores_by_*.csv", "scores_of_*.csv"),
}
"""What each command may write. An analysis' own files are checked when they are published."""


@dataclass(kw_only=True)
class Record:
    """What `run.json` says beyond the config. `folder` is where to put further files.

    Args:
        name: By default its `run_name`.
        id: Folders with the same id are logged as one run.
        headline: The score that is logged for every model's folds.
        with_rows: Files from which training rows could be read. `core.privacy` decides on them.
        parameters: Options that MLflow shows in place of the config's, since they gave the scores.
        children: Folders, relative to this one, that are logged as child runs.
    """

    folder: Path
    name: str
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    tags: dict[str, Any] = field(default_factory=dict)
    headline: str | None = None
    with_rows: list[str] = field(default_factory=list)
    parameters: dict[str, Any] = field(default_factory=dict)
    children: list[str] = field(default_factory=list)
    status: str = "FINISHED"


@contextmanager
def claiming(job: Job, command: str, out: Path, *also: str) -> Iterator[None]:
    """Hold `out` for a command. It refuses at once if that could cost a file or change an input."""
    planned = _PLANNED.get(command, ())
    if job.settings.register:
        _require_model(job, "model" in planned and not job.settings.parts)
    runs = (Path(run).expanduser() for run in job.scope.runs)
    with claimed(out, command, [*planned, *also], [*job.input_files(), *runs]):
        yield


def _require_model(job: Job, saves_one: bool) -> None:
    name = job.settings.register
    if not saves_one:
        raise UserError(f"register={name} needs one model, from `run`, `forecast` or `tune`.")
    if labels_identify([job.dataset, *job.donors]):
        raise UserError(
            f"register={name}: the labels in {job.dataset.name} may identify people, so its model "
            "stays out of MLflow. If they do not, set data.individuals=false."
        )


def code_state(job: Job) -> dict[str, str]:
    return git_state([*job.input_files(), *map(Path, workspace_sources(targets_in(job.config)))])


def run_name(job: Job, command: str) -> str:
    """In MLflow and the report. It tells commands apart, unless the user named the run."""
    if command in _WITHOUT_MODEL and not job.settings.name:
        return f"{command} {job.source.name}"
    is_named = job.settings.name and job.settings.name not in choices("experiment")
    return job.name if is_named or command not in ("tune", "forecast") else f"{command} {job.name}"


@contextmanager
def recording(
    job: Job, command: str, result: Result, started: float, origin: str | None = None
) -> Iterator[Record]:
    """Publish `result.out` whole, with the tables and metrics that `result` holds at the end."""
    assert result.out is not None
    config: dict[str, Any] = job.saved_config() | {"command": command}
    if address := config["search"].get("storage"):
        config["search"]["storage"] = without_password(str(address))
    with publishing(result.out, command, origin) as folder:
        record = Record(folder=folder, name=run_name(job, command))
        yield record
        result.notes = list(dict.fromkeys(result.notes))
        write_config(config, folder / "config.yaml")
        for name, table in result.tables.items():
            if not (path := folder / f"{name}.csv").exists():
                write_csv(table, path)
        if result.metrics:
            write_json(result.metrics, folder / "metrics.json")
        parameters = flatten(config | record.parameters)
        datasets, files = job.datasets.loaded.values(), files_under(folder)
        tags = {"command": command, "data": job.source.name, "model": job.model_name}
        lineage, reference = datasets_of(job), config.get("model", {}).get(REFERENCE, {})
        tags |= {key: own[key] for own in lineage for key in own.keys() & {"dvc_hash"}}
        tags |= {"reference": reference["address"]} if reference else {}
        content = vars(record) | {
            "datasets": lineage,
            "code": source_digests(targets_in(job.config)),
            "format_version": FORMAT_VERSION,
            "private": sorted({*private_files(datasets, files, parameters, record.with_rows)}),
            "title": result.title,
            "location_names": result.location_names,
            "started": started,
            "finished": time.time(),
            "tags": tags | record.tags | code_state(job),
            "versions": _versions(),
            "parameters": {k: v for k, v in parameters.items() if ".space." not in k},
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
                + command_line("ui", f"from={result.out}")
            ) from error
        if entry := job.settings.register:
            address, entry = register(job.tracking, result.run_id, entry), f"{SCHEME}{entry}"
            result.findings.append(
                f"Registered as {address}{f' and {entry}' if '@' in entry else ''}."
            )
    return result


@cache
def _versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            continue
    return found
