"""The second process of a command. Each case needs a fresh process of its own."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import QUICK, TINY_MLP, cases, cli, python

from outbreaklab import api

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

START = """
import os, pathlib, time
from outbreaklab.errors import UserError
from outbreaklab.executor import background

background.thread_share = lambda: 2

def slow(name):
    try:
        pathlib.Path("begun").touch()
        time.sleep(100)
    finally:
        pathlib.Path(name).touch()
"""


def test_results_and_faults_come_back_and_a_failed_preparation_is_dropped():
    printed = python(f"""{START}
with background.background_process():
    for number in range(3000):
        background.prepare(int, f"no {{number}}")
    os.environ["SET_LATER"] = "True"
    print(background.call(os.getenv, "SET_LATER"), background.call(os.getpid) != os.getpid())
    try:
        background.call(int, "nor this")
    except ValueError as error:
        print("nor this" in str(error))
    with background.meanwhile(pathlib.Path("drawn").touch):
        pass
    print(pathlib.Path("drawn").exists())
print(background.call(os.getpid) == os.getpid())
""")
    assert printed.split() == ["True"] * 5


def test_a_fault_in_the_command_ends_the_task_beside_it_first():
    printed = python(f"""{START}
with background.background_process():
    try:
        with background.meanwhile(slow, "cleaned up"):
            while not pathlib.Path("begun").exists():
                time.sleep(0.01)
            raise KeyError
    except KeyError:
        print(pathlib.Path("cleaned up").exists(), background.call(os.getpid) == os.getpid())
""")
    assert printed.split() == ["True", "True"]


def test_its_death_is_a_message_and_no_hang():
    printed = python(f"""{START}
with background.background_process():
    try:
        background.call(os._exit, 1)
    except UserError as error:
        print(error)
""")
    assert "lack of memory" in printed


def test_a_command_writes_and_logs_the_same_with_it_as_without(monkeypatch):
    from mlflow import MlflowClient

    cases().to_csv("cases.csv", index=False)
    words = ("forecast", "data=csv", "data.path=cases.csv", *TINY_MLP)
    for cores in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", cores)
        done = cli(*words, f"out=on{cores}")
        assert (done.returncode, done.stderr) == (0, "")
    one, two = Path("on1"), Path("on2")
    assert {p.relative_to(one) for p in one.rglob("*")} == {
        p.relative_to(two) for p in two.rglob("*")
    }
    pd.testing.assert_frame_equal(*(pd.read_csv(own / "forecast.csv") for own in (one, two)))
    assert (one / "plots/fan_chart.png").read_bytes() == (two / "plots/fan_chart.png").read_bytes()
    client = MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")
    runs = client.search_runs([client.get_experiment_by_name("outbreaklab").experiment_id])
    assert [run.info.status for run in runs] == ["FINISHED"] * 2


def test_it_ends_in_silence_at_any_moment():
    done = subprocess.run(
        [
            sys.executable,
            "-c",
            f"""{START}
for pause in range(60):
    with background.background_process():
        background.prepare(time.sleep, 0.002)
        time.sleep(pause / 5000)
""",
        ],
        capture_output=True,
        text=True,
        check=True,
        timeout=60,
    )
    assert done.stderr == ""


def test_a_command_that_logs_nothing_makes_no_store(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    cases().to_csv("cases.csv", index=False)
    words = ("data=csv", "data.path=cases.csv")
    api.run(*words, "model=baseline", *QUICK, "out=past")
    done = cli("score", *words, "score.runs=[past]")
    assert (done.returncode, done.stderr, list(Path().glob("ml*"))) == (0, "", [])
