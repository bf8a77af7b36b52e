"""A DataFrame as a sheet, so that the one reader checks it as it does a file."""

import pandas as pd

from outbreaklab.data.reading.sheet import Sheet
from outbreaklab.errors import UserError

IN_MEMORY = "DataFrame"
"""What stands for the path of data that was given as a frame."""


def sheet_of(frame: pd.DataFrame, name: str) -> Sheet:
    """Rows are numbered by position in messages. An index of dates or names counts as columns."""
    if frame.columns.nlevels > 1:
        raise UserError(f"{name} has several levels of columns. Give each column one name.")
    if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) and frame.index.name is None:
        frame = frame.rename_axis("date")
    named = [own for own in frame.index.names if own is not None and own not in frame]
    cells = (
        (frame.reset_index(named) if named else frame).reset_index(drop=True).rename(columns=str)
    )
    return Sheet(
        name, pd.concat([cells.iloc[:, :0], *(_plain(own) for _, own in cells.items())], axis=1)
    )


def _plain(column: pd.Series) -> pd.Series:
    """Cells that are no plain numbers, dates or text become text, which the parsers can quote."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.end_time.dt.normalize()
    if column.dtype.kind == "c" or column.dtype == object:
        return column.map(str, na_action="ignore").astype("str")
    return column
