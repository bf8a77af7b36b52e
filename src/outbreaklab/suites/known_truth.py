"""Every figure that `forecast` writes, judged on simulated outbreaks. See docs/benchmark.md."""

import time
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from outbreaklab.config import Config
from outbreaklab.config.compose import compose
from outbreaklab.config.nested import merged
from outbreaklab.data.reading.frames import IN_MEMORY
from outbreaklab.derived.growth import reproduction_number
from outbreaklab.errors import UserError
from outbreaklab.executor import Lost
from outbreaklab.folders import claimed
from outbreaklab.issuing.forecasting import issue
from outbreaklab.issuing.issued import Issued
from outbreaklab.jobs.job import BASELINE, Datasets, Job
from outbreaklab.jobs.key import digest
from outbreaklab.runs.recording import recording, tracked
from outbreaklab.runs.result import Result
from outbreaklab.runs.scorecard import rounded
from outbreaklab.runs.workers import executor_of
from outbreaklab.suites.outbreaks import AHEAD, PROVINCE, Outbreak, outbreaks
from outbreaklab.suites.seasons import WEEKS_AHEAD, Seasons

SUITE = "known_truth"
_GENERATION_TIME, _TRANSMISSION, _STAY = (5, 2), 0.8, (7, 4)
_FILES = ("outbreaks.csv", "seasons.csv", "summary.csv", "config.yaml", "run.json", "metrics.json")
_TRAITS = ("course", "size", "frequency", "reporting")
_SHOWN = (
    *("model_id", "kind", "nowcast_ratio", "total_ratio", "total_covered", "growth_covered"),
    *("called_growing", "called_declining", "split_gap"),
)
_OF_A_FORECAST = ("transfer", "trainer", "nowcast", "seed")


def judge(job: Job, models: dict[str, Config]) -> Result:
    """Each of `models` on one outbreak of each kind for each of the job's seeds."""
    started, shared = time.time(), {key: getattr(job.settings, key) for key in _OF_A_FORECAST}
    plain = {"transfer": {"name": "none"}, "trainer": {}}
    tasks: list[tuple[Outbreak | Seasons, Config]] = [
        (outbreak, shared | {"model": model} | (plain if name == BASELINE else {}))
        for outbreak in outbreaks(list(job.settings.seeds))
        for name, model in models.items()
    ]
    tasks += [
        (Seasons(seed), own) for seed in job.settings.seeds for _, own in tasks[: len(models)]
    ]
    out, rows = job.out("benchmark", digest([shared, models, job.settings.seeds])), {}
    with claimed(out, "benchmark", _FILES):
        with executor_of(job).open(job.datasets, len(tasks)) as pool:
            ended = pool.map(_judged, tasks)
            for index, row in tqdm(ended, "outbreaks", len(tasks), disable=None, leave=False):
                if isinstance(row, Lost):
                    raise UserError(row.reason)
                rows[index] = row
        ordered = [rows[index] for index in sorted(rows)]
        result = _summed_up(pd.DataFrame([row for row in ordered if "course" in row]))
        result.tables["seasons"] = pd.DataFrame([row for row in ordered if "course" not in row])
        result.out = out
        with recording(job, "benchmark", result, started) as record:
            record.tags = {"data": SUITE, "model": next(iter(models)), "protocol": "known truth"}
    return tracked(job, result)


def _judged(datasets: Datasets, task: tuple[Outbreak | Seasons, Config]) -> dict[str, Any]:
    outbreak, config = task
    if isinstance(outbreak, Seasons):
        result, _ = _issued(outbreak.known(), {"horizon": WEEKS_AHEAD}, config)
        return {"model_id": config["model"]["name"]} | outbreak.figures(result)
    figures = figures_of(outbreak, config)
    if outbreak.reporting == "delays":
        split = figures_of(outbreak, config, split=True)
        figures["split_gap"] = abs(split["total_ratio"] / figures["total_ratio"] - 1)
    return {"model_id": config["model"]["name"]} | asdict(outbreak) | figures


