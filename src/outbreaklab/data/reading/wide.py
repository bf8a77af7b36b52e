"""Files with one column for each date."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from outbreaklab.data.reading.sheet import Sheet, plain
from outbreaklab.errors import UserError, listed

_DATE_LIKE = r"\d{1,4}[-/. ]\w{1,9}[-/. ,]+\d{1,4}([ T].*)?|\d{4}-?[Ww]\d{1,2}"
_DATE_LIKE += r"|\d{8}|[A-Za-z]{3,9} \d{1,2},? \d{4}"
_DATE_LIKE += r"|\d{4}-\d\d|(?:Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec)[a-z]*[- ]\d{4}"
_FEWEST_DATES = 3
_DEFAULT_TARGET = "value"


def date_headers(sheet: Sheet) -> np.ndarray | None:
    """A mask of the columns that are named by dates, if the sheet is of that kind."""
    dated = np.asarray(sheet.cells.columns.astype(str).str.fullmatch(_DATE_LIKE))
    return dated if dated.sum() >= _FEWEST_DATES else None


def dates_head(above: Sequence[str], row: Sequence[str]) -> bool:
    """Whether `above` is a row of dates, and `row` repeats the names of measures under them."""
    dates = {cell for cell in above if re.fullmatch(_DATE_LIKE, cell.strip())}
    repeats = Counter(filter(None, row)).values()
    return len(dates) >= _FEWEST_DATES and len(dates) in repeats


def with_one_header(
    name: str, grid: pd.DataFrame, wanted: set[str], notes: list[str]
) -> pd.DataFrame:
    """Where each date heads several measures that a second row names, the columns of one of those.

    It is the one that is among the `wanted` names, or the first where those leave the target at its default.
    """
    if len(grid) < 3:
        return grid
    top, below = (grid.iloc[row].str.strip() for row in (0, 1))
    dates = top.where(top != "").ffill().fillna("")
    dated = dates.str.fullmatch(_DATE_LIKE) & (below != "")
    measures, count = below[dated].value_counts(sort=False), dates[dated].nunique()
    in_words = not pd.to_numeric(below[dated], errors="coerce").notna().any()
    if not (
        count >= _FEWEST_DATES and len(measures) > 1 and in_words and (measures == count).all()
    ):
        return grid
    named = [own for own in measures.index if plain(own) in wanted]
    if not named and wanted and _DEFAULT_TARGET not in wanted:
        raise UserError(
            f"{name} has {listed(measures.index)} under each date. Name one with data.target."
        )
    chosen = named[0] if named else measures.index[0]
    notes.append(
        f"{name} has two header rows, with {listed(measures.index)} under each date, and {chosen!r} "
        "is read. Name another with data.target."
    )
    header = dates.where(dated, top.where(top != "", below))
    whole = pd.concat([header.to_frame().T, grid.iloc[2:]])
    return whole.loc[:, ~dated | (below == chosen)]


def to_long(sheet: Sheet, dated: np.ndarray, date: str, value: str) -> Sheet:
    """One row for each cell under a date. Each keeps its row number, for messages."""
    wide = sheet.cells.loc[:, dated]
    if wide.columns.has_duplicates:
        raise UserError(
            f"{sheet.name} has several columns for {wide.columns[wide.columns.duplicated()][0]}. "
            "Keep those of one measure, or name each one's measure in a row under the dates."
        )
    rows = sheet.cells.loc[:, ~dated].iloc[np.tile(np.arange(len(wide)), wide.shape[1])]
    cells = pd.concat([column for _, column in wide.items()]).array
    dates = wide.columns.repeat(len(wide))
    return replace(sheet, cells=rows.assign(**{date: dates, value: cells}))
