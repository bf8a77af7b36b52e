"""Real processes, really killed."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from outbreaklab import api
from outbreaklab.errors import UserError
from outbreaklab.tracking import runs

pytestmark = pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")


def started(*words):
    command = [sys.executable, "-m", "outbreaklab", *words]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell's background jobs ignore Ctrl-C, and so would their children.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen(command, text=True, start_new_session=True, **pipes)
    finally:
        signal.signal(signal.SIGINT, before)


def fits():
    diary = Path("diary.txt")
    return [line.split() for line in diary.read_text().splitlines()] if diary.exists() else []


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def finished_trials():
    journal = Path("s/study.log")
    return journal.read_text().count('"datetime_complete"') if journal.exists() else 0


@pytest.mark.parametrize(("how", "cores"), [("kill -9", "2"), ("Ctrl-C", "1"), ("Ctrl-C", "2")])
def test_a_killed_search_loses_and_repeats_no_finished_trial(toy, logged, monkeypatch, how, cores):
    monkeypatch.setenv("OMP_NUM_THREADS", cores)
    words = (
        *toy,
        "model.diary=diary.txt",
        "model.pause=0.01",
        "search.trials=20",
        "search.batch=4",
    )
    words += ("plots=false", "out=s")
    process = started("tune", *words, "executor.workers=2")
    wait_for(lambda: finished_trials() >= 6, process)
    if how == "kill -9":
        process.kill()
    else:
        os.killpg(process.pid, signal.SIGINT)
    # The pipes close only once the workers have ended too.
    _, errors = process.communicate(timeout=60)
    if how == "Ctrl-C":
        assert (process.returncode, errors) == (130, "Interrupted.\n")
        assert "RUNNING" not in {run.info.status for run in logged()}
    done, before = finished_trials(), len(fits())
    result = api.tune(*words, "executor.workers=1")
    trials = result.tables["trials"]
    winner = trials["scale"][result.metrics["best_trial"]]
    refitted = {float(scale) for scale, *_ in fits()[before:]} - {winner, 1.3}
    assert 6 <= done < 20
    assert 18 - done <= len(refitted) <= 20 - done
    assert Counter(run.info.status for run in logged()) == {"FINISHED": 21}
    if how == "kill -9":
        alone = api.tune(*words, "executor.workers=1", "model.pause=0", "tracking=none", "out=t")
        pd.testing.assert_frame_equal(trials.iloc[:, :5], alone.tables["trials"].iloc[:, :5])


def test_a_killed_sweep_keeps_its_finished_runs(toy, logged):
    words = (*toy, "model.diary=diary.txt", "model.pause=0.05", "model.scale=0.7,0.8,0.9,1.1")
    words += ("plots=false", "executor.workers=1", "out=s")
    process = started("run", "-m", *words)
    wait_for(lambda: any(Path("s").glob("1-*/.written.json")), process)
    with pytest.raises(UserError, match="Another command is working in s"):
        api.run(*words, multirun=True)
    process.kill()
    process.communicate()
    before = len(fits())
    result = api.run(*words, multirun=True)
    assert {scale for scale, *_ in fits()[before:]} <= {"0.9", "1.1"}
    assert result.table["run"].nunique() == 4
    api.run(*words, multirun=True)
    assert Counter(run.info.status for run in logged()) == {"FINISHED": 5}


def test_a_run_that_was_killed_while_it_was_logged_is_closed(quick, logged):
    from outbreaklab.tracking.store import Tracking

    runs.LiveRun(Tracking(), Path("r"), "abandoned", "cut short").log([])
    runs.LiveRun(Tracking(), Path("elsewhere"), "alive", "under way").log([])
    api.run(*quick, "tracking=mlflow", "name=again", "out=r")
    statuses = {run.info.run_name: run.info.status for run in logged()}
    assert statuses == {"cut short": "KILLED", "under way": "RUNNING", "again": "FINISHED"}


def test_a_sweep_records_a_failure_and_goes_on(quick, logged):
    words = [word for word in quick if word != "tracking=none"]
    result = api.run(*words, "model.mood=raises,calm", multirun=True)
    assert set(result.table["run"]) == {"model.mood=calm"}
    assert "model.mood=raises failed: RuntimeError: out of sorts" in result.notes
    api.run(*words, "model.mood=raises,calm", multirun=True)
    assert Counter(run.info.status for run in logged()) == {"FINISHED": 2, "FAILED": 1}


def test_a_sweep_runs_again_once_the_code_has_changed(quick):
    words = (*quick, "model.diary=diary.txt", "model.scale=0.9,1.1")
    counts = []
    for edit in ("", "", "# changed\n"):
        Path("toy.py").write_text(Path("toy.py").read_text() + edit)
        api.run(*words, multirun=True)
        counts.append(len(fits()))
    assert counts == [10, 10, 20]


def test_two_commands_can_create_the_store_at_once(toy, logged):
    processes = [started("run", *toy, "plots=false", f"seed={seed}") for seed in (0, 1)]
    errors = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], errors
    assert Counter(run.info.status for run in logged()) == {"FINISHED": 2}