def figures_of(outbreak: Outbreak, config: Config, *, split: bool = False) -> dict[str, float]:
    """How the whole province's figures compare with the truth. `split` forecasts its districts too."""
    ahead = outbreak.mean[outbreak.days > 0].reshape(-1, outbreak.step).sum(axis=1)
    places = {"location": ["district"], "parent": PROVINCE} if split else {"location": [PROVINCE]}
    data = {"aggregate": "count", "frequency": outbreak.frequency, "end": outbreak.end} | places
    asked = {
        "data": data,
        "horizon": AHEAD // outbreak.step,
        "thresholds": {PROVINCE: (threshold := float(ahead.max().round()))},
        "generation_time": list(_GENERATION_TIME),
        "what_if": {"cut": {"transmission": _TRANSMISSION}},
        "stay": list(_STAY),
    }
    result, (issued,) = _issued(outbreak.line_list(), asked, config)
    tables = {name: own[own["location"] == PROVINCE] for name, own in result.tables.items()}
    summary, outlook = tables["summary"], tables["outlook"]
    (whole,) = outlook.to_dict("records")
    final, last = outbreak.final(summary["target_end_date"]), outbreak.final(outbreak.last_dates)
    known = issued.snapshot.known
    row = list(known.series["location"]).index(PROVINCE)
    low, nowcast, high = issued.snapshot.observed((0.025, 0.5, 0.975), len(last))[row].T
    rate = outbreak.growth_rate
    return {
        "nowcast_ratio": nowcast.sum() / max(last.sum(), 1),
        "nowcast_covered": np.mean((low <= last) & (last <= high)),
        "dates_covered": np.mean((summary["lower_95"] <= final) & (final <= summary["upper_95"])),
        "total_ratio": max(whole["total_median"], 1) / max(final.sum(), 1),
        "total_covered": float(whole["total_lower_95"] <= final.sum() <= whole["total_upper_95"]),
        "growth_error": whole["growth_rate"] - rate,
        "growth_covered": float(
            whole["growth_rate_lower_95"] <= rate <= whole["growth_rate_upper_95"]
        ),
        "called_growing": float("growing" in whole["trend"]),
        "called_declining": float("declining" in whole["trend"]),
        "called_stable": float(whole["trend"] == "stable"),
        "rise_brier": np.mean((summary["p_rise"] - (final > last[-1])) ** 2),
        "threshold_brier": (whole["p_any_above_threshold"] - (final.max() > threshold)) ** 2,
        "called_unusual": float(whole["unusual"]),
    } | _of_decisions(outbreak, tables, final)


def _of_decisions(
    outbreak: Outbreak, tables: dict[str, pd.DataFrame], final: np.ndarray
) -> dict[str, float]:
    """Cases averted, beds on the last day, and R as it stood two weeks before the origin."""
    earlier = tables["reproduction"].iloc[-1 - 14 // outbreak.step]
    rate = np.array(outbreak.growth_until(-14))
    pairs = {
        "averted": (
            tables["averted"].iloc[0],
            final @ (1 - outbreak.shares_left(_TRANSMISSION, _GENERATION_TIME)),
        ),
        "beds": (tables["occupancy"].iloc[-1], outbreak.beds(_STAY)),
        "earlier_r": (
            earlier.rename(lambda name: "median" if name == "R" else name.removeprefix("R_")),
            reproduction_number(rate, *_GENERATION_TIME),
        ),
    }
    figures = {}
    for name, (row, truth) in pairs.items():
        figures[f"{name}_ratio"] = float(row["median"] / truth)
        figures[f"{name}_covered"] = float(row["lower_95"] <= truth <= row["upper_95"])
    return figures


def _issued(rows: pd.DataFrame, asked: Config, config: Config) -> tuple[Result, list[Issued]]:
    job = Job(merged(compose(["data=csv", f"data.path={IN_MEMORY}"]), asked) | config, Datasets())
    job.read_frame(rows)
    return issue(job)


def _summed_up(judged: pd.DataFrame) -> Result:
    """Ratios and gaps by their median, and the others by their mean."""
    scores = judged.columns.drop(["model_id", "seed", *_TRAITS])
    kinds = [judged.assign(kind="all"), *(judged.assign(kind=judged[own]) for own in _TRAITS)]
    groups = pd.concat(kinds).groupby(["model_id", "kind"], sort=False)
    how = {name: "median" if name.endswith(("_ratio", "_gap")) else "mean" for name in scores}
    summary = groups.agg(how).assign(outbreaks=groups.size()).reset_index()
    shown = summary[summary["kind"].isin(["all", *judged["course"]])]
    metrics = {
        f"{row['model_id']}_{row['kind']}_{score}".replace(" ", "_"): row[score]
        for row in shown.to_dict("records")
        for score in scores
    }
    return Result(
        title=f"{SUITE}: figures over the truth, and the shares of 95% intervals that hold it",
        table=shown.sort_values("model_id", key=lambda ids: ids == BASELINE, kind="stable")[
            list(_SHOWN)
        ],
        tables={"outbreaks": judged, "summary": summary},
        metrics=rounded(metrics),
    )
