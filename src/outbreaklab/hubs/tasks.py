"""A hub's rules for one target, from `hub-config/tasks.json`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from outbreaklab.core import DAILY, WEEKLY, Calendar
from outbreaklab.errors import UserError, listed

CALENDARS = {calendar.unit: calendar for calendar in (DAILY, WEEKLY)}


@dataclass(frozen=True, kw_only=True)
class Tasks:
    """What may be submitted for a step-ahead target with quantiles.

    Args:
        deadlines: The day on which submissions are due, by round date.
        locations: Empty where the hub does not ask by location.
    """

    target: str
    round_column: str
    deadlines: dict[np.datetime64, np.datetime64]
    horizons: tuple[int, ...]
    required_horizons: tuple[int, ...]
    locations: tuple[str, ...]
    levels: tuple[float, ...]
    calendar: Calendar
    maximum: float
    counts: bool


def read_config(hub: Path) -> dict[str, Any]:
    path = hub / "hub-config" / "tasks.json"
    if not path.is_file():
        raise UserError(f"{hub} is not a hubverse hub: {path} is missing. Check data.path.")
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from error


def allowed(choices: dict[str, Any] | None) -> list[Any]:
    """The required and optional values of a task id or an output type id."""
    return [value for key in ("required", "optional") for value in (choices or {}).get(key) or []]


def read_tasks(hub: Path, target: str | None) -> Tasks:
    """The rules for `target`, which may be left out if the hub has only one such target."""
    try:
        found = _forecastable(read_config(hub))
        if target is None and len(found) == 1:
            (target,) = found
        if target not in found:
            problem = f"has no quantile target {target!r}" if target else "has several targets"
            raise UserError(
                f"The hub at {hub} {problem}. Set data.target to one of: {listed(map(repr, found))}."
            )
        return _merge(target, found[target])
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{hub}/hub-config/tasks.json does not follow the hubverse schema: {error!r}."
        ) from error


def forecastable_targets(hub: Path) -> list[str]:
    return list(_forecastable(read_config(hub)))


def task_columns(hub: Path) -> set[str]:
    return {
        name
        for block in read_config(hub)["rounds"]
        for task in block["model_tasks"]
        for name in task["task_ids"]
    }


_Entry = tuple[dict[str, Any], dict[str, Any], dict[str, Any]]


def _forecastable(config: dict[str, Any]) -> dict[str, list[_Entry]]:
    found: dict[str, list[_Entry]] = {}
    for round_ in config["rounds"]:
        for task in round_["model_tasks"]:
            if "quantile" in task["output_type"] and allowed(task["task_ids"].get("horizon")):
                for metadata in task["target_metadata"]:
                    name = (metadata.get("target_keys") or {}).get("target", metadata["target_id"])
                    found.setdefault(name, []).append((round_, task, metadata))
    return found


def _merge(target: str, entries: list[_Entry]) -> Tasks:
    """Combine the round blocks that ask for a target. The last block sets the format."""
    deadlines = {}
    for round_, task, _ in entries:
        dates = [round_["round_id"]]
        if round_["round_id_from_variable"]:
            dates = allowed(task["task_ids"][round_["round_id"]])
        due = round_["submissions_due"]
        for date in np.array(dates, "datetime64[D]"):
            deadlines[date] = (
                date + due["end"] if "relative_to" in due else np.datetime64(due["end"])
            )
    round_, task, metadata = entries[-1]
    ids, quantile = task["task_ids"], task["output_type"]["quantile"]
    unit = metadata.get("time_unit", "week")
    if unit not in CALENDARS:
        raise UserError(f"Target {target!r} is forecast by {unit}; only days and weeks work.")
    locations = {
        str(name) for _, task, _ in entries for name in allowed(task["task_ids"].get("location"))
    }
    dated = [name for name in ("origin_date", "forecast_date") if name in ids]
    return Tasks(
        target=target,
        round_column=round_["round_id"]
        if round_["round_id"] in ids
        else (dated or ["reference_date"])[0],
        deadlines=dict(sorted(deadlines.items())),
        horizons=tuple(sorted(map(int, allowed(ids["horizon"])))),
        required_horizons=tuple(map(int, ids["horizon"].get("required") or [])),
        locations=tuple(sorted(locations)),
        levels=tuple(sorted(map(float, allowed(quantile["output_type_id"])))),
        calendar=CALENDARS[unit],
        maximum=float(quantile["value"].get("maximum", np.inf)),
        counts=metadata.get("target_units") == "count" or quantile["value"]["type"] == "integer",
    )
