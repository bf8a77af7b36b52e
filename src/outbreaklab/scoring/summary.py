"""From scores of single tasks to scores of groups, beside those of a reference model."""

from collections.abc import Mapping, Sequence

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


Columns = Mapping[str, np.ndarray]


def summarise(scored: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """One row of scores for each group of `by`, which becomes the index."""
    groups = scored.groupby(list(by), observed=True, sort=True)
    tasks, scores = groups.size(), _scores(_columns(scored), groups.ngroup().to_numpy())
    return pd.DataFrame({"tasks": tasks.to_numpy(), **scores}, index=tasks.index)


def _columns(scored: pd.DataFrame) -> dict[str, np.ndarray]:
    names = (*_MEANS, "observed", "predicted", "naive_error", "weight")
    return {name: scored[name].to_numpy() for name in names if name in scored}


def _group_means(
    values: np.ndarray, group: np.ndarray, weight: np.ndarray | None = None
) -> np.ndarray:
    """Each group's mean, without its NaN."""
    if (missing := np.isnan(values)).any():
        values, weight = np.where(missing, 0, values), ~missing * (1 if weight is None else weight)
    totals = np.bincount(group, values if weight is None else values * weight)
    with np.errstate(invalid="ignore"):
        return totals / np.bincount(group, weight)


def _scores(columns: Columns, group: np.ndarray) -> dict[str, np.ndarray]:
    """`group` numbers the rows' groups from 0, without gaps."""
    # A row of classes may stand for `weight` equal records.
    weight = columns.get("weight") if "accuracy" in columns else None
    means = {name: _group_means(columns[name], group, weight) for name in _MEANS if name in columns}
    if "accuracy" in columns:
        classes, names = pd.factorize(columns["observed"])
        cells, cell = np.unique(group * len(names) + classes, return_inverse=True)
        recalls = _group_means(columns["accuracy"], cell, weight)
        return means | {"balanced_accuracy": _group_means(recalls, cells // len(names))}
    return means | _point_scores(columns, group) if "predicted" in columns else means


def _point_scores(columns: Columns, group: np.ndarray) -> dict[str, np.ndarray]:
    observed = columns["observed"]
    error = columns["predicted"] - observed

    def mean(values: np.ndarray) -> np.ndarray:
        return _group_means(np.where(np.isinf(values), np.nan, values), group)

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
        if "naive_error" in columns:
            scores["mase"] = mean(np.abs(error) / columns["naive_error"])
    return {name: np.where(np.isfinite(values), values, np.nan) for name, values in scores.items()}


def _beside(own: Columns, reference: Columns) -> dict[str, np.ndarray]:
    """`relative_*` ratios and `delta_*` differences."""
    comparisons = {}
    for name, ours in own.items():
        theirs = reference[name]
        if name in RATIOS:
            ratio = ours / np.where(theirs > 0, theirs, np.nan)
            comparisons[f"relative_{name}"] = np.where(ours == theirs, 1.0, ratio)
        else:
            comparisons[f"delta_{name}"] = ours - theirs
    return comparisons


def compare(scored: pd.DataFrame, by: Sequence[str], reference: str) -> pd.DataFrame:
    """Each model's scores by group, relative to `reference` on the tasks that both forecast.

    `scored` has a `model_id` and a `task` number. `unshared` counts a model's other tasks.
    """
    columns, task = _columns(scored), pd.factorize(scored["task"])[0]
    model, models = pd.factorize(scored["model_id"])
    group = scored.groupby(list(by), observed=True).ngroup().to_numpy() if by else task * 0
    standard = np.flatnonzero(model == models.get_loc(reference))
    is_shared = np.isin(task, task[standard], kind="table")
    shown, parts = [], []
    for own in (np.flatnonzero(model == number) for number in range(len(models))):
        ours = own[is_shared[own]]
        if not len(ours):
            continue
        theirs = standard[np.isin(task[standard], task[own], kind="table")]
        groups, first = np.unique(group[ours], return_index=True)
        scores, standards = (
            _scores({k: v[rows] for k, v in columns.items()}, groups.searchsorted(group[rows]))
            for rows in (ours, theirs)
        )
        # Several seeds repeat a task, which counts once.
        once = own[~pd.Index(group[own] * len(task) + task[own]).duplicated()]
        records = columns["weight"][once] if "weight" in columns else 1
        counts = {
            name: np.bincount(group[once], amounts)[groups].astype(int)
            for name, amounts in (
                ("tasks", is_shared[once] * records),
                ("unshared", ~is_shared[once]),
            )
        }
        shown.append(ours[first])
        parts.append(counts | scores | _beside(scores, standards))
    keys = scored[["model_id", *by]].take(np.concatenate(shown)).reset_index(drop=True)
    values = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return pd.concat([keys, pd.DataFrame(values)], axis=1)
