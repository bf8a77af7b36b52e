"""Forecasts and backtests of a DataFrame. They write and log nothing unless they are asked to."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from outbreaklab.issuing.forecasting import issue, issue_and_keep
from outbreaklab.runs.experiment import evaluate, run_and_keep
from outbreaklab.runs.in_memory import BacktestResult, ForecastResult, job_for
from outbreaklab.runs.recording import tracked


def forecast(
    frame: pd.DataFrame,
    horizon: int | None = None,
    *,
    model: Any = "ensemble",
    out: str | Path | None = None,
    tracking: bool | str | Mapping[str, Any] = False,
    **options: Any,
) -> ForecastResult:
    """Fit on all of `frame`, and forecast the steps after it.

    Args:
        frame: A row for each date and location.
        horizon: Steps ahead; by default 14 days, 4 weeks or 3 months.
        model: A name, a config such as `{"model": "mlp", "lr": 0.01}`, a forecaster, a
            scikit-learn regressor, or the class of a `torch.nn.Module`.
        out: A folder to write the results to.
        tracking: True to log to MLflow, a store's address, or the options of `tracking`.
        options: Those of `data=csv`, such as `date`, `location` and `target`; and top-level
            ones, such as `seed`, `thresholds`, `transfer` and `trainer`.

    Example:
        >>> weeks = pd.DataFrame({"ds": pd.date_range("2024-01-06", periods=30, freq="7D"), "y": range(30)})
        >>> forecast(weeks, horizon=2, model="baseline", date="ds", target="y").summary["median"].tolist()
        [29.0, 29.0]
    """
    job = job_for(frame, [model], {"horizon": horizon, "out": out, "tracking": tracking} | options)
    return ForecastResult(*(issue_and_keep(job) if out or job.tracking.enabled else issue(job)))


def backtest(
    frame: pd.DataFrame,
    models: Sequence[Any] | Mapping[str, Any] | Any = "mlp",
    *,
    folds: int | None = None,
    horizon: int | None = None,
    out: str | Path | None = None,
    tracking: bool | str | Mapping[str, Any] = False,
    **options: Any,
) -> BacktestResult:
    """Replay `frame` from past origins, and score each model beside the baseline.

    Args:
        models: One model as for `forecast`, a list of them, or a mapping from labels to them.
            The verdict is on the first.
        folds: How many origins; by default the last 20. `cv={...}` takes the other options.

    Example:
        >>> dates = pd.date_range("2024-01-06", periods=30, freq="7D")
        >>> weeks = pd.DataFrame({"date": dates, "value": range(30)})
        >>> backtest(weeks, ["stf"], folds=4).leaderboard["model_id"].tolist()
        ['stf', 'baseline']
    """
    cv = dict(options.pop("cv", {})) | ({} if folds is None else {"folds": folds})
    settings = {"horizon": horizon, "out": out, "tracking": tracking, "cv": cv}
    job = job_for(frame, options.pop("model", models), settings | options)
    if not (out or job.tracking.enabled):
        return BacktestResult(job, evaluate(job))
    run = run_and_keep(job)
    tracked(job, run.result)
    return BacktestResult(job, run)
