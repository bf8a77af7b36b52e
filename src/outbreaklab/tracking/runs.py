"""Logging a finished output folder as an MLflow run."""

import hashlib
import json
import math
import os
import platform
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from outbreaklab.core.privacy import Shared, public_files, shared
from outbreaklab.core.workspace import write_files
from outbreaklab.files import read_csv, read_json
from outbreaklab.folders import written
from outbreaklab.tracking.metrics import curve_name, logged_names
from outbreaklab.tracking.store import Tracking, release_locks
from outbreaklab.tracking.trials import LONGEST_PARAMETER, PARENT_TAG, TRIALS, TrialRuns, valid_key

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

RECORD = "run.json"
_ID_TAG = "outbreaklab.id"
_PLACE_TAG = "outbreaklab.place"
_OWN_TAGS = "tracking.tags."
_LONGEST_DIGEST = 32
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
        run_id = _log(client, experiment, folder, parent)
        _close_abandoned(client, experiment, folder)
        return run_id


class LiveRun:
    """A search's run while it is under way. `log_folder` completes it from the same `id`."""

    def __init__(self, tracking: Tracking, folder: Path, identity: str, name: str) -> None:
        self.tracking, self.folder = tracking, folder
        self.record = {"id": identity, "name": name, "started": time.time()}
        self.children: TrialRuns | None = None
        self.begun = False

    def log(self, trials: Sequence[dict[str, Any]]) -> None:
        """Add those of `trials` that MLflow lacks."""
        self.begun = True
        with self.tracking.connect() as (client, experiment):
            if self.children is None:
                run_id = _find_or_start(client, experiment, self.folder, self.record).info.run_id
                client.update_run(run_id, "RUNNING")
                self.children = TrialRuns(client, experiment, run_id)
            self.children.log(client, trials)

    def end(self, trials: Sequence[dict[str, Any]], status: str) -> None:
        """Close a search that stopped early, wherever its logging had got to."""
        self.children = None
        self.log(trials)
        with self.tracking.connect() as (client, experiment):
            run = _find_or_start(client, experiment, self.folder, self.record)
            client.set_terminated(run.info.run_id, status)


def _log(client: MlflowClient, experiment: str, folder: Path, parent: str | None) -> str:
    from mlflow.entities import Metric, Param, RunTag

    record = read_json(folder / RECORD)
    run = _find_or_start(client, experiment, folder, record, parent)
    public = shared(record, written(folder))
    parameters = {valid_key(k): str(v)[:LONGEST_PARAMETER] for k, v in public.parameters.items()}
    if any(parameters.get(k) != v for k, v in run.data.params.items() if k.startswith("model.")):
        run = _replaced(
            client, run, lambda: _find_or_start(client, experiment, folder, record, parent)
        )
    run_id, finished = run.info.run_id, int(record["finished"] * 1000)
    whole = run.info.status == record["status"] and run.info.end_time >= finished
    try:
        if not whole:
            # MLflow refuses to change a parameter, which a search's larger budget would do.
            new = {k: v for k, v in parameters.items() if k not in run.data.params}
            client.log_batch(
                run_id,
                [Metric(k, v, finished, step) for k, v, step in _metrics(folder, record)],
                [Param(key, value) for key, value in new.items()],
                [RunTag(key, value) for key, value in _tags(record, public).items()],
            )
            _log_datasets(client, run_id, record.get("datasets", []))
            _log_files(client, experiment, run_id, folder, public.files)
            if TRIALS in public.files:
                trials = read_json(folder / TRIALS)["trials"]
                TrialRuns(client, experiment, run_id).log(client, trials)
        for child in record["children"]:
            if RECORD in written(folder / child):
                _log(client, experiment, folder / child, run_id)
    except BaseException as error:
        release_locks(error)
        if not whole:
            client.set_terminated(run_id, "KILLED")
        raise
    if not whole:
        client.set_terminated(run_id, record["status"], finished)
    return run_id


def _replaced(client: MlflowClient, run: Run, start: Callable[[], Run]) -> Run:
    """A resumed search has a new winner. MLflow's parameters are final, so it takes a new run."""
    client.delete_run(run.info.run_id)
    new, query = start(), f"tags.`{PARENT_TAG}` = '{run.info.run_id}'"
    while children := client.search_runs([run.info.experiment_id], query):
        for child in children:
            client.set_tag(child.info.run_id, PARENT_TAG, new.info.run_id)
    return new


def _find_or_start(
    client: MlflowClient,
    experiment: str,
    folder: Path,
    record: dict[str, Any],
    parent: str | None = None,
) -> Run:
    """The run for a record. One that was cut short is continued."""
    identity = re.sub(r"\W", "", record["id"])
    for run in client.search_runs([experiment], f"tags.`{_ID_TAG}` = '{identity}'", max_results=1):
        if parent and run.data.tags.get(PARENT_TAG) != parent:
            client.set_tag(run.info.run_id, PARENT_TAG, parent)
        return run
    tags = {_ID_TAG: identity, _PLACE_TAG: _place(folder.parent if parent else folder)}
    tags |= {PARENT_TAG: parent} if parent else {}
    return client.create_run(experiment, int(record["started"] * 1000), tags, record["name"][:250])


