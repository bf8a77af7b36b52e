"""Ranking the models of all runs that scored the same tasks of the same data in the same folds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from outbreaklab.core.names import with_names
from outbreaklab.folders import written
from outbreaklab.report.folders import Folder, told_apart
from outbreaklab.scoring.classes import auc, calibration, calibration_error
from outbreaklab.scoring.paired import SCORE_NAMES, paired_difference, verdict
from outbreaklab.scoring.summary import compare

BASELINE = "baseline"
_BESIDE = {
    "wis": ["mae", "coverage_50", "coverage_95"],
    "mae": ["rmse", "r2"],
    "log_loss": ["accuracy", "balanced_accuracy"],
}
_GROUPINGS = ("horizon", "location", "season", "phase", "column")


@dataclass(frozen=True)
class Contest:
    """One leaderboard of the report.

    Args:
        tables: `leaderboard`, `folds`, `scores_by_*` and, for classes, `calibration`.
        ranking: The leaderboard with intervals, for people.
        left_out: How many tasks some model lacks.
        points: The leader's predictions; none where they describe people.
    """

    runs: list[Folder]
    headline: str
    tables: dict[str, pd.DataFrame]
    ranking: pd.DataFrame
    verdict: str
    left_out: int
    points: pd.DataFrame


def scored_on(record: Mapping[str, Any]) -> tuple[str, ...]:
    """Equal for the runs whose scores can be compared."""
    same = [record["tags"].get(name) for name in ("data_hash", "tasks_hash", "protocol")]
    # WIS depends on the quantile levels.
    return *same, str(record["parameters"].get("quantiles"))


def comparable(runs: Sequence[Folder]) -> list[list[Folder]]:
    """The scored runs, in groups that may be ranked together."""
    groups = defaultdict(list)
    for run in runs:
        if "tasks_hash" in run.tags and "scores.parquet" in written(run.path):
            groups[scored_on(run.record)].append(run)
    return list(groups.values())


def rank(runs: list[Folder]) -> Contest:
    headline = runs[0].record["headline"]
    score = "absolute_error" if headline == "mae" else headline
    scored = with_names(_entrants(runs, score), runs[0].location_names)
    entrants = scored.groupby("task")["model_id"].nunique()
    common = entrants == scored["model_id"].nunique()
    scored = scored[scored["task"].map(common)].reset_index(drop=True)
    board = compare(scored, [], BASELINE).sort_values(headline, kind="stable")
    tables = {"leaderboard": board, "folds": compare(scored, ["fold"], BASELINE)}
    if "reference_date" in scored:
        origins = scored.groupby("fold")["reference_date"].first()
        tables["folds"]["reference_date"] = tables["folds"]["fold"].map(origins)
    # Where labels may name people, a run shares no more than its overall scores.
    keys = _GROUPINGS if all("run.json" in run.public for run in runs) else ("horizon",)
    # Runs of earlier releases have no phases.
    whole = scored.columns[scored.notna().all()]
    tables |= {f"scores_by_{k}": compare(scored, [k], BASELINE) for k in keys if k in whole}
    best, overlap = board["model_id"].iloc[0], int(runs[0].tags.get("overlap", 1))
    against = {
        other: {
            model: paired_difference(scored, model, other, score, overlap)
            for model in board["model_id"]
            if model != other
        }
        for other in {BASELINE, best}
    }
    ranking = board[["model_id", headline]].assign(
        ratio_to_baseline=[_interval(against[BASELINE].get(m), "ratio") for m in board["model_id"]],
        behind_the_best=[_interval(against[best].get(m), "difference") for m in board["model_id"]],
        **board[_BESIDE[headline]],
    )
    if "confidence" in scored:
        tables["calibration"] = calibration(scored)
        ranking["calibration_error"] = board["model_id"].map(
            calibration_error(tables["calibration"])
        )
    if len(classes := [name for name in scored if name.startswith("probability_")]) == 2:
        ranking["auc"] = board["model_id"].map(auc(scored, classes[1].removeprefix("probability_")))
    sentence = f"No model has a lower {SCORE_NAMES[headline]} than the baseline."
    if best != BASELINE:
        sentence = f"{best} leads. " + verdict(
            "It", "the baseline", headline, against[BASELINE][best]
        )
    private = any("scores.parquet" not in run.public for run in runs)
    points = scored[(scored["model_id"] == best)]
    points = points[:0] if private else points
    return Contest(runs, headline, tables, ranking, sentence, int((~common).sum()), points)


def _entrants(runs: list[Folder], score: str) -> pd.DataFrame:
    """Every run's models under distinct names. One that several runs scored alike enters once."""
    found: dict[tuple[str, bytes], tuple[Folder, pd.DataFrame]] = {}
    # A run of the baseline itself may have changed its options, so the others' baseline comes first.
    for run in sorted(runs, key=lambda run: run.tags["model"] == BASELINE):
        for model, rows in pd.read_parquet(run.path / "scores.parquet").groupby(
            "model_id", sort=False
        ):
            found.setdefault((str(model), rows[score].to_numpy().tobytes()), (run, rows))
    namesakes = defaultdict(list)
    for (model, _), entrant in found.items():
        namesakes[model].append(entrant)
    named: dict[str, pd.DataFrame] = {}
    for model, group in namesakes.items():
        labels = told_apart([run for run, _ in group], model)
        for n, ((_, rows), label) in enumerate(zip(group, labels, strict=True)):
            alone = len(group) == 1 or (model == BASELINE and n == 0)
            named[model if alone else f"{model} ({label})"] = rows
    return pd.concat(
        [rows.assign(model_id=name) for name, rows in named.items()], ignore_index=True
    )


def _interval(paired: dict[str, float] | None, name: str) -> str:
    if paired is None:
        return ""
    value, low, high = (paired[name + end] for end in ("", "_low", "_high"))
    size = np.nanmax(np.abs([value, low, high, 1e-6]))
    digits = 3 if name == "ratio" else int(np.clip(2 - np.floor(np.log10(size)), 0, 6))
    return f"{value:.{digits}f}" + (
        f" ({low:.{digits}f} to {high:.{digits}f})" if low <= high else ""
    )
