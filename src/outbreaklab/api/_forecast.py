"""The `forecast` command."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from outbreaklab.api.experiment import add_repairs, provenance
from outbreaklab.api.job import Job
from outbreaklab.api.predictions import round_column
from outbreaklab.api.recording import recording, tracked
from outbreaklab.api.result import Result
from outbreaklab.api.submission import team_of, write_submission
from outbreaklab.config.build import construct
from outbreaklab.config.compose import compose
from outbreaklab.data import Panel
from outbreaklab.data.sources.hub import Hub
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster
from outbreaklab.evaluation.backtest import levels_for
from outbreaklab.evaluation.categories import RateChange
from outbreaklab.evaluation.forecasting import fallback_note, known_at, view_of
from outbreaklab.evaluation.next_origin import next_origin
from outbreaklab.files import write_csv
from outbreaklab.models.baseline import Baseline
from outbreaklab.scoring.forecasts import TASK_KEYS, Forecasts
from outbreaklab.scoring.probabilities import probability_above
from outbreaklab.tracking.saved_model import SavedForecaster, save_model

_SUMMARY = {"median": 0.5, "lower_50": 0.25, "upper_50": 0.75, "lower_95": 0.025, "upper_95": 0.975}
_MOST_FANS = 60


def forecast(*words: str) -> Result:
    """Fit on everything known, and forecast the steps after it or a hub's next round."""
    return execute(Job(compose(words, model="ensemble")).with_newest_data())


def execute(job: Job) -> Result:
    started, settings = time.time(), job.settings
    team_of(job)
    if settings.also and not isinstance(job.source, Hub):
        raise UserError("also= names further targets of a hub. For a file, use data.target=[a,b].")
    derived = {
        target: construct(RateChange, settings.categories[target], f"categories.{target}")
        for target in settings.also
        if target in settings.categories
    }
    saved, notes = _fit(job)
    forecasts = saved.forecast()
    made = [(saved, forecasts)]
    for target in (target for target in settings.also if target not in derived):
        other = job.changed({"data": {"target": target}, "round": str(saved.origin.reference_date)})
        more, remarks = _fit(other.with_newest_data())
        made.append((more, more.forecast()))
        notes += [*remarks, *fallback_note(f"{job.model_name} ({target})", made[-1][1].tasks)]
    rows = [replace(own, tasks=own.tasks[TASK_KEYS]).to_long() for _, own in made]
    rows += [rule.rows(target, forecasts, saved.known) for target, rule in derived.items()]
    summaries = [_summary(own, model.known, settings.thresholds) for model, own in made]
    tables = {
        name: pd.concat(parts, ignore_index=True).rename(
            columns={"reference_date": saved.round_column}
        )
        for name, parts in (("forecast", rows), ("summary", summaries))
    }
    subject = Path(job.dataset.name).name
    result = Result(
        title=f"{job.model_name} forecast for {subject} from {saved.origin.reference_date}",
        out=job.out("forecast"),
        table=tables["summary"].drop(
            columns=[saved.round_column, *["target"] * (tables["summary"]["target"].nunique() == 1)]
        ),
        notes=[*notes, *fallback_note(job.model_name, forecasts.tasks)],
    )
    with recording(job, "forecast", result, started) as record:
        record.tags = provenance(job) | {"protocol": "forecast"}
        add_repairs(result, _panel(job), saved.known)
        for name, table in tables.items():
            write_csv(table, record.folder / f"{name}.csv", digits=None)
        if isinstance(job.source, Hub):
            write_submission(job, job.source, tables["forecast"], result, record.folder)
        save_model(saved, record.folder / "model")
        for n, (model, own) in enumerate(made if settings.plots else [], start=1):
            _plot(
                model.known,
                own,
                result.title,
                record.folder / "plots" / f"fan_chart{f'_{n}' * (n > 1)}.png",
            )
    result.tables |= tables
    return tracked(job, result)


def _panel(job: Job) -> Panel:
    if not isinstance(job.dataset, Panel):
        raise UserError(f"data={job.source.name} is a table with no dates to forecast. Use `run`.")
    return job.dataset


def _fit(job: Job) -> tuple[SavedForecaster, list[str]]:
    settings, panel = job.settings, _panel(job)
    origin, notes = next_origin(panel, settings.horizon, settings.round, np.datetime64("today"))
    known, levels = known_at(panel, origin, job.cv.window), levels_for(panel, settings.quantiles)
    view, model = view_of(known, origin, levels, job.donors), job.learner()
    assert isinstance(model, Forecaster)
    fitted = model.fit_many([view], [settings.seed])[0] if model.can_forecast(view).any() else None
    saved = SavedForecaster(
        model=fitted,
        fallback=Baseline(),
        known=known,
        origin=origin,
        levels=levels,
        round_column=round_column(panel),
    )
    return saved, [*panel.notes, *notes, *job.donor_notes, *(fitted.remarks() if fitted else [])]


def _summary(forecasts: Forecasts, known: Panel, thresholds: tuple[float, ...]) -> pd.DataFrame:
    """Intervals, and the chances of ending above the newest value and above each threshold."""
    summary = forecasts.tasks[TASK_KEYS].assign(
        **{name: forecasts.at(p) for name, p in _SUMMARY.items()}
    )
    limits = {"p_rise": known.last_value()[known.rows_of(forecasts.tasks)]}
    limits |= {f"p_above_{limit:g}": np.full(len(forecasts), limit) for limit in thresholds}
    return summary.assign(
        **{name: probability_above(forecasts, own).round(3) for name, own in limits.items()}
    )


def _plot(known: Panel, forecasts: Forecasts, title: str, path: Path) -> None:
    from outbreaklab.report.forecasts import largest, plot_fans

    part = f" (the {_MOST_FANS} largest series)" if len(known) > _MOST_FANS else ""
    plot_fans(known, forecasts, largest(known, _MOST_FANS), title + part, path)
