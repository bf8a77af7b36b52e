"""The `forecast` command."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd

from outbreaklab.api.experiment import add_repairs, provenance
from outbreaklab.api.job import Job
from outbreaklab.api.predictions import round_column
from outbreaklab.api.recording import recording, tracked
from outbreaklab.api.result import Result
from outbreaklab.config.compose import compose
from outbreaklab.data import Panel
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster
from outbreaklab.evaluation.backtest import levels_for
from outbreaklab.evaluation.forecasting import fallback_note, known_at, view_of
from outbreaklab.evaluation.next_origin import next_origin
from outbreaklab.files import write_csv
from outbreaklab.models.baseline import Baseline
from outbreaklab.scoring.forecasts import TASK_KEYS, Forecasts
from outbreaklab.tracking.saved_model import SavedForecaster, save_model

_SUMMARY = {"median": 0.5, "lower_50": 0.25, "upper_50": 0.75, "lower_95": 0.025, "upper_95": 0.975}
_FANS_PER_PAGE, _MOST_FANS = 15, 60


def forecast(*words: str) -> Result:
    """Fit on everything known, and forecast the steps after it or a hub's next round."""
    return execute(Job(compose(words)).with_newest_data())


def execute(job: Job) -> Result:
    started, panel = time.time(), job.dataset
    if not isinstance(panel, Panel):
        raise UserError(f"data={job.source.name} is a table with no dates to forecast. Use `run`.")
    saved, notes = _fit(job, panel)
    forecasts = saved.forecast()
    summary = _summary(forecasts).rename(columns={"reference_date": saved.round_column})
    result = Result(
        title=f"{job.model_name} forecast for {panel.name} from {saved.origin.reference_date}",
        out=job.out("forecast"),
        table=summary.drop(
            columns=[saved.round_column, *(["target"] * (summary["target"].nunique() == 1))]
        ),
        notes=[*panel.notes, *notes, *fallback_note(job.model_name, forecasts.tasks)],
    )
    with recording(job, "forecast", result, started) as record:
        result.notes += saved.model.remarks() if saved.model else []
        add_repairs(result, panel, saved.known)
        record.tags = provenance(job) | {"protocol": "forecast"}
        rows = replace(forecasts, tasks=forecasts.tasks[TASK_KEYS]).to_long()
        tables = {
            "forecast": rows.rename(columns={"reference_date": saved.round_column}),
            "summary": summary,
        }
        for name, table in tables.items():
            write_csv(table, record.folder / f"{name}.csv", digits=None)
        save_model(saved, record.folder / "model")
        if job.settings.plots:
            from outbreaklab.report.forecasts import largest, plot_fans

            shown = largest(saved.known, _MOST_FANS)
            for page, start in enumerate(range(0, len(shown), _FANS_PER_PAGE), start=1):
                path = record.folder / "plots" / f"fan_chart{f'_{page}' * (page > 1)}.png"
                plot_fans(
                    saved.known, forecasts, shown[start:][:_FANS_PER_PAGE], result.title, path
                )
    result.tables |= tables
    return tracked(job, result)


def _fit(job: Job, panel: Panel) -> tuple[SavedForecaster, list[str]]:
    settings = job.settings
    origin, notes = next_origin(panel, settings.horizon, settings.round, np.datetime64("today"))
    known, levels = known_at(panel, origin, job.cv.window), levels_for(panel, settings.quantiles)
    view, model = view_of(known, origin, levels, job.donors), job.learner()
    assert isinstance(model, Forecaster)
    saved = SavedForecaster(
        model=model.fit_many([view], [settings.seed])[0]
        if model.can_forecast(view).any()
        else None,
        fallback=Baseline(),
        known=known,
        origin=origin,
        levels=levels,
        round_column=round_column(panel),
    )
    return saved, notes


def _summary(forecasts: Forecasts) -> pd.DataFrame:
    return forecasts.tasks[TASK_KEYS].assign(
        **{name: forecasts.at(p) for name, p in _SUMMARY.items()}
    )
