"""Checking a submission against its hub's `tasks.json`."""

import itertools
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outbreaklab.data.reading import read_sheet
from outbreaklab.errors import UserError, listed
from outbreaklab.hubs.target_data import populations
from outbreaklab.hubs.tasks import CALENDARS, allowed, read_config

_OUTPUT = ["output_type", "output_type_id", "value"]
_NEXT_SEASON = pd.Timedelta(weeks=13)
_FILE_NAME = re.compile(r"(\d{4}-\d\d-\d\d)-[\w+]+-[\w+]+\.(csv|parquet)(\.gz)?")


def _canonical(value: Any) -> str:
    """One spelling for a cell or an allowed value: 0.50 is 0.5 and NA is empty, but 01 stays."""
    text = "" if pd.isna(value) else str(value).strip().removesuffix(" 00:00:00")
    if re.fullmatch(r"-?(0|[1-9]\d*)?\.\d+(e-?\d+)?", text):
        return f"{float(text):.10g}"
    return text


@dataclass
class _Checker:
    """Each check adds one fault, which quotes the first of the rows that have it."""

    rows: pd.DataFrame
    ids: list[str]
    faults: list[str] = field(default_factory=list)

    def report(self, faulty: pd.Series, problem: str, column: str | None = None) -> None:
        if faulty.any():
            row, count = faulty.idxmax(), int(faulty.sum())
            cell = f"{column} {self.rows.loc[row, column]!r}" if column else self.place(row)
            self.faults.append(
                f"Row {row}{f' and {count - 1:,} more' * (count > 1)}: {cell} {problem}."
            )

    def place(self, row: int) -> str:
        return ", ".join(
            f"{name} {value}" for name, value in self.rows.loc[row, self.ids].items() if value
        )


def _find_faults(path: Path, hub: Path, offset: int | None) -> list[str]:
    """Every kind of fault in a file. `offset` is the days from a round date to horizon 0, if known."""
    sheet, rounds = read_sheet(path, _OUTPUT), read_config(hub)["rounds"]
    cells = {
        name: sheet.cells[name] for name in sheet.cells.columns[~sheet.cells.columns.duplicated()]
    }
    rows = pd.DataFrame(
        {name: own.map({v: _canonical(v) for v in own.unique()}) for name, own in cells.items()}
    ).fillna("")
    round_ = next((block for block in rounds if _is_round_of(rows, block, path)), rounds[-1])
    ids = list(dict.fromkeys(name for task in round_["model_tasks"] for name in task["task_ids"]))
    faults = [f"The separator is {sheet.separator!r}, and hubs take only commas."] * (
        sheet.separator not in ","
    )
    if missing := [name for name in (*ids, *_OUTPUT) if name not in rows]:
        faults.append(f"Columns are missing: {listed(missing)}.")
    if extra := [
        name
        for n, name in enumerate(sheet.cells)
        if name not in (*ids, *_OUTPUT) or name in sheet.cells.columns[:n]
    ]:
        faults.append(f"Columns are not allowed: {listed(extra)}.")
    if missing:
        return faults
    for name in rows.columns.difference(["location", "value"]):
        rows[name] = rows[name].replace("NA", "")
    check = _Checker(rows, ids, faults)
    _check_round(check, round_, path)
    check.report(rows.duplicated([*ids, *_OUTPUT[:2]]), "has a duplicate row")
    claimed = pd.Series(False, rows.index)
    for task in round_["model_tasks"]:
        own = ~claimed & _in_task(rows, task)
        claimed |= own
        if own.any():
            _check_task_ids(check, rows[own], task, round_["round_id"], offset)
            _check_outputs(check, rows[own], task)
            _check_population(check, rows[own], task, hub)
    targets = {
        name for task in round_["model_tasks"] for name in allowed(task["task_ids"].get("target"))
    }
    known = rows["target"].isin(targets) if "target" in rows else True
    check.report(~claimed & ~known, f"is not one of the hub's: {listed(sorted(targets))}", "target")
    check.report(~claimed & known, "is not allowed for this target", "output_type")
    return check.faults


def _is_round_of(rows: pd.DataFrame, block: dict[str, Any], path: Path) -> bool:
    name = block["round_id"]
    if not block["round_id_from_variable"]:
        return path.name.startswith(name)
    dates = [date for task in block["model_tasks"] for date in allowed(task["task_ids"][name])]
    return name in rows and bool(rows[name].isin(dates).any())


def _check_round(check: _Checker, round_: dict[str, Any], path: Path) -> None:
    name = round_["round_id"]
    if name in check.rows:
        usual = check.rows[name].mode()[0]
        check.report(check.rows[name] != usual, f"differs from the file's round, {usual}", name)
        if (named := _FILE_NAME.fullmatch(path.name)) and named[1] != usual:
            check.faults.append(f"The file is named for {named[1]}, but its {name} is {usual}.")


def _in_task(rows: pd.DataFrame, task: dict[str, Any]) -> pd.Series:
    own = rows["output_type"].isin(list(task["output_type"]))
    targets = allowed(task["task_ids"].get("target"))
    return own & rows["target"].isin(targets) if targets else own


