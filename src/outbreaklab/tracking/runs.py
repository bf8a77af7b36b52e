"""Logging a finished output folder as an MLflow run."""

import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from outbreaklab.files import read_json, written
from outbreaklab.tracking.store import Tracking

if TYPE_CHECKING:
    from mlflow import MlflowClient

RECORD = "run.json"
_ID_TAG = "outbreaklab.id"
_LONGEST_PARAMETER = 6000
_FOLD_SCORES = re.compile(r"(relative_)?(wis|log_wis|mae|log_loss)|(?!relative_|delta_|unshared).*")


def finished_runs(root: Path) -> list[Path]:
    """The whole output folders at or under `root`, without those that are part of another."""
    if RECORD in written(root):
        return [root]
    inner = (path for path in sorted(root.glob("*/")) if not path.name.startswith("."))
    return [run for folder in inner if not folder.is_symlink() for run in finished_runs(folder)]


def log_folder(tracking: Tracking, folder: Path, parent: str | None = None) -> str:
    """Log a folder and its children, unless the store has them already. Returns the run's id."""
    with tracking.connect() as (client, experiment):
        return _log(client, experiment, folder, parent)


def _log(client: "MlflowClient", experiment: str, folder: Path, parent: str | None) -> str:
    from mlflow.entities import Metric, Param

    record = read_json(folder / RECORD)
    run_id, finished = _find_or_start(client, experiment, record, parent)
    if not finished:
        try:
            time = int(record["finished"] * 1000)
            client.log_batch(
                run_id,
                [
                    Metric(_key(key), value, time, step)
                    for key, value, step in _metrics(folder, record)
                ],
                [
                    Param(_key(k), str(v)[:_LONGEST_PARAMETER])
                    for k, v in record["parameters"].items()
                ],
            )
            _log_files(client, experiment, run_id, folder, record)
        except BaseException:
            client.set_terminated(run_id, "FAILED")
            raise
    for child in record["children"]:
        if RECORD in written(folder / child):
            _log(client, experiment, folder / child, run_id)
    if not finished:
        client.set_terminated(run_id, record["status"], int(record["finished"] * 1000))
    return run_id


def _find_or_start(
    client: "MlflowClient", experiment: str, record: dict[str, Any], parent: str | None
) -> tuple[str, bool]:
    """The run for a record, and whether it is whole. One that was cut short is continued."""
    identity = re.sub(r"\W", "", record["id"])
    for run in client.search_runs([experiment], f"tags.`{_ID_TAG}` = '{identity}'", max_results=1):
        if parent and run.data.tags.get("mlflow.parentRunId") != parent:
            client.set_tag(run.info.run_id, "mlflow.parentRunId", parent)
        return run.info.run_id, run.info.status == record["status"]
    tags = {
        _ID_TAG: identity,
        "mlflow.note.content": "\n\n".join(map(_markdown_text, record["notes"]))[:7000],
        "mlflow.source.git.commit": record["tags"].get("git_commit"),
        "mlflow.parentRunId": parent,
        **record["tags"],
        **{f"version.{name}": version for name, version in record["versions"].items()},
    }
    tags = {key: str(value) for key, value in tags.items() if value not in (None, "")}
    run = client.create_run(experiment, int(record["started"] * 1000), tags, record["name"][:250])
    return run.info.run_id, False


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>#|])", r"\\\1", text)


def _key(name: str) -> str:
    return re.sub(r"[^\w\-. ]|^\.|\.\.", "_", name)[:250]


def _metrics(folder: Path, record: dict[str, Any]) -> list[tuple[str, float, int]]:
    names = written(folder)
    totals = read_json(folder / "metrics.json") if "metrics.json" in names else {}
    points = [(key, value, 0) for key, value in totals.items()]
    if "folds.csv" in names:
        folds = pd.read_csv(folder / "folds.csv", dtype={"model_id": str}).set_index("fold")
        for model, rows in folds.groupby("model_id"):
            own = model == record["tags"]["model"]
            scores = [name for name in rows.select_dtypes("number") if _FOLD_SCORES.fullmatch(name)]
            for score in scores if own else [record["headline"]]:
                key = f"fold_{score}" if own else f"fold_{model}_{score}"
                points += [(key, value, fold) for fold, value in rows[score].items()]
    if "losses.csv" in names:
        for curve, values in pd.read_csv(folder / "losses.csv", index_col="step").items():
            points += [(f"loss_{curve}", value, step) for step, value in values.items()]
    return [(k, float(v), int(step)) for k, v, step in points if v is not None and math.isfinite(v)]


def _log_files(
    client: "MlflowClient", experiment: str, run_id: str, folder: Path, record: dict[str, Any]
) -> None:
    withheld = {*record["private"], *(Path(child).parts[0] for child in record["children"])}
    for name in sorted(set(written(folder)) - withheld):
        path = folder / name
        if name == "model":
            model = client.create_logged_model(experiment, "model", run_id)
            client.log_model_artifacts(model.model_id, str(path))
            client.finalize_logged_model(model.model_id, "READY")
            _link_model(client, run_id, model.model_id)
        elif path.is_dir():
            client.log_artifacts(run_id, str(path), name)
        else:
            client.log_artifact(run_id, str(path))


def _link_model(client: "MlflowClient", run_id: str, model_id: str) -> None:
    from mlflow.entities import LoggedModelOutput

    client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])
