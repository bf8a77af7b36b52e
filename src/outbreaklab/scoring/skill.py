"""Pairwise relative skill, by which hubs rank models that forecast different sets of tasks.

Cramer et al. (2022), PNAS 119(15). For each pair of models, take the ratio of their mean scores on
the tasks that both forecast. A model's skill is the geometric mean of its ratios to all models,
itself included, over that of a reference.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

_SKILLS = {"relative_skill": "wis", "relative_log_skill": "log_wis"}


def relative_skill(scored: pd.DataFrame, by: Sequence[str], reference: str) -> pd.DataFrame:
    """A row for each `model_id` and group of `by`, from the scores of each `task`."""
    model, models = pd.factorize(scored["model_id"], sort=True)
    task = pd.factorize(scored["task"], sort=True)[0]
    shape = task.max() + 1, len(models)

    def by_task(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(task * shape[1] + model, values, shape[0] * shape[1]).reshape(shape)

    # Several seeds repeat a task, whose score is their mean.
    seeds = by_task(None)
    means = {
        name: by_task(scored[score].to_numpy()) / np.maximum(seeds, 1)
        for name, score in _SKILLS.items()
    }
    keys = scored[list(by)].take(np.unique(task, return_index=True)[1])
    groups = (
        list(keys.groupby(list(by), observed=True).indices.values())
        if by
        else [np.arange(shape[0])]
    )
    table = keys.take(np.repeat([rows[0] for rows in groups], len(models)))
    table = table.assign(model_id=np.tile(models, len(groups))).reset_index(drop=True)
    for name, scores in means.items():
        skills = np.array([_skill(scores[rows], seeds[rows] > 0) for rows in groups])
        table[name] = (skills / skills[:, [models.get_loc(reference)]]).ravel()
    return table


def _skill(scores: np.ndarray, made: np.ndarray) -> np.ndarray:
    """Both have shape (tasks, models). A pair with no task in common, or a score of 0, is left out."""
    shared = scores.T @ made
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(shared / shared.T)
        pairs = np.isfinite(logs)
        return np.exp(np.where(pairs, logs, 0).sum(axis=1) / pairs.sum(axis=1))
