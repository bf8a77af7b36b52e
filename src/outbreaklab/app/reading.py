"""A first look at an uploaded file, with the reader's options."""

from contextlib import suppress
from pathlib import Path

import streamlit as st
from python_calamine import CalamineError, CalamineWorkbook

from outbreaklab.app.display import say, show_table
from outbreaklab.app.fields import Fields
from outbreaklab.app.session import visit
from outbreaklab.app.uploads import WORKBOOKS, Options
from outbreaklab.data.reading import Sheet, read_sheet
from outbreaklab.data.reading.wide import date_headers
from outbreaklab.errors import UserError

_PREVIEW_ROWS, _PREVIEW_COLUMNS = 4, 40
_LAST_HEADER_ROW = 1000


def preview(fields: Fields, path: Path, expected: list[str]) -> tuple[Sheet, Options]:
    """Show the first rows. Returns the file's cells, and the options with which they were read."""
    left, middle, right = st.columns(3)
    sheet = encoding = ""
    with left:
        row = fields.count("data.header_row", _LAST_HEADER_ROW, placeholder="(find out)")
    with middle:
        if path.suffix.lower().removeprefix(".") in WORKBOOKS:
            sheet = fields.automatic("data.sheet", _sheet_names(path))
        else:
            encoding = fields.text("data.encoding", placeholder="(find out)")
    with right:
        decimal = fields.automatic("data.decimal", ["point", "comma"])
    try:
        found = _read(path, expected, encoding, sheet, row)
    except UserError:
        # The options may be those of the last file.
        _afresh_unless_alike(fields, None)
        raise
    dated = date_headers(found)
    _afresh_unless_alike(
        fields, list(found.cells if dated is None else found.cells.columns[~dated])
    )
    say([f"{path.name}: {len(found):,} rows"], "note")
    show_table(found.cells.iloc[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS].astype(str), as_named=True)
    options: Options = {"data.sheet": sheet, "data.encoding": encoding, "data.decimal": decimal}
    return found, options | {"data.header_row": row}


def _read(path: Path, expected: list[str], encoding: str, sheet: str, row: int | None) -> Sheet:
    asked = (path, expected, encoding, sheet, row)
    if st.session_state.get("read", [None])[0] != asked:
        cells = read_sheet(
            path, expected, encoding=encoding or None, sheet=sheet or None, header_row=row
        )
        st.session_state["read"] = asked, cells
    return st.session_state["read"][1]


def _afresh_unless_alike(fields: Fields, headers: list[str] | None) -> None:
    """A mended or newer file has the same columns, and keeps the choices that were made for them."""
    if visit().starts_afresh(fields.page, headers):
        st.rerun()


def _sheet_names(path: Path) -> list[str]:
    """No names for a file that is no workbook, which the reader then reports."""
    with suppress(CalamineError), CalamineWorkbook.from_path(path) as book:
        return book.sheet_names
    return []
