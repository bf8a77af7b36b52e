"""A forecast as the files that its hub expects."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from outbreaklab.config.compose import write_config
from outbreaklab.errors import UserError, listed
from outbreaklab.files import read_json, write_csv
from outbreaklab.folders import Manifest, files_under
from outbreaklab.hubs.source import Hub
from outbreaklab.hubs.target_data import populations
from outbreaklab.hubs.tasks import read_tasks, task_columns
from outbreaklab.hubs.validation import faults_of
from outbreaklab.runs.job import Job
from outbreaklab.runs.result import Result


def team_of(job: Job) -> dict[str, object]:
    team = {
        "team_abbr": "outbreaklab",
        "model_abbr": re.sub(r"\W", "_", job.model_name),
    } | job.settings.team
    for key in ("team_abbr", "model_abbr"):
        if not re.fullmatch(r"[A-Za-z0-9_+]+", str(team[key])):
            raise UserError(f"team.{key}={team[key]} may hold only letters, digits, _ and +.")
    return team


def submission_name(job: Job, date: object) -> str:
    model = "{team_abbr}-{model_abbr}".format(**team_of(job))
    return f"model-output/{model}/{str(date)[:10]}-{model}.csv"


def write_submission(job: Job, hub: Hub, rows: pd.DataFrame, result: Result, folder: Path) -> None:
    """Write `rows`, whose first column is the round date, and the model's metadata. Check both."""
    clone, team = hub.clone(), team_of(job)
    name, out = Path(submission_name(job, rows.iloc[0, 0])), Path(str(result.out))
    values = rows["value"].astype(object)
    for target, own in rows[rows["output_type"] == "quantile"].groupby("target"):
        if read_tasks(clone, str(target)).counts:
            people = own["location"].map(populations(clone)).astype(float)
            values[own.index] = np.fmin(own["value"].round(), people - 1).astype(int)
    asked = [*task_columns(clone), "output_type", "output_type_id", "value"]
    (folder / name.parent).mkdir(parents=True)
    write_csv(
        rows.assign(value=values)[[column for column in rows if column in asked]],
        folder / name,
        digits=None,
    )
    metadata = f"model-metadata/{name.parent.name}.yml"
    existing = files_under(out, [f"model-metadata/{name.parent.name}.y*ml"])
    if theirs := [own for own in existing if not Manifest.of(out).owns(out, own)]:
        result.notes.append(f"The team's own {out / theirs[0]} is left as it is.")
    else:
        (folder / "model-metadata").mkdir()
        write_config(team, folder / metadata)
    faults = faults_of(folder / name, clone, hub.known_offset())
    result.findings += [
        f"Submission: {out / name} ({'it has faults' if faults else 'valid'})",
        *faults,
    ]
    result.failed = bool(faults)
    schema = clone / "hub-config" / "model-metadata-schema.json"
    if (
        absent := [key for key in read_json(schema).get("required", []) if key not in team]
        if schema.is_file() and not theirs
        else []
    ):
        result.notes.append(
            f"The hub also wants this metadata, each as team.KEY=...: {listed(absent, 20)}."
        )
