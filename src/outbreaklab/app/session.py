"""A tab's visit, and the parts that pages share: the upload, the models on offer, and progress."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import streamlit as st
from streamlit import runtime
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx

from outbreaklab.app.tasks import Task
from outbreaklab.app.uploads import SUFFIXES
from outbreaklab.app.visits import MINUTES_KEPT, Visit, Visits
from outbreaklab.config.compose import compose
from outbreaklab.config.groups import choices
from outbreaklab.errors import UserError, plural
from outbreaklab.jobs.job import Job

_TOKEN = "visit"
_SECONDS_BETWEEN_LOOKS = 1


@st.cache_resource(show_spinner=False)
def _visits() -> Visits:
    visits = Visits(runtime.get_instance().is_active_session)
    threading.Thread(target=visits.keep_sweeping, daemon=True).start()
    return visits


def join_visit() -> None:
    """Streamlit forgets a tab when it reloads, so the page's address names its visit."""
    context, state = get_script_run_ctx(), st.session_state
    assert context is not None
    token = state[_TOKEN].token if _TOKEN in state else st.query_params.get(_TOKEN)
    state[_TOKEN] = _visits().join(token, context.session_id)
    if st.query_params.get(_TOKEN) != visit().token:
        st.query_params[_TOKEN] = visit().token
    if token and token not in _visits():
        st.info("That visit has ended, and its files were removed.")


def visit() -> Visit:
    return st.session_state[_TOKEN]


def unlogged(folder: Path) -> list[str]:
    """The overrides that keep a command's output with the visit's files, and out of MLflow."""
    return [f"out={folder}", "tracking=none"]


def chosen_file(
    page: str, label: str, example_name: str, example: Callable[[], pd.DataFrame]
) -> Path | None:
    """The file that was last uploaded on `page`, or its example data."""
    state, own = st.session_state, visit()
    left, right = st.columns([3, 1], vertical_alignment="center")
    # Each upload gets a new field, so that Streamlit drops its own copy of the file.
    turn = state.setdefault(f"{page} uploads", 0)
    if upload := left.file_uploader(label, SUFFIXES, key=f"{page} upload {turn}"):
        state[f"{page} uploads"] += 1
        own.keep(page, upload.name, upload.getvalue())
        _release(upload.file_id)
        st.rerun()
    if right.button("Use example data"):
        own.keep(page, example_name, example().to_csv(index=False).encode())
    if (path := own.files.get(page)) is None:
        return None
    right.button("Remove my file and results", on_click=_forget, args=(page,))
    left.caption(
        "Your file, choices and results survive a reload. They are removed "
        f"{MINUTES_KEPT} minutes after you close the tab."
    )
    if path.name == example_name:
        st.info("This example is simulated. It describes no real place or person.")
    return path


def _release(file_id: str) -> None:
    context = get_script_run_ctx()
    if context and isinstance(context.uploaded_file_mgr, MemoryUploadedFileManager):
        context.uploaded_file_mgr.remove_file(context.session_id, file_id)


def _forget(page: str) -> None:
    visit().forget(page)
    st.session_state.pop("read", None)


@st.cache_resource(show_spinner="Finding the models")
def models_of(kind: type) -> dict[str, str]:
    """The model configs of a kind that can be built as they are, each with its first comment."""
    found = {}
    for name, path in choices("model").items():
        try:
            model = Job(compose([f"model={name}"])).model
        except UserError:
            continue
        if issubclass(type(model), kind):
            first = path.read_text("utf-8").partition("\n")[0]
            found[name] = first.removeprefix("#").strip() if first.startswith("#") else ""
    return found


def followed(page: str, now_chosen: object = None) -> Task | None:
    """Show how far the page's task has come, and whether the choices have changed since it began."""
    task = visit().tasks.get(page)
    # One place for all of it, since what follows would be drawn anew if it moved.
    with st.container():
        if task and not task.ended.is_set():
            _progress(task, task.done())
        elif task and task.stopping.is_set() and task.done() < len(task.steps):
            st.info("You stopped this run before its end.")
        if task and task.choices != now_chosen:
            st.warning(
                "This run is for your earlier file or choices. Run again to use the new ones."
            )
    return task


@st.fragment(run_every=_SECONDS_BETWEEN_LOOKS)
def _progress(task: Task, shown: int) -> None:
    if task.ended.is_set() or task.done() != shown:
        st.rerun()
    if task.stopping.is_set():
        text = "Stopping, once the present fit is done."
    elif ahead := task.ahead():
        text = f"Waiting for {plural(ahead, 'run')} ahead of yours."
    else:
        text = f"{task.doing} ({time.monotonic() - task.started:.0f} s so far)"
    st.progress(task.share, text.replace("_", r"\_"))
    st.button("Stop", on_click=task.stop)