def _check_task_ids(
    check: _Checker, rows: pd.DataFrame, task: dict[str, Any], round_column: str, offset: int | None
) -> None:
    for name in check.ids:
        choices = [_canonical(value) for value in allowed(task["task_ids"].get(name))] or [""]
        check.report(~rows[name].isin(choices), "is not allowed by tasks.json", name)
    required = {
        name: list(map(_canonical, ids["required"]))
        for name, ids in task["task_ids"].items()
        if ids.get("required")
    }
    if required:
        others = [name for name in check.ids if name not in required and name != "target_end_date"]
        for _, group in rows.groupby(others) if others else [((), rows)]:
            present = set(group[list(required)].itertuples(index=False, name=None))
            if absent := [
                wanted for wanted in itertools.product(*required.values()) if wanted not in present
            ]:
                lacking = listed(" ".join(values) for values in absent)
                check.faults.append(
                    f"Required values of {listed(required)} are missing "
                    f"beside row {group.index[0]}: {lacking}."
                )
                break
    calendar = CALENDARS.get(task["target_metadata"][0].get("time_unit"))
    if calendar and {round_column, "horizon", "target_end_date"} <= set(check.ids):
        step = calendar.days
        start, end = (
            pd.to_datetime(rows[name], format="%Y-%m-%d", errors="coerce")
            for name in (round_column, "target_end_date")
        )
        days = (end - start).dt.days - step * pd.to_numeric(rows["horizon"], errors="coerce")
        offset = days.median() if offset is None else offset
        rule = f"{round_column} {f'{offset:+.0f} days ' if offset else ''}+ {step} days x horizon"
        check.report(days.notna() & (days != offset), f"is not {rule}", "target_end_date")


def _check_outputs(check: _Checker, rows: pd.DataFrame, task: dict[str, Any]) -> None:
    tasks = rows.groupby(check.ids).ngroup()
    for kind, rules in task["output_type"].items():
        own = rows["output_type"] == kind
        if rules.get("is_required"):
            check.report(
                ~tasks.isin(tasks[own]) & ~tasks.duplicated(), f"lacks the required {kind} output"
            )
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
        if kind == "sample":
            low, high = (
                rules["output_type_id_params"][f"{end}_samples_per_task"] for end in ("min", "max")
            )
            sizes = labels.groupby(tasks).transform("size")
            check.report(
                ~sizes.between(low, high) & ~tasks[own].duplicated(),
                f"does not have {low} to {high} samples",
            )
        elif own.any():
            rules = _for_round(rules, rows, labels)
            _check_levels(check, kind, rules, labels, values, tasks[own])


def _for_round(rules: dict[str, Any], rows: pd.DataFrame, labels: pd.Series) -> dict[str, Any]:
    """A hub replaces categories that are dates every season. An earlier season's need only be dates."""
    is_date = r"\d{4}-\d\d-\d\d"
    choices = pd.Series(allowed(rules.get("output_type_id")), dtype=str)
    rounds = pd.Series([cell for cell in rows.iloc[0].drop(_OUTPUT) if re.fullmatch(is_date, cell)])
    if not (len(choices) and len(rounds) and choices.str.fullmatch(is_date).all()):
        return rules
    if pd.Timestamp(choices.min()) - pd.to_datetime(rounds, errors="coerce").min() < _NEXT_SEASON:
        return rules
    return rules | {
        "output_type_id": {"required": sorted(set(labels[labels.str.fullmatch(is_date)]))}
    }


def _check_levels(
    check: _Checker,
    kind: str,
    rules: dict[str, Any],
    labels: pd.Series,
    values: pd.Series,
    tasks: pd.Series,
) -> None:
    choices = [_canonical(value) for value in allowed(rules.get("output_type_id"))] or [""]
    check.report(~labels.isin(choices), f"is not one of the hub's for {kind}", "output_type_id")
    required = {
        _canonical(value) for value in (rules.get("output_type_id") or {}).get("required") or []
    }
    lacking = labels.groupby(tasks).agg(lambda present: listed(sorted(required - set(present))))
    if (short := tasks.map(lacking) != "").any():
        check.report(short & ~tasks.duplicated(), f"lacks {kind} {lacking[tasks[short.idxmax()]]}")
    if kind in ("quantile", "cdf"):
        order = (
            labels.map({label: n for n, label in enumerate(choices)})
            if kind == "cdf"
            else pd.to_numeric(labels, errors="coerce")
        )
        falls = values[order.dropna().sort_values(kind="stable").index].groupby(tasks).diff() < 0
        check.report(
            falls.sort_index(), f"has a {kind} lower than the one before it: they must ascend"
        )
    if kind == "pmf":
        off = (values.groupby(tasks).transform("sum") - 1).abs() > 1e-6
        check.report(off & ~tasks.duplicated(), "has probabilities that do not sum to 1")


def _check_population(check: _Checker, rows: pd.DataFrame, task: dict[str, Any], hub: Path) -> None:
    counted = [
        about["target_id"]
        for about in task["target_metadata"]
        if about.get("target_units") == "count"
    ]
    if "location" in rows and "target" in rows:
        people = rows["location"].map(populations(hub)).astype(float)
        counts = rows["target"].isin(counted) & ~rows["output_type"].isin(["pmf", "cdf"])
        check.report(
            counts & (pd.to_numeric(rows["value"], errors="coerce") >= people),
            "is not below the location's population",
            "value",
        )


def faults_of(path: Path, hub: Path, offset: int | None) -> list[str]:
    try:
        return _find_faults(path, hub, offset)
    except (KeyError, TypeError) as error:
        raise UserError(
            f"{hub}/hub-config/tasks.json does not follow the hubverse schema: {error!r}."
        ) from error
