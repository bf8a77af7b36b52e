"""A hub's submitted models, our runs and issued forecasts, scored on equal terms."""

import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from outbreaklab.core.forecast import Forecast
from outbreaklab.errors import UserError, listed
from outbreaklab.evaluation.folds import origins_on
from outbreaklab.evaluation.pipeline import Pipeline
from outbreaklab.evaluation.truth import Truth
from outbreaklab.executor import Lost
from outbreaklab.executor.threads import thread_share
from outbreaklab.hubs.source import Hub
from outbreaklab.hubs.submissions import submission_files
from outbreaklab.models.baseline import Baseline
from outbreaklab.runs.derived_scores import add_derived
from outbreaklab.runs.issuing import panel_of
from outbreaklab.runs.job import BASELINE, Job
from outbreaklab.runs.recording import claiming, recording
from outbreaklab.runs.result import Result
from outbreaklab.runs.scorecard import rounded
from outbreaklab.runs.submitted import Reader, Submitted, forecast_files
from outbreaklab.runs.workers import executor_of
from outbreaklab.scoring.summary import compare

_SHOWN = ("wis", "relative_wis", "relative_log_wis", "coverage_50", "coverage_95")
# With fewer, a process takes longer to start than to read them.
_FILES_PER_WORKER = 100
_ANY_HORIZON, _ISSUED = tuple(range(1, 367)), "issued"


class ForecastScorer:
    """Scores forecasts of a job's panel. Where that is a hub's, it starts with those submitted."""

    def __init__(self, job: Job) -> None:
        panel = self.panel = panel_of(job)
        self.job = job
        self.truth = Truth(
            panel, job.scope, panel.rounds.horizons if panel.rounds else _ANY_HORIZON
        )
        self.notes: list[str] = [] if panel.rounds else self.truth.leave_out_incomplete()
        self.reader = Reader.of(job, panel.with_values(self.truth.values))
        self.scored: dict[str, pd.DataFrame] = {}
        self.derived: list[pd.DataFrame] = []
        self._levels: tuple[float, ...] = ()
        if isinstance(job.source, Hub):
            self._add_submissions(job.source)
        elif not job.scope.runs:
            raise UserError(
                "score needs forecasts. Name their folders with score.runs=[FOLDER], or a hub with data=hub."
            )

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
            ended = pool.map(Reader.read, files)
            read = dict(iter(tqdm(ended, "models", len(files), disable=None, leave=False)))
        for n, model in enumerate(chosen):
            if isinstance(outcome := read.pop(n), Lost):
                raise UserError(f"{model}'s files could not be read: {outcome.reason}.")
            self._add(model, outcome)

    def add_run(self, path: Path) -> None:
        """A run's folder, a forecast's folder, or a file in hubverse columns."""
        if not (files := forecast_files(path)):
            raise UserError(f"score.runs: {path} has no predictions.parquet or forecast.csv.")
        # Forecasts of the user's own file come in a folder each, and are one record.
        label, models = (
            path.stem if self.panel.rounds else _ISSUED,
            defaultdict[str, Submitted](Submitted),
        )
        for outputs in map(self.reader.outputs, map(self.reader.open, files)):
            for rows in self.reader.quantile_rows(outputs):
                for model, own in (
                    rows.groupby("model_id", sort=False) if "model_id" in rows else [(label, rows)]
                ):
                    models[str(model)].forecasts.append(self.reader.gather(own))
            self.reader.add_derived(outputs, models[label])
        if not any(own.forecasts or own.derived for own in models.values()):
            raise UserError(
                f"score.runs: {path} has no forecast of {listed(map(repr, self.reader.targets))}."
            )
        for model, found in models.items():
            self._require_known(path, found.forecasts)
            if model != BASELINE or BASELINE not in self.scored:
                self._add(
                    f"{model} ({path})" if model in self.scored and model != _ISSUED else model,
                    found,
                )

    def _require_known(self, path: Path, forecasts: list[Forecast]) -> None:
        known = set(self.panel.series["location"])
        unknown = sorted(
            {place for own in forecasts for place in own.tasks["location"].unique()} - known
        )
        padded = {place.lstrip("0"): place for place in known}
        if lost := [place for place in unknown if place in padded]:
            raise UserError(
                f"score.runs: {path} has the locations {listed(lost)}, where the data has "
                f"{listed(padded[place] for place in lost)}. Save the codes as text, with their zeros."
            )
        if unknown:
            self.notes.append(f"{path}: not scored, since the data lacks them: {listed(unknown)}.")

    def _within(self, rows: pd.DataFrame) -> np.ndarray:
        cv, dates = self.job.cv, rows["reference_date"].to_numpy("datetime64[D]")
        return (dates >= np.datetime64(cv.start or "0001")) & (
            dates <= np.datetime64(cv.end or "9999")
        )

    def _add(self, model: str, found: Submitted) -> None:
        self.notes += found.notes
        self.notes += [
            f"{name!r} is not scored: neither the hub's oracle-output nor conf/categories has its outcomes."
            for name in sorted(found.unjudged)
        ]
        self.derived += [rows[self._within(rows)].assign(model_id=model) for rows in found.derived]
        if not found.forecasts:
            return
        self._levels = self._levels or found.forecasts[0].levels
        if any(own.levels != self._levels for own in found.forecasts):
            raise UserError(
                "score.runs: the forecasts have different quantile levels. Score them apart."
            )
        forecasts = Forecast.concat(found.forecasts)
        forecasts = forecasts.take(self._within(forecasts.tasks))
        whole = np.isfinite(forecasts.quantiles).all(axis=1)
        if not whole.all():
            self.notes.append(
                f"{model}: {(~whole).sum():,} tasks that lack quantiles are left out."
            )
        if len(scored := self.truth.score(forecasts.take(whole))):
            scored = pd.concat([self.scored.get(model), scored.astype({"horizon": int})])
            # Of two forecasts from one date, the later replaced the earlier.
            self.scored[model] = scored.drop_duplicates(
                scored.columns.intersection(["task", "seed"]), keep="last"
            )

    def reference(self) -> str:
        """The chosen model, else the hub's own baseline, else ours, which is replayed if need be."""
        if not self.scored:
            raise UserError(" ".join([str(self.truth.nothing_scored()), *self.notes[:3]]))
        naive = [model for model in self.scored if BASELINE in model.lower()]
        reference = self.job.scope.reference or (naive or [BASELINE])[0]
        if BASELINE not in self.scored and (reference == BASELINE or not naive):
            self.scored[BASELINE] = self.truth.score(self._baseline())
        if reference not in self.scored:
            raise UserError(
                f"score.reference={reference} is not one of: {listed(self.scored, 20)}."
            )
        return reference

    def _baseline(self) -> Forecast:
        """From every origin that a scored forecast has."""
        panel, tasks = self.panel, pd.concat(self.scored.values())
        dates = np.unique(tasks["reference_date"].to_numpy("datetime64[D]"))
        pipeline = Pipeline(fallback=Baseline(), levels=self._levels, window=self.job.cv.window)
        snapshots = (
            pipeline.snapshot(panel, own)
            for own in origins_on(panel, dates, int(tasks["horizon"].max()))
        )
        made = [replace(pipeline.forecast(Baseline(), own), draws=()) for own in snapshots]
        if not made:
            raise self.truth.nothing_scored()
        return Forecast.concat(made)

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
        add_derived(self.derived, reference, result, prefix)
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
    scorer = ForecastScorer(job)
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
