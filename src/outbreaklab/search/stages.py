"""The stages in which trials are scored, and after which the worse ones are pruned."""

from itertools import accumulate

from outbreaklab.evaluation import Model
from outbreaklab.evaluation.loop import Problem
from outbreaklab.search.objectives import Stage
from outbreaklab.training.together import can_race

# Successive halving (Jamieson and Talwalkar 2016). A shorter first lap ranks trials about as chance does.
_LAPS = (1 / 6, 1 / 3, 1)


def stages(problem: Problem, model: Model, prunes: bool) -> list[Stage]:
    """Networks race over their updates, on every fold. Other models get the folds in groups."""
    folds = list(range(len(problem.folds)))
    if not prunes:
        return [Stage(folds, len(folds))]
    if can_race(model):
        return [Stage(folds, round(100 * until), until) for until in _LAPS]
    groups = _fold_groups(problem, model)
    return list(map(Stage, groups, accumulate(map(len, groups)), strict=True))


def _fold_groups(problem: Problem, model: Model) -> list[list[int]]:
    """Up to three, with the newest first. Folds that share a fit stay together, so that none is repeated."""
    schedule = problem.schedule(model)
    fits = [[n for n, own in enumerate(schedule) if own == fit] for fit in dict.fromkeys(schedule)]
    # The newest fit may serve just a fold or two whose outcomes are only partly known.
    fits.sort(key=lambda folds: (schedule[folds[0]] is None, -len(folds), -folds[0]))
    first = max(1, round(len(fits) / 5))
    parts = [fits[:first], fits[first : 2 * first], fits[2 * first :]]
    return [sorted(fold for folds in part for fold in folds) for part in parts if part]
