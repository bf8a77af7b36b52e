"""Showing results. Users' text goes through escaped HTML, since Streamlit would read Markdown."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Literal

import pandas as pd
import streamlit as st
from markupsafe import Markup

from outbreaklab.app.session import scratch
from outbreaklab.errors import UserError
from outbreaklab.report.markup import html_table

_STYLES = """
.stMainBlockContainer { max-width: 74rem; padding-top: 4.5rem; }
.said { margin: 0; white-space: pre-wrap; overflow-wrap: anywhere; }
.said.note { color: #586672; font-size: 0.875rem; }
.said.finding { font-weight: 600; }
.said.alert { padding: 0.8rem 1rem; border-left: 4px solid #b3261e; background: #fdeceb; color: #7d1712; }
"""


def add_styles() -> None:
    tables = (files("outbreaklab.report") / "templates" / "parts.css").read_text("utf-8")
    st.html(f"<style>{_STYLES}{tables}</style>")


def say(lines: Iterable[str], kind: Literal["finding", "note", "alert"] = "finding") -> None:
    """Messages name an upload as its owner knows it, without our folder."""
    ours = re.escape(str(scratch())) + r"[/\\](upload-\w+[/\\])?"
    paragraph = Markup('<p class="said {}" role="{}">{}</p>')
    role = "alert" if kind == "alert" else "paragraph"
    if text := "".join(paragraph.format(kind, role, re.sub(ours, "", line)) for line in lines):
        st.html(text)


def show_table(table: pd.DataFrame | None, most: int = 120) -> None:
    if table is not None:
        st.html(str(html_table(table, most)))


def show_plots(folder: Path | None, *patterns: str) -> None:
    for pattern in patterns:
        for path in sorted(folder.glob(f"plots/{pattern}.png")) if folder else ():
            st.image(path.read_bytes(), output_format="PNG")


def offer(label: str, path: Path) -> None:
    st.download_button(label, path.read_bytes(), path.name, on_click="ignore")


def as_label(name: str) -> str:
    """A user's column name as a widget's label: code, in which Markdown is inert."""
    return "`" + " ".join(name.replace("`", "'").split()) + "`"


@contextmanager
def faults_shown() -> Iterator[None]:
    """Show a user's fault as the command line words it."""
    try:
        yield
    except UserError as error:
        say([str(error)], "alert")
