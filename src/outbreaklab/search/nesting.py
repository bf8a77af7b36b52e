"""Splitting a problem's folds into those that a search sees and those that judge its winner."""

import copy
from dataclasses import dataclass, replace

import numpy as np

from outbreaklab.errors import UserError
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.evaluation.folds import CrossValidation
from outbreaklab.evaluation.kfold import KFold
from outbreaklab.evaluation.loop import Problem
from outbreaklab.evaluation.truth import Scope, Truth, incomplete

_INNER_SPLITS = 5


@dataclass(frozen=True)
class Nested:
    inner: Problem
    held_out: Problem


def nested(problem: Problem, cv: CrossValidation, scope: Scope, share: float) -> Nested:
    """The last `share` of the folds are held out."""
    held = min(max(1, round(share * len(problem.folds))), max(1, len(problem.folds) - 1))
    if type(problem) is Backtest:
        return _nested_origins(problem, scope, held)
    if type(problem) is KFold:
        return _nested_rows(problem, cv, held)
    raise UserError("A search cannot nest this experiment's own split. Add problem=null.")


def _nested_origins(problem: Backtest, scope: Scope, held: int) -> Nested:
    """Inner forecasts are scored against the data as it stood at the first held-out origin."""
    panel, later = problem.panel, problem.folds[-held:]
    known = panel.as_of(later[0].cutoff)
    values = np.full(panel.values.shape, np.nan)
    cells = np.ix_(panel.rows_of(known.series), panel.time_of(known.dates))
    values[cells] = known.values
    truth = Truth(panel.with_values(values), scope, later[0].horizons)
    if not panel.rounds:
        pending = np.zeros(values.shape, bool)
        pending[cells] = incomplete(known)
        truth.leave_out(pending)
    observed = panel.dates[np.isfinite(truth.values).any(axis=0)]
    earlier = [
        origin
        for origin in problem.folds[:-held]
        if np.isin(origin.target_dates[np.isin(origin.horizons, truth.horizons)], observed).any()
    ]
    if not earlier:
        raise UserError(
            f"{len(problem.folds)} origins leave none to search on, once the last {held} are held "
            "out. Raise cv.folds, or lower search.holdout."
        )
    inner, held_out = copy.copy(problem), copy.copy(problem)
    inner.folds, inner.truth = earlier, truth
    held_out.folds = later
    held_out.protocol += ", held out from the search"
    return Nested(inner, held_out)


def _nested_rows(problem: KFold, cv: CrossValidation, held: int) -> Nested:
    """The rows that the held-out folds test are neither trained nor scored on in the search."""
    table, later = problem.table, problem.folds[-held:]
    tested = np.concatenate([split.test for split in later])
    rest = table.take(np.setdiff1d(np.arange(len(table)), tested))
    unseen = copy.copy(problem)
    unseen.folds = [replace(later[0], test=tested)]
    folds = max(2, len(problem.folds) - held) if len(problem.folds) > 1 else _INNER_SPLITS
    inner = KFold(rest, cv=replace(cv, folds=folds, holdout=None), donors=unseen.view(0).donors)
    held_out = copy.copy(problem)
    held_out.folds = later
    held_out.protocol += f", the {held} held out from the search"
    return Nested(inner, held_out)
