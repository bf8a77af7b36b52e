"""A forecast as the files that its hub expects."""

from pathlib import Path

import numpy as np
import pandas as pd

from outbreaklab.files import write_csv
from outbreaklab.hubs.source import Hub
from outbreaklab.hubs.target_data import populations
from outbreaklab.hubs.tasks import read_tasks, task_columns
from outbreaklab.hubs.validation import faults_of
from outbreaklab.runs.job import Job
from outbreaklab.runs.metadata import team_of, write_metadata
from outbreaklab.runs.result import Result


def submission_name(job: Job, date: object) -> str:
    model = "{team_abbr}-{model_abbr}".format(**team_of(job))
    return f"model-output/{model}/{str(date)[:10]}-{model}.csv"


def write_submission(job: Job, hub: Hub, rows: pd.DataFrame, result: Result, folder: Path) -> None:
    """Write `rows`, whose first column is the round date, and the model's metadata. Check both."""
    clone = hub.clone()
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
    faults = faults_of(folder / name, clone, hub.known_offset())
    result.findings += [
        f"Submission: {out / name} ({'it has faults' if faults else 'valid'})",
        *faults,
    ]
    result.failed = bool(faults)
    write_metadata(job, clone, result, folder)
