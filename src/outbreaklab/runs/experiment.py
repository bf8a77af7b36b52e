"""Cross-validating one config and writing its folder."""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

import pandas as pd

from outbreaklab.core import Forecast, Panel
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster, TableModel
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.evaluation.folds import round_column
from outbreaklab.evaluation.kfold import KFold
from outbreaklab.evaluation.loop import Outcome, cross_validate
from outbreaklab.evaluation.notes import nowcast_notes, repair_table, task_notes
from outbreaklab.evaluation.progress import announced
from outbreaklab.jobs.job import BASELINE, Job
from outbreaklab.runs import scorecard
from outbreaklab.runs.derived_scores import add_derived, derived_scores
from outbreaklab.runs.diagnostics import pit_table, worst_forecasts
from outbreaklab.runs.finished import Finished
from outbreaklab.runs.predictions import write_predictions
from outbreaklab.runs.recording import Record, claiming, recording
from outbreaklab.runs.result import Result
from outbreaklab.tracking.saved_model import SavedForecaster, SavedTableModel, save_model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FANS = 9


@dataclass(frozen=True)
class Evaluated:
    """A job's cross-validation in memory: each model's outcome, every task's scores, and the result."""

    outcomes: dict[str, Outcome]
    scored: pd.DataFrame
    result: Result
    derived: list[pd.DataFrame]


def evaluate(job: Job) -> Evaluated:
    """Cross-validate the job's model beside its control, its rivals and the baseline."""
    problem, name = job.problem, job.model_name
    outcomes = {
        label: cross_validate(job.problem_of(label), model, label, job.settings.seeds)
        for label, model in announced(job.contestants().items())
    }
    scored = pd.concat([outcome.scored for outcome in outcomes.values()], ignore_index=True)
    scored = problem.labelled(scored)
    tables = scorecard.score_tables(problem, scored)
    paired = scorecard.comparisons(scored, name, problem.headline, problem.overlap)
    if len(paired):
        tables["paired"] = paired
    if (losses := outcomes[name].losses()) is not None:
        tables["losses"] = losses
    result = Result(
        title=f"{name} on {Path(job.dataset.name).name}: {len(problem.folds)} folds ({_protocol(job)})",
        table=scorecard.shown(tables, problem.headline),
        tables=tables,
        metrics=scorecard.flat_metrics(tables, name, problem.headline)
        | scorecard.transfer_metrics(paired),
        findings=scorecard.verdicts(paired, problem.headline),
        notes=[*job.dataset.notes, *problem.notes, *job.donor_notes],
    )
    derived = []
    if isinstance(problem, Backtest):
        _describe_forecasts(problem.panel, name, outcomes, result)
        forecasts = {label: outcome.predictions for label, outcome in outcomes.items()}
        result.tables["pit"] = pit_table(problem.truth, forecasts)
        result.tables["worst_forecasts"] = worst_forecasts(scored, name, problem.overlap)
        result.notes += job.hindsight_notes([fold.reference_date for fold in problem.folds])
        result.notes += nowcast_notes(problem.snapshot(-1))
        if job.scope.derived:
            derived = derived_scores(job, problem, outcomes)
            add_derived(derived, BASELINE, result)
    return Evaluated(outcomes, scored, result, derived)


def run_one(job: Job, out: Path | None = None) -> Result:
    """Evaluate the job and write its folder. The caller logs it."""
    return run_and_keep(job, out).result


def run_and_keep(job: Job, out: Path | None = None) -> Evaluated:
    started, problem, out = time.time(), job.problem, out or job.out("run")
    with claiming(job, "run", out):
        run = evaluate(job)
        result, scored, own = run.result, run.scored, run.outcomes[job.model_name]
        result.out = out
        with recording(job, "run", result, started) as record:
            record.headline = problem.headline
            record.tags = provenance(job) | {
                "protocol": _protocol(job),
                "overlap": problem.overlap,
                "tasks_hash": _tasks_hash(scored),
            }
            scored.to_parquet(record.folder / "scores.parquet")
            if isinstance(problem, Backtest):
                _write_forecasts(job, problem, run, record)
            elif isinstance(problem, KFold):
                _write_rows(problem, run, own, record)
            if job.settings.plots:
                # Plots go to MLflow, and a scatter has a dot for each person.
                dots = own.scored[:0] if getattr(job.dataset, "individuals", False) else own.scored
                _plot_scores(result, dots, problem.headline, record.folder)
            finished = Finished(job, run.outcomes, scored, result, record.folder, run.derived)
            if problem.headline == "log_loss":
                from outbreaklab.runs.classifiers import describe_classifiers

                record.with_rows += describe_classifiers(finished)
            for analysis in job.analyses:
                analysis(finished)
    return run


