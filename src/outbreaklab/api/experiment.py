"""Cross-validating one config and writing its folder."""

import hashlib
import time
from pathlib import Path

import pandas as pd

from outbreaklab.api import scorecard
from outbreaklab.api.analyses import Finished
from outbreaklab.api.job import Job
from outbreaklab.api.predictions import round_column, write_predictions
from outbreaklab.api.recording import Record, recording
from outbreaklab.api.result import Result
from outbreaklab.data import Panel
from outbreaklab.evaluation import Forecaster, TableModel
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.evaluation.forecasting import fallback_note
from outbreaklab.evaluation.kfold import KFold
from outbreaklab.evaluation.loop import Outcome, cross_validate
from outbreaklab.evaluation.progress import announced
from outbreaklab.evaluation.repairs import list_repairs
from outbreaklab.tracking.saved_model import SavedForecaster, SavedTableModel, save_model

_FANS = 9


def run_one(job: Job, out: Path | None = None) -> Result:
    """Write the job's folder. The caller logs it."""
    started, problem, name = time.time(), job.problem, job.model_name
    outcomes = {
        label: cross_validate(problem, model, label, job.settings.seeds)
        for label, model in announced(job.contestants())
    }
    scored = pd.concat([outcome.scored for outcome in outcomes.values()], ignore_index=True)
    tables = scorecard.score_tables(problem, scored)
    paired = scorecard.comparisons(scored, name, problem.headline, problem.overlap)
    if len(paired):
        tables["paired"] = paired
    if (losses := outcomes[name].losses()) is not None:
        tables["losses"] = losses
    protocol = "; ".join(filter(None, (job.settings.protocol, problem.protocol)))
    result = Result(
        title=f"{name} on {Path(job.dataset.name).name}: {len(problem.folds)} folds ({protocol})",
        out=out or job.out("run"),
        table=scorecard.shown(tables, problem.headline),
        tables=tables,
        metrics=scorecard.flat_metrics(tables, name, problem.headline)
        | scorecard.transfer_metrics(paired),
        findings=scorecard.verdicts(paired, problem.headline),
        notes=[*job.dataset.notes, *problem.notes, *job.donor_notes],
    )
    with recording(job, "run", result, started) as record:
        record.headline = problem.headline
        record.tags = provenance(job) | {
            "protocol": protocol,
            "overlap": problem.overlap,
            "tasks_hash": _tasks_hash(scored),
        }
        scored.to_parquet(record.folder / "scores.parquet")
        if isinstance(problem, Backtest):
            _write_forecasts(job, problem, outcomes, result, record)
        elif isinstance(problem, KFold):
            _write_rows(problem, scored, outcomes[name], record)
        if job.settings.plots:
            # Plots go to MLflow, and a scatter has a dot for each person.
            dots = outcomes[name].scored[
                : 0 if getattr(job.dataset, "individuals", False) else None
            ]
            _plot_scores(result, dots, problem.headline, record.folder)
        finished = Finished(job, outcomes, scored, result, record.folder)
        if problem.headline == "log_loss":
            from outbreaklab.api.analyses.classes import describe_classifiers

            record.private += describe_classifiers(finished)
        for analysis in job.analyses:
            analysis(finished)
    return result


def provenance(job: Job) -> dict[str, str]:
    hashes = {f"donor_hash.{name}": digest for name, digest in job.donor_hashes().items()}
    return {
        "data_hash": job.data_hash(),
        "digest": job.digest(),
        "transfer": job.transfer_name,
    } | hashes


def add_repairs(result: Result, panel: Panel, known: Panel) -> None:
    repairs, notes = list_repairs(panel, known)
    if notes:
        result.tables["repairs"] = repairs
        result.notes += notes


def _tasks_hash(scored: pd.DataFrame) -> str:
    """Equal for runs that scored the same tasks in the same folds."""
    tasks = scored[["fold", "task"]].drop_duplicates().sort_values(["fold", "task"])
    return hashlib.sha256(tasks.to_numpy().tobytes()).hexdigest()


def _write_forecasts(
    job: Job, problem: Backtest, outcomes: dict[str, Outcome], result: Result, record: Record
) -> None:
    panel, own = problem.panel, outcomes[job.model_name]
    forecasts = {label: outcome.predictions for label, outcome in outcomes.items()}
    write_predictions(
        list(forecasts.values()), round_column(panel), record.folder / "predictions.parquet"
    )
    result.notes += [
        note for label, made in outcomes.items() for note in fallback_note(label, made.scored)
    ]
    stand_ins = own.predictions.tasks.query("fallback")[["reference_date", "target", "location"]]
    result.metrics["fallback_share"] = round(float(own.scored["fallback"].mean()), 6)
    if len(stand_ins):
        result.tables["fallbacks"] = stand_ins.drop_duplicates()
    last = own.models[-1]
    assert last is None or isinstance(last, Forecaster)
    result.notes += last.remarks() if last else []
    add_repairs(result, panel, problem.known(len(problem.folds) - 1)[0])
    saved = SavedForecaster(
        model=last,
        fallback=problem.fallback,
        known=problem.known(len(problem.folds) - 1)[0],
        origin=problem.folds[-1],
        levels=problem.levels,
        round_column=round_column(panel),
    )
    save_model(saved, record.folder / "model")
    if job.settings.plots:
        from outbreaklab.report.forecasts import largest, plot_fans

        first_seed = own.predictions.take(own.predictions.tasks["seed"] == job.settings.seed)
        plot_fans(
            panel,
            first_seed,
            largest(panel, _FANS),
            result.title,
            record.folder / "plots/fan_chart.png",
        )


def _write_rows(problem: KFold, scored: pd.DataFrame, own: Outcome, record: Record) -> None:
    table, last = problem.table, own.models[-1]
    assert isinstance(last, TableModel)
    scored.rename(columns={"task": "row"}).to_parquet(record.folder / "predictions.parquet")
    numeric = {name: dtype.kind == "f" for name, dtype in table.inputs.dtypes.items()}
    save_model(SavedTableModel(model=last, numeric=numeric), record.folder / "model")
    if table.individuals:
        record.private = [
            "predictions.parquet",
            "scores.parquet",
            *(["model"] if last.holds_rows() else []),
        ]


def _plot_scores(result: Result, own: pd.DataFrame, headline: str, folder: Path) -> None:
    from outbreaklab.report.scores import plot_losses, plot_scores

    plot_scores(result.tables, own, headline, result.title, folder / "plots/scores.png")
    if "losses" in result.tables:
        plot_losses(result.tables["losses"], result.title, folder / "plots/losses.png")
