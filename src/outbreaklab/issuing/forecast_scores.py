"""A hub's submitted models, our runs and issued forecasts, scored on equal terms."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from outbreaklab.core.forecast import Forecast
from outbreaklab.data.sources.download import fetching_once
from outbreaklab.errors import UserError, listed
from outbreaklab.evaluation.folds import origins_on
from outbreaklab.evaluation.pipeline import Pipeline
from outbreaklab.evaluation.truth import Truth, incomplete
from outbreaklab.executor import Lost
from outbreaklab.executor.threads import thread_share
from outbreaklab.hubs.source import Hub
from outbreaklab.hubs.submissions import submission_files
from outbreaklab.issuing.entries import labelled, read_entries
from outbreaklab.issuing.submitted import Reader, Submitted
from outbreaklab.jobs.job import BASELINE, Job
from outbreaklab.models.baseline import Baseline
from outbreaklab.runs.derived_scores import add_derived
from outbreaklab.runs.recording import claiming, recording
from outbreaklab.runs.result import Result
from outbreaklab.runs.scorecard import rounded
from outbreaklab.runs.workers import executor_of
from outbreaklab.scoring.skill import relative_skill
from outbreaklab.scoring.summary import compare

_SHOWN = ("relative_skill", "wis", "relative_wis", "relative_log_wis", "coverage_50", "coverage_95")
_RANKING = ["relative_skill", "model_id"]
# With fewer, a process takes longer to start than to read them.
_FILES_PER_WORKER = 100
_ANY_HORIZON = tuple(range(1, 367))


class ForecastScorer:
    """Scores forecasts of a job's panel. Where that is a hub's, it starts with those submitted."""

    def __init__(self, job: Job) -> None:
        panel = self.panel = job.panel
        self.job = job
        self.truth = Truth(
            panel, job.scope, panel.rounds.horizons if panel.rounds else _ANY_HORIZON
        )
        self.notes = self.truth.leave_out(incomplete(panel))
        self.reader = Reader.of(job, panel.with_values(self.truth.values))
        self.scored: dict[str, pd.DataFrame] = {}
        self.derived: list[pd.DataFrame] = []
        self._levels: tuple[float, ...] = ()
        self._ours, self._unscored, self._wants_baseline = set[str](), set[str](), False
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

    def add_runs(self) -> None:
        """The folders and files in `score.runs`. Their baselines give way to one from all origins."""
        entries = read_entries(self.job, self.panel, self.reader, self.notes)
        own = [entry for entry in entries if not entry.is_companion]
        self._wants_baseline = len(own) < len(entries)
        for label, entry in labelled(own or entries, {*self.scored, BASELINE}):
            self._add(label, entry.found)
            self._ours.add(label)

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
        scored = self.truth.score(forecasts.take(whole))
        self._unscored |= _rounds(forecasts.tasks[whole]) - _rounds(scored)
        if len(scored):
            # Of a model's two forecasts from one date, the later replaced the earlier.
            self.scored[model] = scored.astype({"horizon": int}).drop_duplicates(
                scored.columns.intersection(["task", "seed"]), keep="last"
            )

    def reference(self) -> str:
        """The chosen model, else the hub's own baseline, else ours, which is replayed if need be."""
        if not self.scored:
            raise UserError(" ".join([str(self.truth.nothing_scored()), *self.notes[:3]]))
        naive = [
            model for model in self.scored if BASELINE in model.lower() and model not in self._ours
        ]
        reference = self.job.scope.reference or (naive or [BASELINE])[0]
        if BASELINE not in self.scored and (
            reference == BASELINE or self._wants_baseline or not naive
        ):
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

        def table(*by: str) -> pd.DataFrame:
            direct = compare(scored, by, reference)
            skill = relative_skill(scored, by, reference)
            return direct.merge(skill, how="left", on=["model_id", *by])

        result.tables[prefix] = table().sort_values(_RANKING, kind="stable")
        for key in ("season", "horizon", "location", "reference_date"):
            result.tables[f"{prefix}_by_{key}"] = table(key)
        seasons = result.tables[f"{prefix}_by_season"].sort_values(["season", *_RANKING])
        if self._unscored:
            self.notes.append(
                f"Not scored, since the data, which ends on {self.panel.dates[-1]}, has no outcome for "
                f"them: forecasts from {listed(sorted(self._unscored, reverse=True))}."
            )
        if apart := set(self.scored) - set(seasons["model_id"]):
            self.notes.append(f"No task in common with {reference}: {listed(sorted(apart))}.")
        result.title = (
            f"{self.panel.name}: ranked by pairwise relative skill, in which {reference} has 1"
        )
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


def _rounds(tasks: pd.DataFrame) -> set[str]:
    return set(np.unique(tasks["reference_date"].to_numpy("datetime64[D]")).astype(str))


def execute(job: Job) -> Result:
    started = time.time()
    with fetching_once(), claiming(job, "score", job.out("score")):
        return _scored(job, started)


def _scored(job: Job, started: float) -> Result:
    scorer = ForecastScorer(job)
    scorer.add_runs()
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
