"""Showing results. Users' text goes through escaped HTML, since Streamlit would read Markdown."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Literal

import pandas as pd
import streamlit as st
from markupsafe import Markup

from outbreaklab.app.session import visit
from outbreaklab.app.wording import in_page_terms, table_title
from outbreaklab.errors import UserError
from outbreaklab.report.markup import html_table
from outbreaklab.report.pictures import Picture
from outbreaklab.runs.result import Result

_STYLES = """
.stMainBlockContainer { max-width: 74rem; padding-top: 4.5rem; }
.said { margin: 0 0 0.2rem; white-space: pre-wrap; overflow-wrap: anywhere; }
.said.note { color: #586672; font-size: 0.875rem; }
.said.finding { font-weight: 600; }
.said.alert { padding: 0.8rem 1rem; border-left: 4px solid #b3261e; background: #fdeceb; color: #7d1712; }
div:has(> .st-key-warning) { position: sticky; top: 3.75rem; bottom: 0.5rem; z-index: 10; }
"""


def add_styles() -> None:
    parts = (files("outbreaklab.report") / "templates" / "parts.css").read_text("utf-8")
    st.html(f"<style>{_STYLES}{parts}</style>")


def say(
    lines: Iterable[str],
    kind: Literal["finding", "note", "alert"] = "finding",
    tables: Collection[str] = (),
) -> None:
    paragraph = Markup('<p class="said {}" role="{}">{}</p>')
    role = "alert" if kind == "alert" else "paragraph"
    worded = (in_page_terms(line, visit().folder, tables) for line in dict.fromkeys(lines))
    if text := "".join(paragraph.format(kind, role, line) for line in worded):
        st.html(text)


def show_notes(result: Result, shown: Collection[str] = ()) -> None:
    """A result's notes but for those `shown` already, and the tables that they point to."""
    notes = [note for note in result.notes if note not in shown]
    named = [name for name in result.tables if any(f"{name}.csv" in note for note in notes)]
    say(notes, "note", named)
    for name in named:
        with st.expander(table_title(name)):
            show_table(result.tables[name])


def warn(lines: Iterable[str]) -> None:
    """It stays on the screen. Call it below the fields, or they would move under the visitor's finger."""
    with st.container(key="warning"):
        say(lines, "alert")


def show_table(table: pd.DataFrame | None, most: int = 120, *, as_named: bool = False) -> None:
    if table is not None:
        st.html(str(html_table(table, most, as_named=as_named)))


def show_plots(folder: Path | None, *patterns: str) -> None:
    for pattern in patterns:
        for path in sorted(folder.glob(f"plots/{pattern}.png")) if folder else ():
            st.html(_picture(path, path.stat().st_mtime_ns))


@st.cache_data(show_spinner=False, max_entries=40, scope="session")
def _picture(path: Path, changed: int) -> str:
    return str(Picture.of(path).html)


def offer(label: str, path: Path) -> None:
    if path.is_file():
        st.download_button(label, path.read_bytes(), path.name, on_click="ignore")


def as_label(name: str) -> str:
    """A user's column name as a widget's label: code, in which Markdown is inert."""
    return "`" + " ".join(name.replace("`", "'").split()) + "`"


@contextmanager
def faults_shown() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        say([str(error)], "alert")
