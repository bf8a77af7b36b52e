"""A submission's rows as text, and the faults found in them."""

import re
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from outbreaklab.data.reading import Sheet
from outbreaklab.hubs.config import Json, allowed

OUTPUT = ["output_type", "output_type_id", "value"]


def canonical(value: Any) -> str:
    """One spelling for a cell or an allowed value: 0.50 is 0.5, but 01 stays."""
    text = "" if pd.isna(value) else str(value).strip().removesuffix(" 00:00:00")
    if re.fullmatch(r"-?(0|[1-9]\d*)?\.\d+(e-?\d+)?", text):
        return f"{float(text):.10g}"
    return text


def choices_of(name: str, choices: Json | None) -> list[str]:
    """The values that a column may hold. Up to schema 3, a missing one is written as "NA"."""
    return [_unless_missing(name, canonical(value)) for value in allowed(choices)] or [""]


def required_of(name: str, choices: Json | None) -> list[str]:
    required = (choices or {}).get("required")
    return choices_of(name, {"required": required}) if required else []


def _unless_missing(name: str, text: str) -> str:
    # Among locations, NA is Namibia.
    return "" if text == "NA" and name != "location" else text


def rows_of(sheet: Sheet) -> pd.DataFrame:
    """Each column's cells in the spelling of `choices_of`. Values keep all their digits."""
    columns = {}
    for name, cells in sheet.cells.loc[:, ~sheet.cells.columns.duplicated()].items():
        if name == "value":
            columns[name] = cells.astype("str").fillna("").str.strip()
            continue
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        texts = pd.Index([_unless_missing(str(name), canonical(cell)) for cell in distinct])
        columns[name] = pd.Series(texts[codes], cells.index)
    return pd.DataFrame(columns)


@dataclass
class Checker:
    """Each check adds one fault, which quotes the first of the rows that have it.

    Args:
        ids: The round's task ids.
        free: Those of them that are not derived from others, as a target date is.
    """

    rows: pd.DataFrame
    ids: list[str]
    free: list[str]
    faults: list[str] = field(default_factory=list)

    def report(self, faulty: pd.Series, problem: str, column: str | None = None) -> None:
        if faulty.any():
            row, count = faulty.idxmax(), int(faulty.sum())
            cell = f"{column} {self.rows.loc[row, column]!r}" if column else self.place(row)
            others = f" and {count - 1:,} more" if count > 1 else ""
            self.faults.append(f"Row {row}{others}: {cell} {problem}.")

    def place(self, row: int) -> str:
        return ", ".join(
            f"{name} {value}" for name, value in self.rows.loc[row, self.ids].items() if value
        )


def group_numbers(rows: pd.DataFrame, columns: list[str]) -> pd.Series:
    """A number for each combination of `columns`, of which there may be none."""
    return rows.groupby(columns).ngroup() if columns else pd.Series(0, rows.index)
