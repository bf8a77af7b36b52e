"""Files with one column for each date."""

from dataclasses import replace

import numpy as np
import pandas as pd

from outbreaklab.data.reading.sheet import Sheet

_DATE_LIKE = r"\d{1,4}[-/. ]\w{1,9}[-/. ,]+\d{1,4}([ T].*)?|\d{4}-?[Ww]\d{1,2}"
_DATE_LIKE += r"|\d{8}|[A-Za-z]{3,9} \d{1,2},? \d{4}"
_DATE_LIKE += r"|\d{4}-\d\d|(?:Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec)[a-z]*[- ]\d{4}"
_FEWEST_DATES = 3


def date_headers(sheet: Sheet) -> np.ndarray | None:
    """A mask of the columns that are named by dates, if the sheet is of that kind."""
    dated = np.asarray(sheet.cells.columns.astype(str).str.fullmatch(_DATE_LIKE))
    return dated if dated.sum() >= _FEWEST_DATES else None


def to_long(sheet: Sheet, dated: np.ndarray, date: str, value: str) -> Sheet:
    """One row for each cell under a date. Each keeps its row number, for messages."""
    wide = sheet.cells.loc[:, dated]
    rows = sheet.cells.loc[:, ~dated].iloc[np.tile(np.arange(len(wide)), wide.shape[1])]
    cells = pd.concat([column for _, column in wide.items()]).array
    dates = wide.columns.repeat(len(wide))
    return replace(sheet, cells=rows.assign(**{date: dates, value: cells}))
