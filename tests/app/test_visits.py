"""Visits, their tasks and the page's wording, which need no browser."""

import threading
import time
from pathlib import Path

import pandas as pd
import pytest
from helpers import cases

import outbreaklab
from outbreaklab.app.variant_results import did_transfer_help
from outbreaklab.app.visits import MINUTES_KEPT, Visits
from outbreaklab.app.wording import in_page_terms
from outbreaklab.evaluation.progress import watched_by
from outbreaklab.runs.result import Result

LATE = 60 * MINUTES_KEPT + 1


def test_files_are_removed_once_no_tab_and_no_task_needs_them():
    tabs, go = {"tab"}, threading.Event()
    visits, now = Visits(tabs.__contains__), time.monotonic()
    visit = visits.join(None, "tab")
    visit.keep("page", "first.csv", b"1")
    first = visit.files["page"]
    visit.start("page", {"read": lambda _: Result(title=str(go.wait() and first.read_text()))})
    visit.keep("page", "second.csv", b"2")
    tabs.clear()
    visits.sweep(now + LATE)
    go.set()
    visit.tasks["page"].ended.wait()
    assert visit.tasks["page"].results["read"].title == "1"

    tabs.add("tab")
    visits.sweep(now + 3 * LATE)
    assert [path.name for path in visit.folder.rglob("*.csv")] == ["second.csv"]
    tabs.clear()
    visits.sweep(now + 4 * LATE - 2)
    assert visit.folder.exists()
    visits.sweep(now + 4 * LATE)
    assert not visit.folder.exists()
    assert visits.join(visit.token, "tab").token != visit.token


def test_a_copy_for_another_tab_keeps_files_only_while_it_is_open():
    tabs = {"first", "second"}
    visits = Visits(tabs.__contains__)
    first = visits.join(None, "first")
    first.keep("page", "own.csv", b"1")
    assert visits.join(first.token, "first") is first
    second, third = (visits.join(first.token, tab) for tab in ("second", "closed"))
    path = second.files["page"]
    first.forget("page")
    assert path.exists()
    assert third.files == {}
    second.forget("page")
    assert not path.exists()


def test_a_step_that_breaks_does_not_stop_the_next():
    visit = Visits(bool).join(None, "tab")
    visit.start("page", {"broken": lambda _: 1 / 0, "sound": lambda _: Result()})
    (task := visit.tasks["page"]).ended.wait()
    assert (list(task.results), task.faults) == (
        ["sound"],
        {"broken": "ZeroDivisionError: division by zero"},
    )


def test_progress_rises_within_one_models_run():
    shares, rows = [], cases()
    with watched_by(shares.append):
        outbreaklab.backtest(rows, models=["ensemble"], folds=4)
    assert shares == sorted(shares)
    assert len({share for share in shares if share < 0.5}) > 10
    assert 0.9 < shares[-1] < 1


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("/visit/upload-x1/data.csv is empty.", "data.csv is empty."),
        ("Name the right one with data.date=COLUMN.", "Name the right one with “Date”."),
        ("As in data.date_format=%d/%m/%Y.", "As in “Date format” = %d/%m/%Y."),
        ("Add them up (data.aggregate=sum).", "Add them up (“Each row is” = sum)."),
        (
            "Pick rows ('data.filter.age=0-4').",
            "Pick rows (“Keep only rows by this column” = age=0-4).",
        ),
        ("Lower model.lr.", "Lower model.lr (on the command line)."),
        ("repairs.csv lists them.", "“Table: Values that were corrected” lists them."),
    ],
)
def test_messages_name_what_the_page_has(message, shown):
    assert in_page_terms(message, Path("/visit"), ["repairs"]) == shown


@pytest.mark.parametrize(
    ("low", "high", "said"),
    [
        (0.4, 0.9, "better"),
        (0.4, 1.0, "not clearly different"),
        (1.1, 1.4, "worse"),
        (None, None, "too few weeks to tell"),
    ],
)
def test_a_win_needs_an_interval_below_1(low, high, said):
    row = {"variant": "all", "score": "wis", "against": "control", "ratio": 0.5}
    gain = pd.DataFrame([row]).assign(ratio_low=low, ratio_high=high)
    (sentence,) = did_transfer_help(gain.astype({"ratio_low": float, "ratio_high": float}))
    assert f": {said}." in sentence
