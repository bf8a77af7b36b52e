"""A hub's submitted models and our runs, scored on equal terms."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from outbreaklab.core import Calendar, Panel
from outbreaklab.core.forecast import TASK_KEYS, Forecast
from outbreaklab.core.rounds import Rounds
from outbreaklab.errors import UserError, listed
from outbreaklab.evaluation.loop import cross_validate
from outbreaklab.evaluation.truth import Truth
from outbreaklab.executor import Lost
from outbreaklab.executor.threads import thread_share
from outbreaklab.hubs.source import Hub
from outbreaklab.hubs.submissions import read_submission, submission_files
from outbreaklab.models.baseline import Baseline
from outbreaklab.runs.job import BASELINE, Job
from outbreaklab.runs.recording import claiming, recording
from outbreaklab.runs.result import Result
from outbreaklab.runs.scorecard import rounded
from outbreaklab.runs.workers import executor_of
from outbreaklab.scoring.summary import compare

_SHOWN = ("wis", "relative_wis", "relative_log_wis", "coverage_50", "coverage_95")
# With fewer, a process takes longer to start than to read them.
_FILES_PER_WORKER = 100


@dataclass(frozen=True)
class _Reader:
    """What it takes to read a hub's forecast files, in this process or another."""

    rounds: Rounds
    target: str
    calendar: Calendar

    def rows(self, path: Path) -> pd.DataFrame:
        return read_submission(path, self.rounds.column, self.target)

    def gather(self, rows: pd.DataFrame) -> Forecast:
        if "target_end_date" not in rows:
            days = self.rounds.offset + rows["horizon"] * self.calendar.days
            rows["target_end_date"] = rows["reference_date"] + pd.to_timedelta(days, "D")
        keys = [*TASK_KEYS, *rows.columns.intersection(["seed"])]
        return Forecast.from_long(rows, keys, self.rounds.levels)

    def read(self, files: list[Path]) -> tuple[Forecast | None, list[str]]:
        """One model's forecasts, and a note for each file that could not be read."""
        parts, notes = [], []
        for path in files:
            try:
                parts.append(self.gather(self.rows(path)))
            except UserError as error:
                notes.append(f"Skipped {path.name}: {error}")
        return Forecast.concat(parts) if parts else None, notes


