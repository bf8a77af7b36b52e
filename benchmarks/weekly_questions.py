"""Nowcasts, totals, sums, peaks and monthly forecasts, each beside its outside reference.

    OUTBREAKLAB_DATA=MIRROR python benchmarks/weekly_questions.py [PART ...]

The mirror needs `hubs/` and `corpus/`. Parts that are not named keep their rows in the table.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import outbreaklab
from outbreaklab.config.compose import compose
from outbreaklab.derived.paths import quantiles_of
from outbreaklab.evaluation.derived_truth import DerivedTruth, compared
from outbreaklab.files import write_csv
from outbreaklab.issuing.forecast_scores import ForecastScorer
from outbreaklab.jobs.job import Job
from outbreaklab.nowcast.late_reports import completion
from outbreaklab.runs.derived_scores import by_fold
from outbreaklab.runs.experiment import evaluate
from outbreaklab.runs.in_memory import job_for
from outbreaklab.scoring.quantile import coverage, wis

TABLE = Path(__file__).parents[1] / "experiments/weekly_questions.csv"
COLUMNS = ["part", "data", "figure", "tasks", "ours", "reference", "reference_is"]
LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
KEYS = ["as_of", "location", "date"]
HUBS = ("flusight", "covidhub", "respicast_ili", "respicast_covid")
FLUSIGHT_TARGETS = "also=[wk flu hosp rate change,peak inc flu hosp,peak week inc flu hosp]"


def corpus(name):
    return pd.read_parquet(Path(os.environ["OUTBREAKLAB_DATA"], "corpus", f"{name}.parquet"))


def nowcasts_on(vintages, days, ages):
    """Quantiles for the newest `ages` dates on each of `days`, with the values then reported."""
    panel = job_for(vintages[[*KEYS, "value"]], "baseline", {"tracking": False}).dataset
    parts = []
    for day in np.unique(np.asarray(days, "datetime64[D]")):
        known = panel.as_of(day)
        reported = known.values[:, -ages:]
        quantiles = reported[..., None].repeat(len(LEVELS), axis=2)
        if made := completion(known, day):
            quantiles[:, -len(made.dates) :] = made.quantiles(LEVELS)[:, -ages:]
        keys = pd.MultiIndex.from_product(
            [[day], known.series["location"], known.dates[-ages:]], names=KEYS
        )
        parts.append(
            pd.DataFrame(quantiles.reshape(len(keys), -1), keys, LEVELS).assign(
                reported=reported.ravel()
            )
        )
    return pd.concat(parts).reset_index().dropna()


def nowcast_rows(data, tasks, reference, name):
    given = tasks["truth"].to_numpy(), tasks[list(LEVELS)].to_numpy(), LEVELS
    naive = (tasks["truth"] - tasks["reported"]).abs().mean()
    yield (
        data,
        "WIS over the reported value's error",
        len(tasks),
        wis(*given).mean() / naive,
        reference,
        name,
    )
    yield data, "95% coverage", len(tasks), coverage(*given, 95).mean(), 0.95, "nominal"


def nowcasts():
    triangle, teams = corpus("de_respinow_triangle"), corpus("de_respinow_team_predictions")
    for target in ("icosari-sari", "survstat-influenza"):
        # The teams saw no running week, and are scored on the value four weeks after the first report.
        vintages = triangle.query("target == @target and as_of > date")
        truth = vintages[vintages["as_of"] - vintages["date"] == pd.Timedelta(days=32)]
        theirs = teams.query("target == @target and horizon <= 0 and model == 'KIT-simple_nowcast'")
        theirs = theirs.pivot(index=KEYS, columns="quantile", values="value")[list(LEVELS)].dropna()
        keys = theirs.index.to_frame(index=False)
        keys["truth"] = keys.merge(truth, how="left", on=["location", "date"])["value"]
        keys["theirs"] = wis(keys["truth"].to_numpy(), theirs.to_numpy(), LEVELS)
        tasks = keys.merge(vintages[KEYS]).merge(nowcasts_on(vintages, keys["as_of"], 5)).dropna()
        best = tasks["theirs"].mean() / (tasks["truth"] - tasks["reported"]).abs().mean()
        yield from nowcast_rows(target, tasks, best, "KIT-simple_nowcast")
    dengue = corpus("pr_dengue_triangle")
    final = dengue.sort_values("as_of").groupby("date")["value"].last().rename("truth")
    tasks = nowcasts_on(dengue, final.index[52:-26], 4).join(final, on="date")
    yield from nowcast_rows("Puerto Rico dengue", tasks, 1, "the reported value")


def replay(hub, *words):
    job = Job(
        compose(
            [f"data={hub}", "data.until=2025-09-30", "model=ensemble", "score.derived=true", *words]
        )
    )
    return job, evaluate(job)


def totals():
    for hub in HUBS:
        job, run = replay(hub)
        rows = pd.concat(run.derived).query("quantity == 'total' and model_id == 'ensemble'")
        for percent in (50, 95):
            yield (
                hub,
                f"{percent}% coverage of totals",
                len(rows),
                rows[f"coverage_{percent}"].mean(),
                percent / 100,
                "nominal",
            )
        if job.dataset.sums:
            yield from sums(hub, job, run)


def sums(hub, job, run):
    """The WIS of paths that add up, over that of each series' own quantiles."""
    parts, truth = [], DerivedTruth(job.dataset)
    for _, made in by_fold(job.problem, run.outcomes["ensemble"]):
        observed, levels = truth.outcomes(made.tasks)[0], np.array(made.levels)
        own, joint = (
            wis(observed, q, levels)
            for q in (made.quantiles, quantiles_of(made.samples(2000), levels))
        )
        parts.append(made.tasks.assign(own=own, joint=joint).dropna())
    tasks = pd.concat(parts)
    for is_total, own in tasks.groupby(tasks["location"].isin(job.dataset.sums)):
        figure = f"WIS of {'the total' if is_total else 'its parts'} once they add up"
        yield hub, figure, len(own), own["joint"].mean(), own["own"].mean(), "forecast apart"


