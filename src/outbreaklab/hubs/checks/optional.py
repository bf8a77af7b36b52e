"""The checks that a hub asks for in `hub-config/validations.yml`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from outbreaklab.core import DAILY, WEEKLY
from outbreaklab.errors import UserError, described
from outbreaklab.hubs.checks.checker import Checker
from outbreaklab.hubs.config import Json
from outbreaklab.hubs.target_data import LOCATIONS_FILE, populations

HORIZONS, POPULATIONS = "opt_check_tbl_horizon_timediff", "opt_check_tbl_counts_lt_popn"
_QUOTED = r"""["']([^"']*)["']"""


def requested(hub: Path, stages: tuple[str, ...], round_id: str | None = None) -> dict[str, Json]:
    """The checks by the hub's names for them, each with its `fn` and `args`. A round may add its own."""
    path = hub / "hub-config" / "validations.yml"
    if not path.is_file():
        return {}
    try:
        # This loader leaves everything as text, R expressions too.
        config = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
        return {
            name: {"fn": check["fn"], "args": dict(check.get("args") or {})}
            for section in ("default", round_id)
            for stage in stages
            for name, check in ((config.get(section) or {}).get(stage) or {}).items()
        }
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is not a list of checks: {described(error)}.") from error


def not_run(name: str) -> str:
    return f"The hub's check {name} needs R, and was not run."


def run_requested(check: Checker, hub: Path, checks: dict[str, Json]) -> list[str]:
    """Returns a note for each check that is the hub's own code, or whose arguments are."""
    notes = []
    for name, own in checks.items():
        try:
            _KNOWN[own["fn"]](check, hub, own["args"])
        except KeyError, ValueError:
            notes.append(not_run(name))
    return notes


def _days(period: str) -> int:
    """From a period in R, such as `lubridate::weeks(2)`."""
    parts = re.fullmatch(r"(?:lubridate::)?(day|week)s\((?:(-?\d+)L?)?\)", period.strip())
    if not parts:
        raise ValueError(period)
    return int(parts[2] or 1) * (WEEKLY if parts[1] == WEEKLY.unit else DAILY).days


def days_between(rows: pd.DataFrame, first: str, second: str) -> pd.Series:
    start, end = (
        pd.to_datetime(rows[own], format="%Y-%m-%d", errors="coerce") for own in (first, second)
    )
    return (end - start).dt.days


def check_horizons(
    check: Checker, rows: pd.DataFrame, columns: tuple[str, str, str], step: int, offset: int = 0
) -> None:
    """`columns` name the round date, the target date and the horizon."""
    start, end, horizon = columns
    days = days_between(rows, start, end) - step * pd.to_numeric(rows[horizon], errors="coerce")
    rule = f"{start} {f'{offset:+} days ' if offset else ''}+ {step} days x {horizon}"
    check.report(days.notna() & (days != offset), f"is not {rule}", end)


def check_populations(
    check: Checker, rows: pd.DataFrame, people: dict[str, float], location: str = "location"
) -> None:
    values, limits = pd.to_numeric(rows["value"], errors="coerce"), rows[location].map(people)
    check.report(values >= limits.astype(float), "is not below the location's population", "value")


def _horizon_timediff(check: Checker, hub: Path, args: Json) -> None:
    columns = args["t0_colname"], args["t1_colname"], args.get("horizon_colname", "horizon")
    check_horizons(check, check.rows, columns, _days(args.get("timediff", "weeks()")))


def _col_timediff(check: Checker, hub: Path, args: Json) -> None:
    start, end, wanted = args["t0_colname"], args["t1_colname"], _days(args["timediff"])
    days = days_between(check.rows, start, end)
    check.report(days.notna() & (days != wanted), f"is not {start} {wanted:+} days", end)


def _counts_lt_popn(check: Checker, hub: Path, args: Json) -> None:
    rows, location = check.rows, args.get("location_col", "location")
    if args.get("targets") not in (None, "", "NULL", "null", "~"):
        chosen = pd.Series(False, rows.index)
        for keys in _targets(args["targets"]):
            chosen |= rows[list(keys)].isin(keys).all(axis=1)
        rows = rows[chosen]
    file, column = args.get("popn_file_path", LOCATIONS_FILE), args.get("popn_col", "population")
    if not (people := populations(hub, file, location, column)):
        raise KeyError(file)
    check_populations(check, rows, people, location)


def _targets(targets: Any) -> list[dict[str, list[str]]]:
    """Target keys, from YAML or from R such as `list(target = 'a')`."""
    if isinstance(targets, list):
        return [keys for own in targets for keys in _targets(own)]
    if isinstance(targets, dict):
        return [{key: own if isinstance(own, list) else [own] for key, own in targets.items()}]
    pair = r"""(\w+)["']?\s*=\s*(c\([^)]*\)|"[^"]*"|'[^']*')"""
    found = [
        {key: re.findall(_QUOTED, values) for key, values in pairs}
        for part in targets.split("list(")
        if (pairs := re.findall(pair, part))
    ]
    if not found:
        raise ValueError(targets)
    return found


_KNOWN: dict[str, Callable[[Checker, Path, Json], None]] = {
    HORIZONS: _horizon_timediff,
    POPULATIONS: _counts_lt_popn,
    "opt_check_tbl_col_timediff": _col_timediff,
}