class HubScorer:
    def __init__(self, job: Job) -> None:
        hub, panel = job.source, job.dataset
        if not (isinstance(hub, Hub) and isinstance(panel, Panel) and panel.rounds):
            raise UserError(
                "score needs a hub: data=hub data.path=DIR, or a named one such as data=flusight."
            )
        self.job, self.panel = job, panel
        self.target = panel.series["target"].iloc[0]
        self.reader = _Reader(panel.rounds, self.target, panel.calendar)
        self.truth = Truth(panel, job.scope, panel.rounds.horizons)
        self.scored: dict[str, pd.DataFrame] = {}
        self.notes: list[str] = []
        self._add_submissions(hub)

    def _add_submissions(self, hub: Hub) -> None:
        wanted = self.job.scope.models
        found = submission_files(hub.clone_with_forecasts(wanted))
        if unknown := set(wanted) - set(found):
            raise UserError(
                f"score.models: the hub has no {listed(unknown)}. It has {listed(found, 20)}."
            )
        chosen = [m for m in found if not wanted or m in wanted or m == self.job.scope.reference]
        files = [found[model] for model in chosen]
        # A cluster's workers may not see these files.
        executor = replace(executor_of(self.job), backend="local")
        most = min(thread_share(), sum(map(len, files)) // _FILES_PER_WORKER)
        with executor.open(self.reader, most) as pool:
            ended = pool.map(_Reader.read, files)
            read = dict(iter(tqdm(ended, "models", len(files), disable=None, leave=False)))
        for n, model in enumerate(chosen):
            if isinstance(outcome := read.pop(n), Lost):
                raise UserError(f"{model}'s files could not be read: {outcome.reason}.")
            forecasts, notes = outcome
            self.notes += notes
            if forecasts is not None:
                self._add(model, forecasts)

    def add_run(self, path: Path) -> None:
        """A run's folder, a forecast's folder, or a file in hubverse columns."""
        files = [
            path / name
            for name in ("predictions.parquet", "forecast.csv")
            if (path / name).is_file()
        ]
        if path.is_dir() and not files:
            raise UserError(f"score.runs: {path} has no predictions.parquet or forecast.csv.")
        rows = self.reader.rows(files[0] if files else path)
        if not len(rows):
            raise UserError(f"score.runs: {path} has no forecast of {self.target!r}.")
        models = rows.groupby("model_id", sort=False) if "model_id" in rows else [(path.stem, rows)]
        for model, own in models:
            if model != BASELINE or BASELINE not in self.scored:
                self._add(
                    f"{model} ({path})" if model in self.scored else model, self.reader.gather(own)
                )

    def _add(self, model: str, forecasts: Forecast) -> None:
        cv, dates = self.job.cv, forecasts.tasks["reference_date"].to_numpy("datetime64[D]")
        forecasts = forecasts.take(
            (dates >= np.datetime64(cv.start or "0001"))
            & (dates <= np.datetime64(cv.end or "9999"))
        )
        whole = np.isfinite(forecasts.quantiles).all(axis=1)
        if not whole.all():
            self.notes.append(
                f"{model}: {(~whole).sum():,} tasks that lack quantiles are left out."
            )
        if len(scored := self.truth.score(forecasts.take(whole))):
            self.scored[model] = scored.astype({"horizon": int})

    def reference(self) -> str:
        """The chosen model, else the hub's own baseline, else ours, which is replayed if need be."""
        if not self.scored:
            raise self.truth.nothing_scored()
        naive = [model for model in self.scored if BASELINE in model.lower()]
        reference = self.job.scope.reference or (naive or [BASELINE])[0]
        if BASELINE not in self.scored and (reference == BASELINE or not naive):
            self.scored[BASELINE] = cross_validate(self.job.problem, Baseline(), BASELINE).scored
        if reference not in self.scored:
            raise UserError(
                f"score.reference={reference} is not one of: {listed(self.scored, 20)}."
            )
        return reference

    def compare(self, reference: str, result: Result, prefix: str = "scores") -> None:
        """Make every model's scores beside `reference` the main table of `result`."""
        scored = pd.concat([part.assign(model_id=name) for name, part in self.scored.items()])
        result.tables[prefix] = compare(scored, [], reference).sort_values(
            "relative_wis", kind="stable"
        )
        for key in ("season", "horizon", "location", "reference_date"):
            result.tables[f"{prefix}_by_{key}"] = compare(scored, [key], reference)
        seasons = result.tables[f"{prefix}_by_season"].sort_values(
            ["season", "relative_wis"], kind="stable"
        )
        if apart := set(self.scored) - set(seasons["model_id"]):
            self.notes.append(f"No task in common with {reference}: {listed(sorted(apart))}.")
        result.title = f"{self.panel.name}: each model on the tasks that it shares with {reference}"
        result.table = seasons[["season", "model_id", "tasks", *_SHOWN]]
        result.notes += self.notes
        result.metrics |= rounded(
            {
                f"{prefix}_{row['model_id']}_{name}_{row['season']}": row[name]
                for row in seasons.to_dict("records")
                for name in _SHOWN
            }
        )


def execute(job: Job) -> Result:
    started = time.time()
    with claiming(job, "score", job.out("score")):
        return _scored(job, started)


def _scored(job: Job, started: float) -> Result:
    scorer = HubScorer(job)
    for run in job.scope.runs:
        scorer.add_run(Path(run).expanduser())
    reference = scorer.reference()
    result = Result(out=job.out("score"), notes=list(job.dataset.notes))
    scorer.compare(reference, result)
    with recording(job, "score", result, started) as record:
        record.tags = {
            "data_hash": job.data_hash(),
            "protocol": "submitted forecasts",
            "model": reference,
        }
    return result