def peaks():
    reference = "FluSight-ensemble"
    job, run = replay(
        "flusight",
        FLUSIGHT_TARGETS,
        "cv.start=2024-11-23",
        "cv.end=2025-05-31",
        f"score.models=[{reference}]",
    )
    theirs = pd.concat(ForecastScorer(job).derived)
    keys = ["quantity", "reference_date", "location", "horizon"]
    ours = pd.concat(run.derived).query("model_id == 'ensemble'").merge(theirs[keys])
    for row in compared([ours, theirs], reference).query("model_id == 'ensemble'").itertuples():
        figure = f"{row.score.upper()} of {row.quantity}"
        yield (
            "flusight 2024-25",
            figure,
            row.tasks,
            row.value,
            row.value / row.relative_to_reference,
            reference,
        )


def monthly():
    for name in (
        "br_dengue_monthly_climate",
        "br_ms_dengue_monthly_climate",
        "vn_dengue_monthly_climate",
    ):
        rows = corpus(name).drop(columns=["target", "population"], errors="ignore")
        climate = list(rows.columns.difference(["date", "location", "value"]))
        tried = outbreaklab.backtest(
            rows, ["ensemble", "seasonal_naive"], signals=climate, cv={"folds": 30, "stride": 2}
        )
        board = tried.leaderboard.set_index("model_id")
        for naive in ("baseline", "seasonal_naive"):
            yield (
                name.removesuffix("_monthly_climate"),
                "WIS",
                *board.loc["ensemble", ["tasks", "wis"]],
                board.loc[naive, "wis"],
                naive,
            )


PARTS = {part.__name__: part for part in (nowcasts, totals, peaks, monthly)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        rows = pd.DataFrame([(name, *row) for row in PARTS[name]()], columns=COLUMNS)
        print(rows.to_string(index=False))
        kept = pd.read_csv(TABLE).query("part != @name") if TABLE.is_file() else None
        table = pd.concat([kept, rows]).sort_values(
            "part", key=lambda parts: parts.map(list(PARTS).index), kind="stable"
        )
        write_csv(table.astype({"tasks": int}), TABLE, digits=4)