def _protocol(job: Job) -> str:
    return "; ".join(filter(None, (job.settings.protocol, job.problem.protocol)))


def provenance(job: Job) -> dict[str, str]:
    hashes = {f"donor_hash.{name}": digest for name, digest in job.donor_hashes().items()}
    return {
        "data_hash": job.data_hash(),
        "digest": job.digest(),
        "transfer": job.transfer_name,
    } | hashes


def add_repairs(result: Result, panel: Panel, forecasts: list[Forecast]) -> None:
    repairs, notes = repair_table(panel, forecasts)
    if notes:
        result.tables["repairs"] = repairs
        result.notes += notes


def keep_model(saved: SavedForecaster | SavedTableModel, result: Result, record: Record) -> None:
    """A model that cannot be saved costs the run a note, and none of its results."""
    try:
        save_model(saved, record.folder / "model")
    except UserError as error:
        result.notes.append(f"The model was not saved. {error}")
    record.with_rows += ["model"] if saved.holds_rows() else []


def _tasks_hash(scored: pd.DataFrame) -> str:
    """Equal for runs that scored the same tasks in the same folds."""
    tasks = scored[["fold", "task"]].drop_duplicates().sort_values(["fold", "task"])
    return hashlib.sha256(tasks.to_numpy().tobytes()).hexdigest()


def _describe_forecasts(
    panel: Panel, name: str, outcomes: dict[str, Outcome], result: Result
) -> None:
    own, result.location_names = outcomes[name], dict(panel.names or {})
    for label, outcome in outcomes.items():
        result.notes += task_notes(label, outcome.scored)
    stand_ins = own.predictions.tasks.query("fallback")[["reference_date", "target", "location"]]
    result.metrics["fallback_share"] = round(float(own.scored["fallback"].mean()), 6)
    if len(stand_ins):
        result.tables["fallbacks"] = stand_ins.drop_duplicates()
    result.notes += own.models[-1].remarks() if own.models[-1] else []
    add_repairs(result, panel, [outcome.predictions for outcome in outcomes.values()])


def _write_forecasts(job: Job, problem: Backtest, run: Evaluated, record: Record) -> None:
    panel, own = problem.panel, run.outcomes[job.model_name]
    forecasts = [outcome.predictions for outcome in run.outcomes.values()]
    write_predictions(forecasts, round_column(panel), record.folder / "predictions.parquet")
    last = cast(Forecaster | None, own.models[-1])
    saved = SavedForecaster.of(last, problem.pipeline, panel, problem.folds[-1])
    made = own.predictions.tasks
    newest = (made["fold"] == len(problem.folds) - 1) & (made["seed"] == job.settings.seed)
    keep_model(saved.without_people(own.predictions.take(newest)), run.result, record)
    if job.settings.plots:
        plot_backtest(job, run, job.model_name, record.folder / "plots/fan_chart.png")
        _plot_failures(job, run, record.folder / "plots")


def _plot_failures(job: Job, run: Evaluated, folder: Path) -> None:
    from outbreaklab.report.forecasts import plot_worst
    from outbreaklab.report.scores import plot_failures

    tables, made = run.result.tables, _first_seed(job, run, job.model_name)
    plot_failures(
        tables, f"Phases and calibration of {run.result.title}", folder / "phases_and_pit.png"
    )
    title = f"The worst forecasts of {run.result.title}"
    plot_worst(job.panel, made, tables["worst_forecasts"], title, folder / "worst_forecasts.png")


def _first_seed(job: Job, run: Evaluated, model: str) -> Forecast:
    made = run.outcomes[model].predictions
    return made.take(made.tasks["seed"] == job.settings.seed)


def plot_backtest(job: Job, run: Evaluated, model: str, path: Path | None = None) -> Figure:
    from outbreaklab.report.forecasts import largest, plot_fans

    title, made = (
        model + run.result.title.removeprefix(job.model_name),
        _first_seed(job, run, model),
    )
    return plot_fans(job.panel, made, largest(job.panel, _FANS), title, path)


def _write_rows(problem: KFold, run: Evaluated, own: Outcome, record: Record) -> None:
    last = cast(TableModel, own.models[-1])
    run.scored.rename(columns={"task": "row"}).to_parquet(record.folder / "predictions.parquet")
    keep_model(SavedTableModel.of(last, problem.table), run.result, record)


def _plot_scores(result: Result, own: pd.DataFrame, headline: str, folder: Path) -> None:
    from outbreaklab.report.scores import plot_losses, plot_scores

    plot_scores(
        result.tables, own, headline, f"Scores of {result.title}", folder / "plots/scores.png"
    )
    if "losses" in result.tables:
        plot_losses(
            result.tables["losses"], f"Training of {result.title}", folder / "plots/losses.png"
        )
