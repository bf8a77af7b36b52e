"""Choosing features with any sampler, judged by nearest neighbours on forward-chained folds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, FloatDistribution
from scipy.spatial.distance import cdist

from outbreaklab.samplers.coordinates import BOUND
from outbreaklab.samplers.methods import make_sampler, quiet_optuna

_NEIGHBOURS = 5
_SIZE_PENALTY = 0.01
Fold = tuple[slice, slice]


def forward_folds(rows: int, folds: int, gap: int = 0) -> list[Fold]:
    """Each block of rows but the first, with the rows before it less a `gap`, to train on."""
    edges = np.linspace(0, rows, min(folds + 1, rows) + 1).astype(int).tolist()
    # In a short history the gap gives way, so that half of the earlier rows remain.
    return [
        (slice(0, max(start - gap, math.ceil(start / 2))), slice(start, stop))
        for start, stop in pairwise(edges[1:])
    ]


def neighbour_means(known: np.ndarray, targets: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """What `KNeighborsRegressor` predicts, without the checks that would dominate a search."""
    count = min(_NEIGHBOURS, len(known))
    nearest = cdist(asked, known, "sqeuclidean").argpartition(count - 1, axis=1)[:, :count]
    return targets[nearest].mean(axis=1)


def kept_features(position: Sequence[float], size: int | None) -> np.ndarray:
    """The `size` largest coordinates, or those whose sigmoid exceeds a half, but at least one."""
    scores = np.asarray(position)
    count = size or max(1, int((scores > 0).sum()))
    return np.sort(np.argsort(-scores, kind="stable")[:count])


@dataclass(frozen=True)
class Selection:
    """The fitness of feature sets.

    Args:
        targets: Shape (rows, outputs).
        naive: The prediction that errors are measured against, shape (outputs,).
        size: How many features to keep; None leaves that to the search.
    """

    inputs: np.ndarray
    targets: np.ndarray
    naive: np.ndarray
    folds: list[Fold]
    size: int | None = None

    def space(self) -> dict[str, BaseDistribution]:
        return {f"x{n}": FloatDistribution(-BOUND, BOUND) for n in range(self.inputs.shape[1])}

    def features(self, params: dict[str, float]) -> np.ndarray:
        return kept_features([params[f"x{n}"] for n in range(len(params))], self.size)

    def relative_error(self, features: np.ndarray) -> float:
        inputs, targets, error, naive_error = self.inputs[:, features], self.targets, 0.0, 0.0
        for train, test in self.folds:
            predicted = neighbour_means(inputs[train], targets[train], inputs[test])
            error += np.abs(predicted - targets[test]).sum()
            naive_error += np.abs(self.naive - targets[test]).sum()
        return float(error / max(naive_error, 1e-12))

    def fitness(self, params: dict[str, float]) -> float:
        features = self.features(params)
        share = len(features) / self.inputs.shape[1]
        return (1 - _SIZE_PENALTY) * self.relative_error(features) + _SIZE_PENALTY * share


def minimise(
    objective: Callable[[dict[str, float]], float],
    space: dict[str, BaseDistribution],
    method: str,
    budget: int,
    seed: int,
) -> dict[str, float]:
    """The best parameters within `budget` evaluations."""
    with quiet_optuna():
        study = optuna.create_study(sampler=make_sampler(method, seed=seed, budget=budget))
        for _ in range(budget):
            trial = study.ask(space)
            study.tell(trial, objective(trial.params))
        return study.best_params
