"""A forecast as the files that its hub expects."""

from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from outbreaklab.core.rounds import Rounds
from outbreaklab.hubs.outputs import hub_targets, peak_targets, sample_rules
from outbreaklab.hubs.source import Hub
from outbreaklab.hubs.submissions import submission_path, with_task_ids, write_rows
from outbreaklab.hubs.target_data import populations
from outbreaklab.hubs.tasks import read_tasks, task_columns
from outbreaklab.hubs.validation import faults_of
from outbreaklab.issuing.issued import Issued
from outbreaklab.issuing.metadata import model_of, write_metadata
from outbreaklab.jobs.job import Job
from outbreaklab.runs.hub_targets import EVERY
from outbreaklab.runs.result import Result


def submission_name(job: Job, date: object) -> str:
    return submission_path(cast(Hub, job.source).clone(), model_of(job), str(date)[:10])


def write_submission(job: Job, hub: Hub, made: list[Issued], result: Result, folder: Path) -> None:
    """Write the result's forecast, any samples and the model's metadata. Check them."""
    clone, first = hub.clone(), made[0]
    name, out = (
        Path(submission_name(job, first.snapshot.origin.reference_date)),
        Path(str(result.out)),
    )
    rows = _within_listed_weeks(result.tables["forecast"], clone, result)
    values = rows["value"].astype(object)
    counted = {own.target for own in made if read_tasks(clone, own.target).counts}
    counted |= peak_targets(clone).keys() if first.target in counted else set()
    own = rows[(rows["output_type"] == "quantile") & rows["target"].isin(counted)]
    people = own["location"].map(populations(clone)).astype(float)
    values[own.index] = np.fmin(own["value"].round(), people - 1).astype(int)
    samples = [_samples(own, clone, result) for own in made]
    rows = pd.concat([rows.assign(value=values), *samples])
    rows = with_task_ids(rows, clone, name.name[:10], hub.filter)
    asked = [*task_columns(clone), "output_type", "output_type_id", "value"]
    (folder / name.parent).mkdir(parents=True)
    write_rows(rows[[column for column in rows if column in asked]], folder / name, clone)
    # First, since a submission is valid only beside its metadata.
    about_metadata = write_metadata(job, clone, result, folder)
    faults = faults_of(folder / name, clone, cast(Rounds, job.panel.rounds).offset)
    result.findings[:0] = [
        f"Submission: {out / name} ({'it has faults' if faults else 'valid'})",
        *faults,
        *about_metadata,
    ]
    result.failed |= bool(faults)


def _within_listed_weeks(rows: pd.DataFrame, clone: Path, result: Result) -> pd.DataFrame:
    """Without a peak's date if its weeks are not the hub's, as in a round of an earlier season."""
    for name, target in peak_targets(clone).items():
        own = rows["target"] == name
        if (
            target.dates
            and own.any()
            and set(rows["output_type_id"][own]) != set(map(str, target.dates))
        ):
            rows = rows[~own]
            result.notes.append(
                f"{name!r} is in forecast.csv but not in the submission: the hub takes only the weeks "
                f"from {target.dates[0]} to {target.dates[-1]}."
            )
    return rows


def _samples(issued: Issued, clone: Path, result: Result) -> pd.DataFrame | None:
    """As many as were asked for or as the hub requires, within its limits."""
    settings, rules = issued.job.settings, sample_rules(clone, issued.target)
    if rules is None or not (rules.required or settings.samples or settings.also == (EVERY,)):
        return None
    count = int(np.clip(settings.samples or 0, rules.fewest, rules.most))
    if settings.samples not in (None, count):
        result.notes.append(f"The submission has {count} samples, as the hub requires.")
    rows = issued.samples(count).rename(columns={"reference_date": issued.saved.round_column})
    if rules.by_location:
        rows["output_type_id"] += count * pd.factorize(rows["location"])[0]
    # Two targets are drawn apart, so their paths must not share ids.
    rows["output_type_id"] += hub_targets(clone).index(issued.target) * 10 ** len(str(len(rows)))
    values = rows["value"].round().astype(int) if rules.whole else rows["value"]
    return rows.assign(
        value=values.astype(object), output_type_id=rows["output_type_id"].astype(object)
    )
