"""The fold loop, the same for panels and tables."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from outbreaklab.evaluation.contracts import Model


class Problem(ABC):
    """A dataset with its folds.

    Attributes:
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

    @abstractmethod
    def view(self, fold: int) -> Any:
        """What a model may learn from in a fold."""

    @abstractmethod
    def predict(self, model: Any, fold: int) -> Any: ...

    @abstractmethod
    def score(self, predictions: Sequence[Any], labels: pd.DataFrame) -> tuple[Any, pd.DataFrame]:
        """Join the folds' predictions, each with its row of `labels`, and score every task."""

    def schedule(self, model: Any) -> list[int | None]:
        """For each fold, the fold in which its model is fitted."""
        return list(range(len(self.folds)))


@dataclass(frozen=True)
class Outcome:
    """One model's results.

    Attributes:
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


def cross_validate(
    problem: Problem,
    model: Model,
    name: str,
    seeds: Sequence[int] = (0,),
    folds: Sequence[int] | None = None,
) -> Outcome:
    """Fit `model` wherever it is due, for every seed, then predict and score `folds` (or all)."""
    schedule = problem.schedule(model)
    folds = range(len(schedule)) if folds is None else folds
    due = sorted({fit for fold in folds if (fit := schedule[fold]) is not None})
    views = {fit: problem.view(fit) for fit in due}
    fits = [(fit, seed) for fit in due for seed in seeds]
    trained = model.fit_many([views[fit] for fit, _ in fits], [seed for _, seed in fits])
    fitted: dict[tuple[int | None, int], Model] = dict(zip(fits, trained, strict=True))
    turns = [(fold, seed) for fold in folds for seed in seeds]
    predictions = [
        problem.predict(fitted.get((schedule[fold], seed)), fold)
        for fold, seed in tqdm(turns, name, disable=None, leave=False, delay=1)
    ]
    labels = pd.DataFrame(turns, columns=["fold", "seed"]).assign(model_id=name)
    joined, scored = problem.score(predictions, labels)
    return Outcome(joined, scored, [fitted.get((schedule[fold], seeds[0])) for fold in folds])
