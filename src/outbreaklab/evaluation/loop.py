"""The fold loop, the same for panels and tables."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from tqdm.auto import tqdm

from outbreaklab.evaluation.contracts import Model
from outbreaklab.evaluation.progress import announced, part


class Problem(ABC):
    """A dataset with its folds.

    Args:
        protocol: How the folds were made, in words.
        headline: The score by which models are ranked.
        overlap: How many neighbouring folds score the same observations.
        groupings: The columns by which scores are also reported.
    """

    folds: Sequence[Any]
    protocol: str
    headline: str
    overlap: int = 1
    groupings: tuple[str, ...] = ()
    notes: list[str]
    donors: Sequence[Any] = ()

    @abstractmethod
    def view(self, fold: int, model: Model | None = None) -> Any:
        """What a model may learn from in a fold."""

    @abstractmethod
    def predict(self, model: Any, fold: int) -> Any: ...

    @abstractmethod
    def score(self, predictions: Sequence[Any], labels: pd.DataFrame) -> tuple[Any, pd.DataFrame]:
        """Join the folds' predictions, each with its row of `labels`, and score every task."""

    def with_donors(self, donors: Sequence[Any]) -> Self:
        """The same folds, in which models see other donors."""
        other = copy.copy(self)
        other.donors = donors
        return other

    def fold_labels(self) -> dict[str, list[Any]]:
        """Columns that say, for each fold, what it is."""
        return {}

    def labelled(self, scored: pd.DataFrame) -> pd.DataFrame:
        """With those `groupings` that cost too much to add to every trial of a search."""
        return scored

    def schedule(self, model: Any) -> list[int | None]:
        """For each fold, the fold in which its model is fitted."""
        return list(range(len(self.folds)))


@dataclass(frozen=True)
class Outcome:
    """One model's results.

    Args:
        models: The model that predicted each fold, for the first seed.
    """

    predictions: Any
    scored: pd.DataFrame
    models: list[Model | None]

    def losses(self) -> pd.DataFrame | None:
        """Loss curves, averaged over the fits."""
        fits = {id(model): model for model in self.models if model is not None}
        curves = [curve for model in fits.values() if (curve := model.losses()) is not None]
        return pd.concat(curves).groupby("step", as_index=False).mean() if curves else None


Fit = Callable[[Sequence[Model], Sequence[Any], Sequence[int]], list[list[Model]]]
"""From models, views and seeds, to each model's `fit_many`."""


def fit_each(
    models: Sequence[Model], views: Sequence[Any], seeds: Sequence[int]
) -> list[list[Model]]:
    return [model.fit_many(views, seeds) for model in models]


def cross_validate(
    problem: Problem,
    model: Model,
    name: str,
    seeds: Sequence[int] = (0,),
    folds: Sequence[int] | None = None,
) -> Outcome:
    """Fit `model` wherever it is due, for every seed, then predict and score `folds` (or all)."""
    return cross_validate_many(problem, {name: model}, seeds, folds)[name]


def cross_validate_many(
    problem: Problem,
    models: Mapping[str, Model],
    seeds: Sequence[int] = (0,),
    folds: Sequence[int] | None = None,
    fit: Fit = fit_each,
) -> dict[str, Outcome]:
    """`cross_validate` for several models. Those that are due in the same folds reach `fit` together."""
    folds = range(len(problem.folds)) if folds is None else folds
    schedules = {
        name: (tuple(problem.schedule(model)), model.corrections) for name, model in models.items()
    }
    outcomes = {}
    for schedule, corrections in dict.fromkeys(schedules.values()):
        names = [name for name in models if schedules[name] == (schedule, corrections)]
        due = sorted({fitted_in for fold in folds if (fitted_in := schedule[fold]) is not None})
        views = {fold: problem.view(fold, models[names[0]]) for fold in due}
        fits = [(fold, seed) for fold in due for seed in seeds]
        arguments = [views[fold] for fold, _ in fits], [seed for _, seed in fits]
        with part(0, 2):
            trained = fit([models[n] for n in names], *arguments) if fits else [[]] * len(names)
        for name, copies in zip(names, trained, strict=True):
            fitted: dict[tuple[int | None, int], Model] = dict(zip(fits, copies, strict=True))
            turns = {(f, seed): fitted.get((schedule[f], seed)) for f in folds for seed in seeds}
            with part(1, 2):
                joined, scored = _predict_and_score(problem, turns, name)
            outcomes[name] = Outcome(joined, scored, [turns[fold, seeds[0]] for fold in folds])
    return {name: outcomes[name] for name in models}


def _predict_and_score(
    problem: Problem, turns: dict[tuple[int, int], Model | None], name: str
) -> tuple[Any, pd.DataFrame]:
    predictions = [
        problem.predict(model, fold)
        for (fold, _), model in tqdm(
            announced(turns.items()), name, len(turns), disable=None, leave=False, delay=1
        )
    ]
    labels = pd.DataFrame(list(turns), columns=["fold", "seed"]).assign(model_id=name)
    return problem.score(predictions, labels)
