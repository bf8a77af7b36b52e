"""Explaining the models in finished runs' folders."""

import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from outbreaklab.config.compose import compose
from outbreaklab.config.overrides import Override
from outbreaklab.core.build import construct
from outbreaklab.core.privacy import public_files, shared
from outbreaklab.errors import UserError
from outbreaklab.explain.explanation import Explanation
from outbreaklab.files import read_json
from outbreaklab.folders import written
from outbreaklab.jobs.job import Datasets, Job
from outbreaklab.runs.recording import claiming, recording
from outbreaklab.runs.result import Result
from outbreaklab.sweeps.sweep import execute as run
from outbreaklab.tracking.runs import RECORD, finished_runs, log_files, log_folder

_OWN_OPTION = re.compile(r"\+*(explain|out|tracking)(\.[\w.]+)?=")
_SHOWN_INPUTS = 5


def explain_run(words: Sequence[str]) -> Result:
    """Explain the run in `from=FOLDER`, or each of its parts. Without one, run the config first."""
    started = time.time()
    named = [word for word in words if word.startswith(("from=", "run=")) or Path(word).is_dir()]
    own = [word for word in words if word not in named and _OWN_OPTION.match(word)]
    rest = [word for word in words if word not in (*named, *own)]
    if named and rest:
        raise UserError(
            f"A finished run cannot take {rest[0]}. Give a folder or a config, not both."
        )
    given = compose([*rest, *own])
    options = dict(given.get("explain", {}))
    # An explanation's own config names the run that it explained.
    if (explained := options.pop("from", None)) and len(rest) == 1:
        named = [f"from={explained}"]
    explanation = construct(Explanation, options, "explain")
    if named:
        folder = _run_in(
            Path(named[0] if Path(named[0]).is_dir() else Override.parse(named[0]).text)
        )
    else:
        tracking = [word for word in own if "tracking" in word.partition("=")[0]]
        folder = Path(str(run(Job(compose([*rest, *tracking, "analyses=[]"]))).out))
    config = compose([str(folder / "config.yaml"), *own])
    config |= {"tracking": given["tracking"]} if explained else {}
    job = Job(config | {"explain": options | {"from": str(folder)}})
    result = Result(
        title=f"What drives {job.name}", out=job.out("explain", read_json(folder / RECORD)["id"])
    )
    if result.out and result.out.resolve() == folder.resolve():
        raise UserError(
            f"out={folder} would replace the run that is explained. Choose another folder."
        )
    out = cast(Path, result.out)
    with claiming(job, "explain", out), recording(job, "explain", result, started) as record:
        runs, record.name = _explainable(folder, job.datasets), f"explain {job.name}"
        record.tags = {
            "data_hash": " ".join(dict.fromkeys(own.data_hash() for own, _ in runs.values()))
        }
        explanation.write(runs, result, record.folder)
        importance = result.tables["shap_importance"]
        result.table = importance.groupby("run", sort=False).head(
            _SHOWN_INPUTS if importance["run"].nunique() > 1 else 15
        )
    if job.tracking.enabled and result.out:
        result.run_id = log_folder(job.tracking, folder)
        with job.tracking.connect() as (client, _):
            public = shared(read_json(out / RECORD), written(out)).files
            names = public_files(public, [RECORD, "config.yaml"])
            log_files(client, result.run_id, out, names, "explanation")
    return result


def _run_in(root: Path) -> Path:
    found = finished_runs(root.expanduser())
    if len(found) != 1:
        raise UserError(
            f"{root} holds {len(found)} finished runs. Name the folder of one with from=FOLDER."
        )
    return found[0]


def _explainable(folder: Path, datasets: Datasets) -> dict[str, tuple[Job, Path]]:
    parent = read_json(folder / RECORD)
    runs = {}
    for out in [folder / child for child in parent["children"]] or [folder]:
        if not {"scores.parquet", "forecast.csv"} & set(written(out)):
            raise UserError(
                f"{out} was not made by `run`, `tune` or `forecast`, so it has no model."
            )
        record, job = read_json(out / RECORD), Job(compose([str(out / "config.yaml")]), datasets)
        # Format 1 hashed the values alone.
        if record["tags"]["data_hash"] not in (job.data_hash(), job.dataset.values_fingerprint()):
            raise UserError(
                f"{job.dataset.name} has changed since the run in {out}. Run it again first."
            )
        runs[record["name"].removeprefix(parent["name"]).strip()] = job, out
    return runs
