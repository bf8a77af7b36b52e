"""Fitting on all that is known, and forecasting the steps after it or a hub's next round."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from outbreaklab.core import Forecast, Panel
from outbreaklab.core.build import construct
from outbreaklab.core.forecast import TASK_KEYS
from outbreaklab.data.sources.download import fetching_once
from outbreaklab.derived.categories import RateChange
from outbreaklab.derived.probabilities import probability_above
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster
from outbreaklab.evaluation.backtest import pipeline_for
from outbreaklab.evaluation.folds import Origin
from outbreaklab.evaluation.next_origin import next_origin
from outbreaklab.evaluation.notes import task_notes
from outbreaklab.files import write_csv
from outbreaklab.hubs.source import Hub
from outbreaklab.models.baseline import Baseline
from outbreaklab.runs.experiment import add_repairs, keep_model, provenance
from outbreaklab.runs.job import Job
from outbreaklab.runs.metadata import team_of
from outbreaklab.runs.recording import claiming, recording, tracked
from outbreaklab.runs.result import Result
from outbreaklab.runs.submission import submission_name, write_submission
from outbreaklab.tracking.saved_model import SavedForecaster

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUMMARY = {"median": 0.5, "lower_50": 0.25, "upper_50": 0.75, "lower_95": 0.025, "upper_95": 0.975}
_MOST_FANS = 60


@dataclass(frozen=True)
class Issued:
    """One target's fitted model, its forecast, and notes on both."""

    saved: SavedForecaster
    forecast: Forecast
    notes: list[str]

    def plot(self, title: str, path: Path | None = None) -> "Figure":
        from outbreaklab.report.forecasts import largest, plot_fans

        known = self.saved.known
        part = f" (the {_MOST_FANS} largest series)" if len(known) > _MOST_FANS else ""
        return plot_fans(known, self.forecast, largest(known, _MOST_FANS), title + part, path)


def issue(job: Job) -> tuple[Result, list[Issued]]:
    """The forecast in memory, with an entry for each quantile target."""
    settings = job.settings
    if settings.also and not isinstance(job.source, Hub):
        raise UserError("also= names further targets of a hub. For a file, use data.target=[a,b].")
    derived = {
        target: construct(RateChange, settings.categories[target], f"categories.{target}")
        for target in settings.also
        if target in settings.categories
    }
    first = _issue_one(job, job.model_name)
    made, origin = [first], first.saved.origin
    for target in (target for target in settings.also if target not in derived):
        other = job.changed({"data": {"target": target}, "round": str(origin.reference_date)})
        made.append(_issue_one(other.with_newest_data(), f"{job.model_name} ({target})"))
    rows = [replace(own.forecast, tasks=own.forecast.tasks[TASK_KEYS]).to_long() for own in made]
    rows += [
        rule.rows(target, first.forecast, first.saved.known) for target, rule in derived.items()
    ]
    summaries = [_summary(own, settings.thresholds) for own in made]
    tables = {
        name: pd.concat(parts, ignore_index=True).rename(
            columns={"reference_date": first.saved.round_column}
        )
        for name, parts in (("forecast", rows), ("summary", summaries))
    }
    shown = tables["summary"].drop(columns=first.saved.round_column)
    result = Result(
        title=f"{job.model_name} forecast for {Path(job.dataset.name).name} from {origin.reference_date}",
        table=shown if shown["target"].nunique() > 1 else shown.drop(columns="target"),
        tables=tables,
        notes=[note for own in made for note in own.notes],
    )
    add_repairs(result, _panel(job), [own.forecast for own in made])
    return result, made


def issue_and_keep(job: Job) -> tuple[Result, list[Issued]]:
    """`issue`, written to the job's folder and logged."""
    started, hub = time.time(), job.source if isinstance(job.source, Hub) else None
    team_of(job)
    with fetching_once():
        date, out = _origin(job)[0].reference_date, job.out("forecast")
        with claiming(job, "forecast", out, *([submission_name(job, date)] if hub else [])):
            result, made = issue(job)
            result.out = out
            with recording(job, "forecast", result, started, origin=str(date)) as record:
                record.tags = provenance(job) | {"protocol": "forecast"}
                for name in ("forecast", "summary"):
                    write_csv(result.tables[name], record.folder / f"{name}.csv", digits=None)
                if hub:
                    write_submission(job, hub, result.tables["forecast"], result, record.folder)
                keep_model(made[0].saved, result, record.folder)
                for n, own in enumerate(made if job.settings.plots else [], start=1):
                    name = f"fan_chart_{n}.png" if n > 1 else "fan_chart.png"
                    own.plot(result.title, record.folder / "plots" / name)
    return tracked(job, result), made


def execute(job: Job) -> Result:
    return issue_and_keep(job)[0]


def _panel(job: Job) -> Panel:
    if not isinstance(job.dataset, Panel):
        raise UserError(f"data={job.source.name} is a table with no dates to forecast. Use `run`.")
    return job.dataset


def _origin(job: Job) -> tuple[Origin, list[str]]:
    return next_origin(
        _panel(job), job.settings.horizon, job.settings.round, np.datetime64("today")
    )


def _issue_one(job: Job, label: str) -> Issued:
    panel, (origin, notes) = _panel(job), _origin(job)
    pipeline = pipeline_for(
        panel, Baseline(), job.cv.window, job.settings.quantiles, job.donors, job.settings.nowcast
    )
    snapshot = pipeline.snapshot(panel, origin)
    model = pipeline.fit(cast(Forecaster, job.learner()), snapshot, job.settings.seed)
    forecast = pipeline.forecast(model, snapshot)
    remarks = [*(model.remarks() if model else []), *task_notes(label, forecast.tasks)]
    saved = SavedForecaster.of(model, pipeline, panel, origin)
    return Issued(saved, forecast, [*panel.notes, *notes, *job.donor_notes, *remarks])


def _summary(issued: Issued, thresholds: tuple[float, ...]) -> pd.DataFrame:
    """Intervals, and the chances of ending above the newest value and above each threshold."""
    forecast, known = issued.forecast, issued.saved.known
    summary = forecast.tasks[TASK_KEYS].assign(
        **{name: forecast.at(p) for name, p in _SUMMARY.items()}
    )
    limits = {"p_rise": known.last_value()[known.rows_of(forecast.tasks)]}
    limits |= {f"p_above_{limit:g}": np.full(len(forecast), limit) for limit in thresholds}
    return summary.assign(
        **{name: probability_above(forecast, own).round(3) for name, own in limits.items()}
    )
