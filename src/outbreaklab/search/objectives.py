"""What a search optimises, and how trials are fitted and scored."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from outbreaklab.core.build import locate
from outbreaklab.errors import UserError, described, listed
from outbreaklab.evaluation import Model
from outbreaklab.evaluation.loop import Problem, cross_validate_many
from outbreaklab.scoring.summary import summarise
from outbreaklab.search.space import Params
from outbreaklab.training.pausing import PausedFits
from outbreaklab.training.together import Race, fit_together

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
class Stage:
    """The work after which a trial may be pruned: some of the folds, or a lap on all of them.

    Args:
        step: What its checkpoint is called: the folds so far, or in a race the percentage of updates.
        until: In a race, the share of the updates that are made by its end.
    """

    folds: list[int]
    step: int
    until: float | None = None


@dataclass(frozen=True)
class Entrant:
    """A trial's options, and in a race where its last lap left it."""

    params: Params
    paused: PausedFits = field(default_factory=list)


@dataclass(frozen=True)
class Evaluation:
    """One trial in one stage: the scores of its tasks, or why there are none."""

    scored: pd.DataFrame = field(default_factory=pd.DataFrame)
    seconds: float = 0.0
    error: str | None = None
    paused: PausedFits = field(default_factory=list)

    def followed_by(self, later: Evaluation, stage: Stage) -> Evaluation:
        """Both together. More folds add to the scores, and another lap replaces them."""
        parts = [later.scored] if stage.until or self.scored.empty else [self.scored, later.scored]
        return Evaluation(pd.concat(parts, ignore_index=True), self.seconds + later.seconds)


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


def measure(evaluation: Evaluation, objectives: Sequence[str]) -> list[float]:
    """Each objective over all its tasks."""
    scored = evaluation.scored
    scores = summarise(scored.assign(trial=0), ["trial"]).iloc[0].to_dict()
    scores["seconds"] = evaluation.seconds
    for percent in (50, 95):
        coverage = scores.get(f"coverage_{percent}", np.nan)
        scores[f"miscoverage_{percent}"] = abs(coverage - percent / 100)
    scores |= {name: own_value(name, scored) for name in own_objectives(objectives)}
    return [float(scores[name]) for name in objectives]


def evaluate(
    problem: Problem,
    build: Callable[[Params], Model],
    trials: Sequence[Entrant],
    seeds: Sequence[int],
    stage: Stage | None = None,
    *,
    whole: bool = False,
) -> list[Evaluation]:
    """Cross-validate trials, in shared stacks where they can. A fault spoils only its own trial.

    `whole` keeps every column of the scores, which the user's own objective may read.
    """
    started = time.perf_counter()
    try:
        models = [build(trial.params) for trial in trials]
        race = None
        if stage and stage.until:
            race = Race(stage.until, {m: own.paused for m, own in zip(models, trials, strict=True)})
        named = {str(n): model for n, model in enumerate(models)}
        folds, fit = stage.folds if stage else None, partial(fit_together, race=race)
        outcomes = cross_validate_many(problem, named, seeds, folds, fit)
    except Exception as error:
        if len(trials) > 1:
            return [evaluate(problem, build, [own], seeds, stage, whole=whole)[0] for own in trials]
        return [Evaluation(seconds=time.perf_counter() - started, error=described(error))]
    seconds = (time.perf_counter() - started) / len(trials)
    return [
        Evaluation(
            problem.labelled(outcome.scored) if whole else outcome.scored.filter(_KEPT),
            seconds,
            paused=race.paused[model] if race else [],
        )
        for model, outcome in zip(models, outcomes.values(), strict=True)
    ]
