"""The steps of the DVC pipeline. How they depend on each other is in docs/dvc.md."""

import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from outbreaklab.config import Config
from outbreaklab.config.compose import compose
from outbreaklab.config.groups import choices
from outbreaklab.config.nested import flatten, read_config, write_config
from outbreaklab.core import storage
from outbreaklab.core.build import targets_in
from outbreaklab.core.workspace import workspace_sources
from outbreaklab.data.sources.base import Source
from outbreaklab.data.sources.download import Published, mirrored_at
from outbreaklab.errors import UserError
from outbreaklab.files import read_json, write_csv, write_json
from outbreaklab.hubs.source import PublishedHub
from outbreaklab.jobs.job import Datasets, Job
from outbreaklab.jobs.key import digest
from outbreaklab.report.folders import Folder
from outbreaklab.runs.result import Result
from outbreaklab.tracking.metrics import summary

_RESOLVED, _RAW, _PREPARED = Path("resolved"), Path("data/raw"), Path("data/prepared")
_INPUTS = Path("inputs")
_LARGEST_COMMITTED_TABLE = 20_000
# These quote the data, which is not ours to commit.
_EXCERPTS = ("repairs", "shap_values")


def resolve() -> None:
    """Write each experiment's config, and apart from it the part that decides its data."""
    changes, experiments = read_config(Path("params.yaml")), choices("experiment")
    if unknown := changes.keys() - experiments.keys():
        raise UserError(f"params.yaml names {min(unknown)}, but conf/experiment has no such file.")
    _RESOLVED.mkdir(exist_ok=True)
    for name, changed in changes.items():
        words = [f"{key}={_spelled(value)}" for key, value in flatten(changed or {}).items()]
        job = Job(compose([f"experiment={name}", *words]))
        for source in _sources(job):
            _require_tracked(name, source)
        _require_tracked_modules(name, job)
        write_config(job.config, _RESOLVED / f"{name}.yaml")
        described = {
            "sources": sorted({repr(source) for source in _sources(job)}),
            "submissions": list(job.scope.models),
            "code": digest(workspace_sources(type(source).__module__ for source in _sources(job))),
        }
        write_config(described, _RESOLVED / f"{name}.data.yaml")


def _spelled(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _jobs(job: Job) -> list[Job]:
    return list(job.parts().values()) or [job]


def _sources(job: Job) -> list[Source]:
    return [source for part in _jobs(job) for source in part.sources()]


def _require_tracked(name: str, source: Source) -> None:
    for path in source.parts():
        if isinstance(path, Path) and not Path(os.path.normpath(path)).is_relative_to(_INPUTS):
            raise UserError(
                f"Experiment {name} reads {path}, whose changes DVC would miss. "
                f"Move it under {_INPUTS}/."
            )


def _require_tracked_modules(name: str, job: Job) -> None:
    if not (modules := workspace_sources(targets_in(job.config))):
        return
    stages = read_config(Path("dvc.yaml"))["stages"].values()
    watched = [path for stage in stages for path in stage.get("do", stage).get("deps", ())]
    for module in modules:
        if not any(Path(module).is_relative_to(path) for path in watched):
            raise UserError(
                f"Experiment {name} uses {module}, whose changes DVC would miss. Move it under "
                "custom/, or add it to the deps of the run stage in dvc.yaml."
            )


def _config(name: str) -> Config:
    return read_config(_RESOLVED / f"{name}.yaml")


def download(name: str) -> None:
    """Copy the publishers' files into a mirror that DVC versions."""
    job = Job(_config(name))
    (_RAW / name).mkdir(parents=True, exist_ok=True)
    for part in (part for source in _sources(job) for part in source.parts()):
        if isinstance(part, Published):
            part.copy_to(_RAW / name)
    for own in _jobs(job):
        if isinstance(own.source, PublishedHub) and own.scope.models:
            own.source.clone_with_forecasts(own.scope.models)
            own.source.copy_to(_RAW / name, [f"model-output/{model}" for model in own.scope.models])
    (_RAW / name / "sources.txt").write_text(
        "".join(sorted({f"{s.name}\n" for s in _sources(job)}))
    )


def prepare(name: str) -> None:
    job = Job(_config(name))
    with mirrored_at(_RAW / name):
        for part in _jobs(job):
            part.digest()
    storage.save(job.datasets.loaded, _PREPARED / name)


def _by_fold(folds: pd.DataFrame, job: Job) -> pd.DataFrame:
    """The headline score with a column for each model, which is the shape that DVC plots."""
    wide = folds.pivot(index="fold", columns="model_id", values=job.problem.headline)
    return wide.assign(model=wide[job.model_name]).reset_index()


def run(name: str, execute: Callable[[Job], Result]) -> Result:
    folder = Path("experiments", name)
    config = _config(name) | {"out": str(folder / "output")}
    job = Job(config, Datasets(storage.load(_PREPARED / name)))
    with mirrored_at(_RAW / name):
        result = execute(job)
    shutil.copy(folder / "output/metrics.json", folder)
    write_json(summary(read_json(folder / "metrics.json")), folder / "headline.json")
    (folder / "tables").mkdir(exist_ok=True)
    for own in Folder(folder / "output").table_names():
        table = folder / "output" / f"{own}.csv"
        if table.stat().st_size <= _LARGEST_COMMITTED_TABLE and own not in _EXCERPTS:
            shutil.copy(table, folder / "tables")
    if "folds" in result.tables:
        write_csv(_by_fold(result.tables["folds"], job), folder / "tables/by_fold.csv")
    return result
