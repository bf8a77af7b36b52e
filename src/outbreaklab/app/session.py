"""One visitor's files and work. The files are deleted when the visit ends."""

import hashlib
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import streamlit as st

from outbreaklab.app.uploads import SUFFIXES, save_upload
from outbreaklab.config.compose import compose
from outbreaklab.config.groups import choices
from outbreaklab.errors import UserError
from outbreaklab.evaluation.progress import watched_by
from outbreaklab.runs.job import Job

# Matplotlib's settings and Lightning's state are shared by all of a process's threads.
_ONE_RUN_AT_A_TIME = threading.Lock()


def scratch() -> Path:
    if "scratch" not in st.session_state:
        st.session_state["scratch"] = tempfile.TemporaryDirectory(prefix="outbreaklab-")
    return Path(st.session_state["scratch"].name)


def unlogged(name: str) -> list[str]:
    """The overrides that keep a command's output with the visit's files, and out of MLflow."""
    return [f"out={scratch() / name}", "tracking=none"]


def chosen_file(
    page: str, label: str, example_name: str, example: Callable[[], pd.DataFrame]
) -> Path | None:
    """The file that was last uploaded on `page`, or its example data."""
    state, key = st.session_state, f"{page}_file"

    def keep_upload() -> None:
        upload = state[f"{page}_upload"]
        state[key] = (upload.name, upload.getvalue()) if upload else None

    left, right = st.columns([3, 1], vertical_alignment="center")
    left.file_uploader(label, SUFFIXES, key=f"{page}_upload", on_change=keep_upload)
    if right.button("Use example data"):
        state[key] = example_name, example().to_csv(index=False).encode()
    if not state.get(key):
        return None
    name, content = state[key]
    if name == example_name:
        st.info("This example is simulated. It describes no real place or person.")
    # A folder for each content, so that a path stands for its data in keys and caches.
    folder = scratch() / f"upload-{hashlib.sha256(name.encode() + content).hexdigest()[:16]}"
    folder.mkdir(exist_ok=True)
    return next(folder.iterdir(), None) or save_upload(name, content, folder)


@st.cache_resource(show_spinner="Finding the models")
def models_of(kind: type) -> list[str]:
    """The model configs of a kind that can be built as they are."""
    found = []
    for name in choices("model"):
        try:
            model = Job(compose([f"model={name}"])).model
        except UserError:
            continue
        if issubclass(type(model), kind):
            found.append(name)
    return found


@contextmanager
def working(verb: str) -> Iterator[Callable[[str, float], object]]:
    """Show a progress bar that follows the models of any run. Yields the means to move it."""
    bar = st.progress(0.0, "Starting")
    try:
        with (
            st.spinner("Working", show_time=True),
            _ONE_RUN_AT_A_TIME,
            watched_by(lambda name, share: bar.progress(share, f"{verb} `{name}`")),
        ):
            yield lambda text, share: bar.progress(share, text)
    finally:
        bar.empty()
