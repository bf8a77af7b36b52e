"""A study's trials as a table, as records for tracking, and as importances."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import optuna
import pandas as pd
from optuna.trial import FrozenTrial, TrialState

from outbreaklab.search.objectives import direction

_FEWEST_FOR_IMPORTANCE = 4
_OWN_COLUMNS = ("number", "state", "value", "folds", "trained", "seconds", "error", "pareto")


def column_of(parameter: str) -> str:
    return f"model.{parameter}" if parameter in _OWN_COLUMNS else parameter


def trial_table(
    trials: Sequence[FrozenTrial], names: Sequence[str], objectives: Sequence[str], folds: int
) -> pd.DataFrame:
    """A row for each trial. Only complete ones have a `value`, since others were cut short."""
    complete = np.array([trial.state == TrialState.COMPLETE for trial in trials])
    blank = [np.nan] * len(objectives)
    values = np.array([t.values if ok else blank for t, ok in zip(trials, complete, strict=True)])
    table = {
        "number": [trial.number for trial in trials],
        "state": [trial.state.name for trial in trials],
        "value": values[:, 0],
    }
    if len(objectives) > 1:
        table |= {f"value_{name}": values[:, n] for n, name in enumerate(objectives)}
        losses = values * [-1 if direction(name) == "maximize" else 1 for name in objectives]
        beaten = [((losses <= own).all(1) & (losses < own).any(1)).any() for own in losses]
        table["pareto"] = complete & ~np.array(beaten)
    table |= {column_of(name): [trial.params.get(name) for trial in trials] for name in names}
    raced = np.array(["trained" in trial.user_attrs for trial in trials])
    reached = [trial.last_step or 0 for trial in trials]
    table["folds"] = np.where(complete | raced & np.array(reached, bool), folds, reached)
    if raced.any():
        table["trained"] = [round(trial.user_attrs.get("trained", 1), 2) for trial in trials]
    return pd.DataFrame(table).assign(
        seconds=[round(trial.user_attrs.get("seconds", 0.0), 3) for trial in trials],
        error=[trial.user_attrs.get("error") for trial in trials],
    )


def trial_record(trial: FrozenTrial, study: str, objectives: Sequence[str]) -> dict[str, Any]:
    """A finished trial in the form that `tracking.trials` logs."""
    assert trial.datetime_start and trial.datetime_complete
    steps = trial.intermediate_values.items()
    metrics = [(f"checkpoint_{objectives[0]}", value, step) for step, value in steps]
    if trial.state == TrialState.COMPLETE:
        metrics += [(f"inner_{k}", v, 0) for k, v in zip(objectives, trial.values, strict=True)]
    error = trial.user_attrs.get("error")
    return {
        "number": trial.number,
        "name": f"trial {trial.number} ({study})",
        "state": trial.state.name,
        "started": trial.datetime_start.timestamp(),
        "finished": trial.datetime_complete.timestamp(),
        "parameters": {f"model.{name}": value for name, value in trial.params.items()},
        "metrics": metrics,
        "tags": {"protocol": "inner folds of a search"} | ({"error": error} if error else {}),
    }


def importances(trials: Sequence[FrozenTrial], objective: str) -> dict[str, float]:
    """Each parameter's PED-ANOVA share, at the first checkpoint, which pruned trials also reached."""
    study = optuna.create_study(direction=direction(objective))
    scored = [trial for trial in trials if trial.state in (TrialState.COMPLETE, TrialState.PRUNED)]
    for trial in scored:
        steps = trial.intermediate_values
        value = steps[min(steps)] if steps else trial.values[0]
        study.add_trial(
            optuna.create_trial(params=trial.params, distributions=trial.distributions, value=value)
        )
    if len(scored) < _FEWEST_FOR_IMPORTANCE:
        return {}
    return {k: float(v) for k, v in optuna.importance.get_param_importances(study).items()}
