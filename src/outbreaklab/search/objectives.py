"""What a search optimises, and how trials are fitted and scored."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from outbreaklab.core.build import locate
from outbreaklab.errors import UserError, described, listed
from outbreaklab.evaluation import Model
from outbreaklab.evaluation.loop import Problem, cross_validate_many
from outbreaklab.scoring.summary import summarise
from outbreaklab.search.space import Params
from outbreaklab.training.together import fit_together

_POINT = ("mae", "mse", "rmse", "mape", "rae", "r2")
_BY_HEADLINE = {
    "wis": ("wis", "log_wis", "miscoverage_50", "miscoverage_95", *_POINT),
    "mae": _POINT,
    "log_loss": ("log_loss", "brier", "accuracy", "balanced_accuracy"),
}
_HIGHER_IS_BETTER = ("accuracy", "balanced_accuracy", "r2")
_KEPT = (
    *("observed", "predicted", "wis", "log_wis", "coverage_50", "coverage_95"),
    *("accuracy", "log_loss", "brier", "weight"),
)


@dataclass(frozen=True)
class Evaluation:
    """One trial on one group of folds: the scores of its tasks, or why there are none."""

    scored: pd.DataFrame = field(default_factory=pd.DataFrame)
    seconds: float = 0.0
    error: str | None = None


def own_objectives(names: Sequence[str]) -> list[str]:
    """The dotted names of the user's functions, each from scored tasks to a number to minimise."""
    return [name for name in names if "." in name]


def own_value(objective: str, scored: pd.DataFrame) -> float:
    try:
        return float(locate(objective, "search.objectives")(scored.copy()))
    except Exception as error:
        raise UserError(
            f"search.objectives: {objective} gave no number: {described(error)} It gets a DataFrame "
            f"with the columns {listed(scored, 40)}."
        ) from error


def checked_objectives(names: Sequence[str], headline: str) -> tuple[str, ...]:
    allowed = (*_BY_HEADLINE[headline], "seconds")
    for name in own_objectives(names):
        locate(name, "search.objectives")
    if unknown := [name for name in names if name not in (*allowed, *own_objectives(names))]:
        raise UserError(
            f"search.objectives: there is no {unknown[0]} for this data. "
            f"Choose from: {listed(allowed, 20)}, or name a function, as in custom.scores.mine."
        )
    return tuple(names) or (headline,)


def direction(objective: str) -> Literal["minimize", "maximize"]:
    return "maximize" if objective in _HIGHER_IS_BETTER else "minimize"


def measure(evaluations: Sequence[Evaluation], objectives: Sequence[str]) -> list[float]:
    """Each objective over all the tasks of `evaluations`."""
    scored = pd.concat([evaluation.scored for evaluation in evaluations], ignore_index=True)
    scores = summarise(scored.assign(trial=0), ["trial"]).iloc[0].to_dict()
    scores["seconds"] = sum(evaluation.seconds for evaluation in evaluations)
    for percent in (50, 95):
        coverage = scores.get(f"coverage_{percent}", np.nan)
        scores[f"miscoverage_{percent}"] = abs(coverage - percent / 100)
    scores |= {name: own_value(name, scored) for name in own_objectives(objectives)}
    return [float(scores[name]) for name in objectives]


def evaluate(
    problem: Problem,
    build: Callable[[Params], Model],
    trials: Sequence[Params],
    seeds: Sequence[int],
    folds: Sequence[int] | None = None,
    *,
    whole: bool = False,
) -> list[Evaluation]:
    """Cross-validate trials, in shared stacks where they can. A fault spoils only its own trial.

    `whole` keeps every column of the scores, which the user's own objective may read.
    """
    started = time.perf_counter()
    try:
        models = {str(n): build(params) for n, params in enumerate(trials)}
        outcomes = cross_validate_many(problem, models, seeds, folds, fit_together)
    except Exception as error:
        if len(trials) > 1:
            return [
                evaluate(problem, build, [params], seeds, folds, whole=whole)[0]
                for params in trials
            ]
        return [Evaluation(seconds=time.perf_counter() - started, error=described(error))]
    seconds = (time.perf_counter() - started) / len(trials)
    scores = (outcome.scored for outcome in outcomes.values())
    return [
        Evaluation(problem.labelled(own) if whole else own.filter(_KEPT), seconds) for own in scores
    ]
