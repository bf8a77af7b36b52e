"""From scores of single tasks to scores of groups, beside those of a reference model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from outbreaklab.scoring.quantile import COVERAGES

_MEANS = (
    *("wis", "log_wis", "dispersion", "overprediction", "underprediction", "bias"),
    *(f"coverage_{percent}" for percent in COVERAGES),
    *("accuracy", "log_loss", "brier"),
)
RATIOS = (
    *("wis", "log_wis", "dispersion", "overprediction", "underprediction"),
    *("mae", "mse", "rmse", "mape", "rae", "mase", "log_loss", "brier"),
)
"""Losses, which are compared as ratios. The other scores are compared as differences."""


def summarise(scored: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """One row of scores for each group of `by`, which becomes the index."""
    groups = scored.groupby(list(by), observed=True, sort=True)
    summary = groups[[name for name in _MEANS if name in scored]].mean()
    summary.insert(0, "tasks", groups.size())
    group = groups.ngroup().to_numpy()
    if "accuracy" in scored:
        # A row of classes may stand for `weight` equal records.
        weight = scored.get("weight", pd.Series(1, scored.index))
        for name in summary.columns.drop("tasks"):
            summary[name] = np.bincount(group, scored[name] * weight) / np.bincount(group, weight)
        classes = [group, scored["observed"].to_numpy()]
        recalls = (scored["accuracy"] * weight).groupby(classes).sum() / weight.groupby(
            classes
        ).sum()
        return summary.assign(balanced_accuracy=recalls.groupby(level=0).mean().to_numpy())
    return summary.assign(**_point_scores(scored, group)) if "predicted" in scored else summary


def _point_scores(scored: pd.DataFrame, group: np.ndarray) -> dict[str, np.ndarray]:
    observed = scored["observed"].to_numpy()
    error = scored["predicted"].to_numpy() - observed

    def mean(values: np.ndarray) -> np.ndarray:
        defined = np.isfinite(values)
        return np.bincount(group, np.where(defined, values, 0)) / np.bincount(group, defined)

    with np.errstate(divide="ignore", invalid="ignore"):
        spread = observed - mean(observed)[group]
        mae, mse = mean(np.abs(error)), mean(error**2)
        scores = {
            "mae": mae,
            "mse": mse,
            "rmse": np.sqrt(mse),
            "mean_error": mean(error),
            "mape": mean(np.abs(error / observed)),
            "rae": mae / mean(np.abs(spread)),
            "r2": 1 - mse / mean(spread**2),
        }
        if "naive_error" in scored:
            scores["mase"] = mean(np.abs(error) / scored["naive_error"].to_numpy())
    return {name: np.where(np.isfinite(values), values, np.nan) for name, values in scores.items()}


def beside(own: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """Add `relative_*` ratios and `delta_*` differences. Both summaries have the same rows."""
    comparisons = {}
    for name in own.columns.drop("tasks"):
        ours, theirs = own[name].to_numpy(), reference[name].to_numpy()
        if name in RATIOS:
            ratio = ours / np.where(theirs > 0, theirs, np.nan)
            comparisons[f"relative_{name}"] = np.where(ours == theirs, 1.0, ratio)
        else:
            comparisons[f"delta_{name}"] = ours - theirs
    return pd.concat([own, pd.DataFrame(comparisons, index=own.index)], axis=1)


def compare(scored: pd.DataFrame, by: Sequence[str], reference: str) -> pd.DataFrame:
    """Each model's scores by group, relative to `reference` on the tasks that both forecast.

    `scored` has a `model_id` and a `task` number. `unshared` counts a model's other tasks.
    """
    standard = scored[scored["model_id"] == reference]
    parts = []
    for model, own in scored.groupby("model_id", observed=True, sort=False):
        shared = own[own["task"].isin(standard["task"])]
        theirs = standard[standard["task"].isin(own["task"])].assign(model_id=model)
        if len(shared):
            keys = ["model_id", *by]
            part = beside(summarise(shared, keys), summarise(theirs, keys))
            part["tasks"] = shared.groupby(keys, observed=True)["task"].nunique()
            part.insert(
                1, "unshared", own.groupby(keys, observed=True)["task"].nunique() - part["tasks"]
            )
            if "weight" in shared:
                records = shared.drop_duplicates("task").groupby(keys, observed=True)["weight"]
                part["tasks"] = records.sum()
            parts.append(part.reset_index())
    return pd.concat(parts, ignore_index=True).astype({"unshared": int})
