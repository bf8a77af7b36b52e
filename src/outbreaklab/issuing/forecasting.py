"""Fitting on all that is known, and forecasting the steps after it or a hub's next round."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from outbreaklab.core import Forecast
from outbreaklab.core.forecast import TASK_KEYS
from outbreaklab.data.sources.download import fetching_once
from outbreaklab.derived.paths import quantiles_of
from outbreaklab.derived.peaks import INTERVALS, Peaks
from outbreaklab.errors import UserError, listed
from outbreaklab.evaluation.progress import part
from outbreaklab.files import write_csv
from outbreaklab.hubs.outputs import PeakTarget
from outbreaklab.hubs.source import Hub
from outbreaklab.issuing.answer_tables import answer_notes, answer_tables
from outbreaklab.issuing.briefing import brief_of
from outbreaklab.issuing.identity import OBSERVED, observed_rows
from outbreaklab.issuing.issued import Issued, origin_of
from outbreaklab.issuing.metadata import team_of
from outbreaklab.issuing.submission import submission_name, write_submission
from outbreaklab.issuing.track_record import TrackRecord
from outbreaklab.jobs.job import Job
from outbreaklab.runs.experiment import add_repairs, keep_model, provenance
from outbreaklab.runs.hub_targets import FurtherTargets, season_of
from outbreaklab.runs.predictions import write_samples
from outbreaklab.runs.recording import claiming, recording, tracked
from outbreaklab.runs.result import Result

_OF_THE_FIRST = dict.fromkeys(("what_if", "stay", "capacity", "occupancy"))
_EXACT_TABLES = ("forecast", "summary", "nowcast", "what_if")


def issue(job: Job) -> tuple[Result, list[Issued]]:
    """The forecast in memory, with an entry for each quantile target."""
    further = FurtherTargets.of(job)
    first = Issued.of(job, job.model_name)
    made, origin, known = [first], first.snapshot.origin, first.snapshot.known
    for target in further.own:
        other = job.changed(
            {"data": {"target": target}, "round": str(origin.reference_date)} | _OF_THE_FIRST
        )
        try:
            made.append(Issued.of(other.with_newest_data(), f"{job.model_name} ({target})"))
        except UserError as error:
            if target in job.settings.also:
                raise
            first.notes.append(f"also=[all] leaves out {target!r}. {error}")
    parts = {
        "forecast": [_rows(own.forecast) for own in made],
        "summary": [own.summary() for own in made],
        "outlook": [own.outlook_table() for own in made],
        "nowcast": [_rows(own.nowcast) for own in made if own.nowcast],
    }
    parts |= {name: [table] for name, table in answer_tables(first).items()}
    for target, rule in further.categories.items():
        parts["forecast"].append(rule.rows(target, first.distribution, first.snapshot.completed))
    if season := season_of(job, origin.reference_date, known.dates[-1], asked=bool(further.peaks)):
        peaks = first.peaks(season)
        parts["outlook"][0] = pd.concat([parts["outlook"][0], peaks.table()], axis=1)
        parts["forecast"] += [_peak_rows(*pair, peaks, first) for pair in further.peaks.items()]
    tables = {name: in_hub_columns(own, first) for name, own in parts.items() if own}
    result = Result(
        title=f"{job.model_name} forecast for {Path(job.dataset.name).name} from {origin.reference_date}",
        table=_shown(tables["summary"], made),
        tables=tables,
        findings=_findings(parts["outlook"][0], first),
        notes=[*(note for own in made for note in own.notes), *answer_notes(first)],
        location_names=dict(known.names or {}),
    )
    add_repairs(result, job.panel, [own.forecast for own in made])
    return result, made


def issue_and_keep(job: Job) -> tuple[Result, list[Issued]]:
    """`issue`, written to the job's folder and logged."""
    started, hub = time.time(), job.source if isinstance(job.source, Hub) else None
    team_of(job)
    with fetching_once():
        date, out = origin_of(job)[0].reference_date, job.out("forecast")
        with claiming(job, "forecast", out, *([submission_name(job, date)] if hub else [])):
            with part(0, 2):
                result, made = issue(job)
            result.out = out
            with (
                part(1, 2),
                recording(job, "forecast", result, started, origin=str(date)) as record,
            ):
                record.tags = provenance(job) | {"protocol": "forecast"}
                saved = made[0].saved
                last = saved.pipeline.selected(made[0].whole, made[0].snapshot)
                keep_model(saved.without_people(last), result, record)
                _write(job, result, made, record.folder)
                if hub:
                    write_submission(job, hub, made, result, record.folder)
    return tracked(job, result), made


