"""A backtest's totals, nowcasts, peaks and categories, each scored beside the baseline's."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from outbreaklab.core import Forecast
from outbreaklab.derived.paths import quantiles_of
from outbreaklab.errors import listed
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.evaluation.derived_truth import DerivedTruth, compared
from outbreaklab.evaluation.loop import Outcome, cross_validate
from outbreaklab.evaluation.season import Season
from outbreaklab.evaluation.snapshot import Snapshot
from outbreaklab.jobs.job import Job
from outbreaklab.runs.hub_targets import FurtherTargets, season_of
from outbreaklab.runs.result import Result
from outbreaklab.transforms.increments import increments


def derived_scores(job: Job, problem: Backtest, outcomes: dict[str, Outcome]) -> list[pd.DataFrame]:
    """Rows of `derived_truth.COLUMNS` with a `model_id`, for the first seed."""
    scorable = problem.panel.with_values(problem.truth.values)
    truth, further = DerivedTruth(increments(scorable)), FurtherTargets.of(job)
    parts = [
        rows.assign(model_id=label)
        for label, outcome in outcomes.items()
        for snapshot, forecast in by_fold(problem, outcome)
        for rows in _of_one_origin(truth, further, snapshot, forecast)
    ]
    for snapshot in map(problem.snapshot, range(len(problem.folds))):
        if made := snapshot.nowcast_forecast(problem.pipeline.levels):
            rows = DerivedTruth(scorable).nowcast(made, snapshot.known)
            parts.append(rows.assign(model_id=job.model_name))
    return [*parts, *_of_peaks(job, problem, truth, asked=bool(further.peaks))]


def add_derived(
    parts: list[pd.DataFrame], reference: str, result: Result, prefix: str = "scores"
) -> None:
    """Add the table `PREFIX_of_derived`, if anything could be scored."""
    if parts := [rows for rows in parts if len(rows)]:
        table = result.tables[f"{prefix}_of_derived"] = compared(parts, reference)
        quantities = listed(table["quantity"].unique())
        result.findings.append(f"{prefix}_of_derived.csv has the scores of: {quantities}.")


def by_fold(problem: Backtest, outcome: Outcome) -> Iterator[tuple[Snapshot, Forecast]]:
    made = outcome.predictions
    turns = made.tasks.groupby(["fold", "seed"]).indices.items()
    for ((fold, seed), rows), draw in zip(sorted(turns), made.draws, strict=True):
        if seed == made.tasks["seed"].iloc[0]:
            yield problem.snapshot(fold), replace(made.take(rows), draws=(draw,))


def _keys(snapshot: Snapshot) -> pd.DataFrame:
    series = snapshot.reported.series[["location", "target"]]
    return series.assign(reference_date=snapshot.origin.reference_date)


def _of_one_origin(
    truth: DerivedTruth, further: FurtherTargets, snapshot: Snapshot, forecast: Forecast
) -> Iterator[pd.DataFrame]:
    outlook, keys, levels = snapshot.outlook(forecast), _keys(snapshot), forecast.levels
    yield truth.totals(Forecast(keys, outlook.totals(levels), levels), outlook.dates)
    highest = quantiles_of(outlook.paths.max(axis=1), levels)
    yield truth.highest(Forecast(keys, highest, levels), outlook.dates)
    for name, rule in further.categories.items():
        rows = rule.rows(name, forecast, snapshot.completed)
        tasks = rows[:: len(rule.names)].assign(target=keys["target"].iloc[0])
        yield truth.rate_change(name, rule, tasks, rows["value"].to_numpy().reshape(len(tasks), -1))


def _of_peaks(
    job: Job, problem: Backtest, truth: DerivedTruth, *, asked: bool
) -> Iterator[pd.DataFrame]:
    """From each origin within a season that is over, with models that are fitted to reach its end."""
    origins, seasons = [], list[Season]()
    for fold, origin in enumerate(problem.folds):
        known = problem.snapshot(fold).known
        season = season_of(job, origin.reference_date, known.dates[-1], asked=asked)
        if (
            season
            and season.start <= origin.target_dates[0] <= season.end <= problem.panel.dates[-1]
        ):
            origins.append(season.reached_from(origin, known))
            seasons.append(season)
    for label, model in job.contestants().items() if origins else ():
        longer = problem.with_donors(job.donors_of(label)).from_origins(origins)
        outcome = cross_validate(longer, model, label, job.settings.seeds[:1])
        for season, (snapshot, forecast) in zip(seasons, by_fold(longer, outcome), strict=True):
            peaks, keys = (
                snapshot.outlook(forecast).peaks(season.start, season.end),
                _keys(snapshot),
            )
            heights = Forecast(keys, quantiles_of(peaks.heights, forecast.levels), forecast.levels)
            yield truth.peak_height(heights, season).assign(model_id=label)
            yield truth.peak_date(keys, peaks.dates, peaks.chances()).assign(model_id=label)
