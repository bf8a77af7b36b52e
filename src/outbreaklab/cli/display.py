"""Printing results."""

import io
import math
import shutil
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from outbreaklab.api import full_config
from outbreaklab.errors import UserError
from outbreaklab.runs.result import Result

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 70
_KEY = (
    "wis is the weighted interval score: lower is better. A relative score below 1 is a gain, "
    "and coverage_95 should be near 0.95."
)
_WORTH_OPENING = {
    "Nowcast": "nowcast.csv",
    "Brief": "brief.html",
    "Fan chart": "plots/fan_chart.png",
}


def show(result: Result) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sections = [
        result.title,
        "" if result.table is None else _table(result.table),
        _KEY if result.table is not None and "relative_wis" in result.table else "",
        "\n".join(result.findings),
        "\n".join(f"Note: {note}" for note in result.notes),
        "\n".join(_next_steps(result)),
    ]
    if any(sections):
        print("\n\n".join(filter(None, sections)))


def show_config(command: str, words: Sequence[str], package: str | None) -> None:
    """Print the config that `command` would run, with every default, or its part under `package`."""
    import yaml

    config: Any = full_config(command, words)
    for key in package.split(".") if package else ():
        if not (isinstance(config, dict) and key in config):
            raise UserError(f"--package {package}: the config has no {key}.")
        config = config[key]
    print(yaml.safe_dump(config, allow_unicode=True, sort_keys=False), end="")


def _next_steps(result: Result) -> list[str]:
    steps = []
    if result.out:
        steps.append(f"Results: {result.out}")
        for label, name in _WORTH_OPENING.items():
            if (result.out / name).is_file():
                steps.append(f"{label}: {result.out / name}")
    if result.run_id:
        program = "outbreaklab" if shutil.which("outbreaklab") else sys.argv[0]
        steps.append(f"MLflow run {result.run_id}. To open it: {program} ui")
    return steps


def _table(table: pd.DataFrame) -> str:
    rows = table.head(_MOST_ROWS)
    columns = []
    for name, values in rows.items():
        cells = [str(name), *map(_cell, values)]
        align = str.rjust if values.dtype.kind in "iuf" else str.ljust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    more = [f"... and {len(table) - len(rows):,} more rows"] if len(table) > len(rows) else []
    return "\n".join([*lines, *more])


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return (
            "" if math.isnan(value) else f"{value:.3g}" if 0 < abs(value) < 0.01 else f"{value:.3f}"
        )
    return str(value).removesuffix(" 00:00:00")