def _place(folder: Path) -> str:
    """Tells the runs of one output folder from all others, without giving its path away."""
    return hashlib.sha256(os.fsencode(f"{platform.node()} {folder.resolve()}")).hexdigest()[:16]


def _close_abandoned(client: MlflowClient, experiment: str, folder: Path) -> None:
    """A command that was killed while it logged this folder left its run open."""
    query = f"attributes.status = 'RUNNING' and tags.`{_PLACE_TAG}` = '{_place(folder)}'"
    for run in client.search_runs([experiment], query):
        client.set_terminated(run.info.run_id, "KILLED")


def _tags(record: dict[str, Any], public: Shared) -> dict[str, str]:
    tags = {
        "mlflow.note.content": "\n\n".join(map(_markdown_text, public.notes))[:7000],
        "mlflow.source.git.commit": record["tags"].get("git_commit"),
        **{
            key.removeprefix(_OWN_TAGS): str(value).lower() if isinstance(value, bool) else value
            for key, value in public.parameters.items()
            if key.startswith(_OWN_TAGS) and not key.startswith(f"{_OWN_TAGS}outbreaklab.")
        },
        **record["tags"],
        **{f"version.{name}": version for name, version in record["versions"].items()},
    }
    return {valid_key(key): str(value) for key, value in tags.items() if value not in (None, "")}


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>#|])", r"\\\1", text)


def _metrics(folder: Path, record: dict[str, Any]) -> list[tuple[str, float, int]]:
    names = written(folder)
    stored = read_json(folder / "metrics.json") if "metrics.json" in names else {}
    totals = {valid_key(key): value for key, value in stored.items()}
    curves: list[tuple[str, Any, Any]] = []
    others = []
    if "folds.csv" in names:
        folds = read_csv(folder / "folds.csv", ["model_id"]).set_index("fold")
        for model, rows in folds.groupby("model_id"):
            own = model == record["tags"]["model"]
            others += [] if own else [valid_key(str(model))]
            scores = [name for name in rows.select_dtypes("number") if _FOLD_SCORES.fullmatch(name)]
            for score in scores if own else [record["headline"]]:
                key = f"fold_{score}" if own else f"fold_{model}_{score}"
                curves += [(key, value, fold) for fold, value in rows[score].items()]
    if "losses.csv" in names:
        for curve, values in read_csv(folder / "losses.csv").set_index("step").items():
            curves += [(f"loss_{curve}", value, step) for step, value in values.items()]
    points = [(logged, totals[key], 0) for key, logged in logged_names(totals, others).items()]
    points += [(curve_name(valid_key(key)), value, step) for key, value, step in curves]
    return [(k, float(v), int(step)) for k, v, step in points if v is not None and math.isfinite(v)]


def _log_datasets(client: MlflowClient, run_id: str, datasets: list[dict[str, str]]) -> None:
    from mlflow.entities import Dataset, DatasetInput, InputTag

    inputs = [
        DatasetInput(
            Dataset(
                own["name"],
                own["digest"][:_LONGEST_DIGEST],
                "local" if "path" in own else "code",
                json.dumps(
                    {"uri": own["path"]} if "path" in own else {"tags": {"data": own["name"]}}
                ),
            ),
            [
                InputTag("mlflow.data.context", own["context"]),
                *([InputTag("dvc_hash", own["dvc_hash"])] if "dvc_hash" in own else []),
            ],
        )
        for own in datasets
    ]
    if inputs:
        client.log_inputs(run_id, inputs)


def _log_files(
    client: MlflowClient, experiment: str, run_id: str, folder: Path, public: list[str]
) -> None:
    if "model/MLmodel" in public:
        model = client.create_logged_model(experiment, "model", run_id)
        client.log_model_artifacts(model.model_id, str(folder / "model"))
        client.finalize_logged_model(model.model_id, "READY")
        _link_model(client, run_id, model.model_id)
    log_files(client, run_id, folder, public_files(public, ["model"]))


def log_files(
    client: MlflowClient,
    run_id: str,
    folder: Path,
    names: Sequence[str],
    under: str | None = None,
) -> None:
    """Log just these files, since the folder may also hold the user's own."""
    with tempfile.TemporaryDirectory() as chosen:
        write_files({name: (folder / name).read_bytes() for name in names}, Path(chosen))
        client.log_artifacts(run_id, chosen, under)


def _link_model(client: MlflowClient, run_id: str, model_id: str) -> None:
    from mlflow.entities import LoggedModelOutput

    client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])