def execute(job: Job) -> Result:
    return issue_and_keep(job)[0]


def in_hub_columns(parts: list[pd.DataFrame], first: Issued) -> pd.DataFrame:
    rows = pd.concat(parts, ignore_index=True)
    # A peak has no horizon, and the others' must stay whole numbers.
    if "horizon" in rows and rows["horizon"].hasnans:
        rows["horizon"] = rows["horizon"].astype("Int64")
    return rows.rename(columns={"reference_date": first.saved.round_column})


def _write(job: Job, result: Result, made: list[Issued], folder: Path) -> None:
    for name in result.tables.keys() & _EXACT_TABLES:
        write_csv(result.tables[name], folder / f"{name}.csv", digits=None)
    if paths := job.settings.samples:
        rows = in_hub_columns([own.samples(paths) for own in made], made[0])
        write_samples(rows, folder / "samples.parquet")
    observed = [observed_rows(own.snapshot.known) for own in made]
    pd.concat(observed, ignore_index=True).to_parquet(folder / OBSERVED)
    past = TrackRecord.of(made[0], result)
    if len(past.why):
        result.tables["changes"] = past.why.rename(columns={"reference_date": "earlier_origin"})
    (folder / "brief.html").write_text(brief_of(made[0], result, past), encoding="utf-8")
    for name in made[0].asked_charts() if job.settings.plots else ():
        made[0].answer_chart(name, folder / "plots" / f"{name}.png")
    for number, own in enumerate(made if job.settings.plots else [], start=1):
        name = f"fan_chart_{number}.png" if number > 1 else "fan_chart.png"
        own.fan_chart(result.title, folder / "plots" / name)


def _findings(outlook: pd.DataFrame, issued: Issued) -> list[str]:
    labels = pd.Series(issued.outlook.completed.titles)
    flagged = labels[outlook["unusual_rank"].dropna().sort_values().index]
    which = "" if len(labels) == 1 else f" in {listed(flagged, 8)}"
    return (
        [f"The newest values are unusually high{which}: see outlook.csv."] if len(flagged) else []
    )


def _peak_rows(name: str, target: PeakTarget, peaks: Peaks, issued: Issued) -> pd.DataFrame:
    keys = pd.DataFrame(
        {
            "reference_date": issued.snapshot.origin.reference_date,
            "target": name,
            "location": issued.outlook.reported.series["location"],
        }
    )
    if target.levels:
        return Forecast(keys, quantiles_of(peaks.heights, target.levels), target.levels).to_long()
    return keys.take(np.arange(len(keys)).repeat(len(peaks.dates))).assign(
        output_type="pmf",
        output_type_id=np.tile(peaks.dates.astype(str), len(keys)),
        value=peaks.chances().ravel(),
    )


def _rows(forecast: Forecast) -> pd.DataFrame:
    return replace(forecast, tasks=forecast.tasks[TASK_KEYS]).to_long()


def _shown(summary: pd.DataFrame, made: list[Issued]) -> pd.DataFrame:
    """The summary for the terminal, with counts as whole numbers."""
    shown = summary.drop(columns=made[0].saved.round_column)
    if all(own.snapshot.known.are_counts().all() for own in made):
        whole = [name for name in INTERVALS if shown[name].notna().all()]
        shown[whole] = shown[whole].round().astype(int)
    return shown if shown["target"].nunique() > 1 else shown.drop(columns="target")
