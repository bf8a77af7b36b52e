"""Checking a submission's rows against the modelling tasks of its round."""

import re

import numpy as np
import pandas as pd

from outbreaklab.errors import listed
from outbreaklab.hubs.checks.checker import OUTPUT, Checker, choices_of, group_numbers, required_of
from outbreaklab.hubs.checks.samples import check_samples
from outbreaklab.hubs.config import Json, allowed

_NEXT_SEASON = pd.Timedelta(weeks=13)
# The tolerance of R's all.equal, with which hubs compare a sum of probabilities to 1.
_SUM_TOLERANCE = 1.5e-8


def check_rows(check: Checker, round_: Json) -> None:
    rows = check.rows
    check.report(rows.duplicated([*check.ids, *OUTPUT[:2]]), "has a duplicate row")
    task_of = pd.Series(np.nan, rows.index)
    for n, (task, own) in enumerate(rows_by_task(check, round_)):
        task_of[own.index] = n
        if len(own):
            _check_task_ids(check, own, task)
            _check_outputs(check, own, task)
        elif _is_compulsory(check, task, round_["round_id"]):
            names = listed(about["target_id"] for about in task["target_metadata"])
            check.faults.append(f"The hub requires rows for {names}, and the file has none.")
    samples = rows["output_type_id"][rows["output_type"] == "sample"]
    check.report(
        task_of[samples.index].groupby(samples).transform("nunique") > 1,
        "is also a sample of another modelling task",
        "output_type_id",
    )
    tasks, known = round_["model_tasks"], pd.Series(True, rows.index)
    for name in sorted({name for task in tasks for name in _target_columns(task)}):
        targets = {own for task in tasks for own in choices_of(name, task["task_ids"].get(name))}
        unknown = task_of.isna() & ~rows[name].isin(targets)
        check.report(unknown, f"is not one of the hub's: {listed(sorted(targets))}", name)
        known &= ~unknown
    check.report(task_of.isna() & known, "is not allowed for this target", "output_type")


def rows_by_task(check: Checker, round_: Json) -> list[tuple[Json, pd.DataFrame]]:
    """Each row goes to the task that allows all its ids, or failing that to one with its target."""
    rows, tasks = check.rows, round_["model_tasks"]
    task_of = np.full(len(rows), -1)
    for exact in (True, False):
        for n, task in enumerate(tasks):
            fits = rows["output_type"].isin(list(task["output_type"]))
            for name in check.ids if exact else _target_columns(task):
                fits &= rows[name].isin(choices_of(name, task["task_ids"].get(name)))
            task_of[(task_of < 0) & fits.to_numpy()] = n
    return [(task, rows[task_of == n]) for n, task in enumerate(tasks)]


def _target_columns(task: Json) -> set[str]:
    keys = {name for about in task["target_metadata"] for name in about.get("target_keys") or ()}
    return (keys | {"target"}) & task["task_ids"].keys()


def _is_required(rules: Json) -> bool:
    """Schema 4 moved this flag out of the samples' parameters, and gave it to every output type."""
    by_ids = bool((rules.get("output_type_id") or {}).get("required"))
    return rules.get(
        "is_required", rules.get("output_type_id_params", {}).get("is_required", by_ids)
    )


def _is_compulsory(check: Checker, task: Json, round_column: str) -> bool:
    """A task can be left out whole unless each of its ids has a required value."""
    chosen = [task["task_ids"].get(name) for name in check.free if name != round_column]
    return all(own.get("required") for own in chosen if allowed(own)) and any(
        map(_is_required, task["output_type"].values())
    )


