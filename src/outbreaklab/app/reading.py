"""A first look at an uploaded file, with the reader's options."""

from pathlib import Path

import streamlit as st

from outbreaklab.app.display import say, show_table
from outbreaklab.data.reading import Sheet, read_sheet

_PREVIEW_ROWS = 4


def preview(path: Path, expected: list[str]) -> tuple[Sheet, dict[str, str | None]]:
    """Show the first rows. Returns the file's cells, and the options with which they were read."""
    with st.expander("How to read the file"):
        left, middle, right = st.columns(3)
        options = {
            "data.sheet": left.text_input("Worksheet (data.sheet)", key=f"sheet{path}"),
            "data.encoding": middle.text_input("Encoding (data.encoding)", key=f"encoding{path}"),
            "data.decimal": right.selectbox(
                "Decimal mark (data.decimal)", ["point", "comma"], None, key=f"decimal{path}"
            ),
        }
    asked = (path, expected, options["data.encoding"] or None, options["data.sheet"] or None)
    if st.session_state.get("read", [None])[0] != asked:
        st.session_state["read"] = (
            asked,
            read_sheet(path, expected, encoding=asked[2], sheet=asked[3]),
        )
    sheet = st.session_state["read"][1]
    say([f"{path.name}: {len(sheet):,} rows"], "note")
    show_table(sheet.cells.head(_PREVIEW_ROWS).astype(str))
    return sheet, options
