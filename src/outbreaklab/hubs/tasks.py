"""A hub's rules for one target, from `hub-config/tasks.json`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from outbreaklab.core import DAILY, WEEKLY, Calendar
from outbreaklab.core.calendar import DAY
from outbreaklab.errors import UserError, listed
from outbreaklab.hubs.config import allowed, read_config, target_keys

CALENDARS = {calendar.unit: calendar for calendar in (DAILY, WEEKLY)}


@dataclass(frozen=True, kw_only=True)
class Tasks:
    """What may be submitted for a step-ahead target with quantiles.

    Args:
        keys: The task ids that mark the target's rows, with their values.
        deadlines: The day on which submissions are due, by round date.
        locations: Empty where the hub does not ask by location.
    """

    target: str
    keys: dict[str, str]
    round_column: str
    deadlines: dict[np.datetime64, np.datetime64]
    horizons: tuple[int, ...]
    required_horizons: tuple[int, ...]
    locations: tuple[str, ...]
    levels: tuple[float, ...]
    calendar: Calendar
    maximum: float
    counts: bool


def read_tasks(hub: Path, target: str | None) -> Tasks:
    """The rules for `target`, which may be left out if the hub has only one such target."""
    found = _forecastable(read_config(hub))
    if not found:
        raise UserError(f"The hub at {hub} has no target with quantiles and horizons to forecast.")
    if target is None and len(found) == 1:
        (target,) = found
    if target not in found:
        problem = f"has no quantile target {target!r}" if target else "has several targets"
        raise UserError(
            f"The hub at {hub} {problem}. Set data.target to one of: {listed(map(repr, found))}."
        )
    try:
        return _merge(target, found[target])
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{hub}/hub-config/tasks.json does not follow the hubverse schema: {error!r}."
        ) from error


def target_name(metadata: dict[str, Any]) -> str:
    keys = list(target_keys(metadata).values())
    return keys[0] if len(keys) == 1 else metadata["target_id"]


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
                    found.setdefault(target_name(metadata), []).append((round_, task, metadata))
    return found


def _round_column(round_: dict[str, Any], task: dict[str, Any]) -> str:
    names = (round_["round_id"], "origin_date", "forecast_date")
    return next((name for name in names if name in task["task_ids"]), "reference_date")


def _merge(target: str, entries: list[_Entry]) -> Tasks:
    """Combine the round blocks that ask for a target. The last block sets the format."""
    deadlines = {}
    for round_, task, _ in entries:
        dates = [round_["round_id"]]
        if not re.fullmatch(r"\d{4}-\d\d-\d\d", dates[0]):
            dates = allowed(task["task_ids"][_round_column(round_, task)])
        due = round_["submissions_due"]
        for date in np.array(dates, "datetime64[D]"):
            deadlines[date] = (
                date + due["end"] * DAY if "relative_to" in due else np.datetime64(due["end"])
            )
    round_, task, metadata = entries[-1]
    ids, quantile = task["task_ids"], task["output_type"]["quantile"]
    unit = metadata.get("time_unit", "week")
    if unit not in CALENDARS:
        raise UserError(f"Target {target!r} is forecast by {unit}; only days and weeks work.")
    locations = {
        str(name) for _, task, _ in entries for name in allowed(task["task_ids"].get("location"))
    }
    return Tasks(
        target=target,
        keys=target_keys(metadata),
        round_column=_round_column(round_, task),
        deadlines=dict(sorted(deadlines.items())),
        horizons=tuple(sorted(map(int, allowed(ids["horizon"])))),
        required_horizons=tuple(map(int, ids["horizon"].get("required") or [])),
        locations=tuple(sorted(locations)),
        levels=tuple(sorted(map(float, allowed(quantile["output_type_id"])))),
        calendar=CALENDARS[unit],
        maximum=float(quantile["value"].get("maximum", np.inf)),
        counts=metadata.get("target_units") == "count" or quantile["value"]["type"] == "integer",
    )