def _check_task_ids(check: Checker, rows: pd.DataFrame, task: Json) -> None:
    for name in check.ids:
        choices = choices_of(name, task["task_ids"].get(name))
        # An id that does not apply to a task is missing, also where NA could be a location.
        choices = ["", "NA"] if choices == [""] else choices
        check.report(~rows[name].isin(choices), "is not allowed by tasks.json", name)
    for name in check.free:
        if required := set(required_of(name, task["task_ids"].get(name))):
            groups = group_numbers(rows, [own for own in check.free if own != name])
            present = rows[name].where(rows[name].isin(required)).groupby(groups)
            if (short := present.transform("nunique") < len(required)).any():
                lacking = required - set(rows[name][groups == groups[short.idxmax()]])
                check.faults.append(
                    f"Required values of {name} are missing beside row {short.idxmax()}: "
                    f"{listed(sorted(lacking))}."
                )


def _check_outputs(check: Checker, rows: pd.DataFrame, task: Json) -> None:
    tasks = group_numbers(rows, check.ids)
    for kind, rules in task["output_type"].items():
        own = rows["output_type"] == kind
        if _is_required(rules):
            check.report(
                ~tasks.isin(tasks[own]) & ~tasks.duplicated(), f"lacks the required {kind} output"
            )
        if not own.any():
            continue
        values, labels = (
            pd.to_numeric(rows["value"][own], errors="coerce"),
            rows["output_type_id"][own],
        )
        check.report(~np.isfinite(values), "is not a number", "value")
        limits = rules["value"]
        check.report(
            values < limits.get("minimum", -np.inf),
            f"is below the minimum of {limits.get('minimum')}",
            "value",
        )
        check.report(
            values > limits.get("maximum", np.inf),
            f"is above the maximum of {limits.get('maximum')}",
            "value",
        )
        check.report(
            (values % 1 > 0) & (limits["type"] == "integer"), "is not a whole number", "value"
        )
        if "output_type_id_params" in rules:
            check_samples(check, rows[own], rules["output_type_id_params"])
        else:
            rules = _for_round(rules, rows, labels)
            _check_levels(check, kind, rules, labels, values, tasks[own])


def _for_round(rules: Json, rows: pd.DataFrame, labels: pd.Series) -> Json:
    """A hub replaces categories that are dates every season. An earlier season's need only be dates."""
    is_date = r"\d{4}-\d\d-\d\d"
    choices = pd.Series(allowed(rules.get("output_type_id")), dtype=str)
    rounds = pd.Series([cell for cell in rows.iloc[0].drop(OUTPUT) if re.fullmatch(is_date, cell)])
    if not (len(choices) and len(rounds) and choices.str.fullmatch(is_date).all()):
        return rules
    if pd.Timestamp(choices.min()) - pd.to_datetime(rounds, errors="coerce").min() < _NEXT_SEASON:
        return rules
    return rules | {
        "output_type_id": {"required": sorted(set(labels[labels.str.fullmatch(is_date)]))}
    }


def _check_levels(
    check: Checker,
    kind: str,
    rules: Json,
    labels: pd.Series,
    values: pd.Series,
    tasks: pd.Series,
) -> None:
    choices = choices_of("output_type_id", rules.get("output_type_id"))
    check.report(~labels.isin(choices), f"is not one of the hub's for {kind}", "output_type_id")
    required = set(required_of("output_type_id", rules.get("output_type_id")))
    lacking = labels.groupby(tasks).agg(lambda present: listed(sorted(required - set(present))))
    if (short := tasks.map(lacking) != "").any():
        check.report(short & ~tasks.duplicated(), f"lacks {kind} {lacking[tasks[short.idxmax()]]}")
    if kind in ("quantile", "cdf"):
        order = (
            labels.map({label: n for n, label in enumerate(choices)})
            if kind == "cdf" and pd.to_numeric(labels, errors="coerce").isna().any()
            else pd.to_numeric(labels, errors="coerce")
        )
        falls = values[order.dropna().sort_values(kind="stable").index].groupby(tasks).diff() < 0
        check.report(
            falls.sort_index(), f"has a {kind} lower than the one before it: they must ascend"
        )
    if kind == "pmf":
        off = (values.groupby(tasks).transform("sum") - 1).abs() > _SUM_TOLERANCE
        check.report(off & ~tasks.duplicated(), "has probabilities that do not sum to 1")
