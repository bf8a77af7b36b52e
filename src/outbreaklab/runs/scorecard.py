"""The tables, metrics and sentences that sum up a cross-validation."""

from typing import Any

import pandas as pd

from outbreaklab.evaluation.loop import Problem
from outbreaklab.jobs.job import BASELINE, CONTROL
from outbreaklab.scoring.paired import paired_difference, verdict
from outbreaklab.scoring.summary import compare

SHOWN = {
    "wis": ["wis", "relative_wis", "relative_log_wis", "mae", "coverage_50", "coverage_95"],
    "mae": ["mae", "relative_mae", "rmse", "r2"],
    "log_loss": ["log_loss", "relative_log_loss", "accuracy", "balanced_accuracy"],
}


def task_score(headline: str) -> str:
    """The column of single tasks whose mean is the `headline` score."""
    return "absolute_error" if headline == "mae" else headline


def score_tables(problem: Problem, scored: pd.DataFrame) -> dict[str, pd.DataFrame]:
    folds = compare(scored, ["fold"], BASELINE)
    for place, (name, labels) in enumerate(problem.fold_labels().items(), start=2):
        folds.insert(place, name, [labels[fold] for fold in folds["fold"]])
    leaderboard = compare(scored, [], BASELINE).sort_values(problem.headline, kind="stable")
    tables = {"leaderboard": leaderboard, "folds": folds}
    tables |= {f"scores_by_{key}": compare(scored, [key], BASELINE) for key in problem.groupings}
    return {name: table.drop(columns="unshared") for name, table in tables.items()}


def shown(tables: dict[str, pd.DataFrame], headline: str) -> pd.DataFrame:
    """The leaderboard for the terminal, with the seasons if there are just a few."""
    board, seasons = tables["leaderboard"], tables.get("scores_by_season")
    columns = ["model_id", "tasks", *SHOWN[headline]]
    if seasons is None or not 1 < seasons["season"].nunique() <= 3:
        return board[columns]
    by_season = seasons.sort_values(["season", headline], kind="stable")
    return pd.concat([board.assign(season="all"), by_season])[["season", *columns]]


def flat_metrics(tables: dict[str, pd.DataFrame], model: str, headline: str) -> dict[str, Any]:
    """`model`'s scores under their own names, and other models' under a prefix."""
    board = tables["leaderboard"].set_index("model_id")
    folds = tables["folds"][tables["folds"]["model_id"] == model]
    metrics = board.loc[model].to_dict() | {
        "tasks": int(board.loc[model, "tasks"]),
        "folds": len(folds),
    }
    for score in SHOWN[headline]:
        metrics |= {
            f"{score}_fold_mean": folds[score].mean(),
            f"{score}_fold_std": folds[score].std(),
        }
    for other, scores in board.iterrows():
        own_scores = [
            name for name in board if not name.startswith(("relative_", "delta_", "tasks"))
        ]
        if other == BASELINE or other != model:
            names = own_scores if other == BASELINE else SHOWN[headline]
            metrics |= {f"{other}_{name}": scores[name] for name in names}
    if "scores_by_season" in tables:
        seasons = tables["scores_by_season"]
        for row in seasons[seasons["model_id"] == model].to_dict("records"):
            metrics |= {f"{name}_{row['season']}": row[name] for name in SHOWN[headline]}
    return rounded(metrics)


def rounded(metrics: dict[str, Any]) -> dict[str, Any]:
    return {k: v if isinstance(v, int) else float(f"{v:.10g}") for k, v in metrics.items()}


def comparisons(scored: pd.DataFrame, model: str, headline: str, overlap: int) -> pd.DataFrame:
    """`model` against each other model on the same tasks, with 95% intervals."""
    scores = [headline, "log_wis"] if headline == "wis" else [headline]
    return pd.DataFrame(
        {"model_id": model, "against": other, "score": score}
        | paired_difference(scored, model, other, task_score(score), overlap)
        for other in scored["model_id"].unique()
        if other != model
        for score in scores
    )


def transfer_metrics(paired: pd.DataFrame) -> dict[str, Any]:
    rows = paired[paired["against"] == CONTROL].to_dict("records") if len(paired) else []
    return rounded(
        {
            f"transfer_{row['score']}_{name}": value
            for row in rows
            for name, value in row.items()
            if name.startswith(("difference", "ratio"))
        }
    )


def verdicts(paired: pd.DataFrame, headline: str) -> list[str]:
    """Whether the model beat the baseline, and whether transfer helped, in plain words."""
    others = {BASELINE: "the baseline", CONTROL: "the same training without donors"}
    return [
        verdict(row["model_id"], others[row["against"]], headline, row)
        for row in paired.to_dict("records")
        if row["score"] == headline and row["against"] in others
    ]
