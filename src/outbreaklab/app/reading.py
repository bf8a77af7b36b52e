"""A first look at an uploaded file, with the reader's options."""

from contextlib import suppress
from pathlib import Path

import streamlit as st
from python_calamine import CalamineError, CalamineWorkbook

from outbreaklab.app.display import say, show_table
from outbreaklab.app.fields import Fields
from outbreaklab.app.uploads import WORKBOOKS, Options
from outbreaklab.data.reading import Sheet, read_sheet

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
    asked = (path, expected, encoding, sheet, row)
    if st.session_state.get("read", [None])[0] != asked:
        cells = read_sheet(
            path, expected, encoding=encoding or None, sheet=sheet or None, header_row=row
        )
        st.session_state["read"] = asked, cells
    found = st.session_state["read"][1]
    say([f"{path.name}: {len(found):,} rows"], "note")
    show_table(found.cells.iloc[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS].astype(str))
    options: Options = {"data.sheet": sheet, "data.encoding": encoding, "data.decimal": decimal}
    return found, options | {"data.header_row": row}


def _sheet_names(path: Path) -> list[str]:
    """No names for a file that is no workbook, which the reader then reports."""
    with suppress(CalamineError), CalamineWorkbook.from_path(path) as book:
        return book.sheet_names
    return []
