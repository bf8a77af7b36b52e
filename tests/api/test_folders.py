"""A command replaces only what the same command wrote, and nobody changed since."""

import subprocess
import sys
from pathlib import Path

import pytest
from helpers import QUICK, cases, make_hub

from outbreaklab import api, folders
from outbreaklab.errors import UserError
from outbreaklab.issuing import forecasting
from outbreaklab.runs import experiment

OWN = ("data=csv", "data.path=cases.csv", "model=baseline", "cv.folds=8", *QUICK)


@pytest.fixture(autouse=True)
def own_file(workspace):
    cases().to_csv("cases.csv", index=False)


@pytest.fixture
def no_work(monkeypatch):
    def forbid():
        for module, name in ((experiment, "evaluate"), (forecasting, "issue")):
            monkeypatch.setattr(module, name, lambda *_: pytest.fail("work was begun"))

    return forbid


def content(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}


def plant(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("mine")


def test_two_weeks_of_submitting_into_a_clone_lose_nothing():
    make_hub("hub")
    plant(
        "hub/model-output/a-b/2024-01-06-a-b.txt", "hub/model-metadata/us-ours.yml", "hub/README.md"
    )
    before = content("hub")
    words = [
        "data=hub",
        "data.path=hub",
        "out=hub",
        "model=baseline",
        "team.team_abbr=us",
        "team.model_abbr=ours",
        "plots=false",
    ]
    first = api.forecast(*words, "round=2024-02-24").tables["forecast"]
    issued = Path("hub/forecast.csv").read_bytes()
    for _ in range(2):
        api.forecast(*words)
    assert before.items() <= content("hub").items()
    assert sorted(path.name[:10] for path in Path("hub/model-output/us-ours").iterdir()) == [
        "2024-02-24",
        "2024-03-02",
    ]
    assert [path.read_bytes() for path in Path("hub/issued").glob("*/forecast.csv")] == [issued]
    assert len(first) and not list(Path("mlruns").rglob("*a-b*"))


def test_a_submission_that_we_did_not_write_is_not_replaced(no_work):
    make_hub("hub")
    plant("hub/model-output/outbreaklab-baseline/2024-03-02-outbreaklab-baseline.csv")
    no_work()
    with pytest.raises(UserError, match="did not write"):
        api.forecast("data=hub", "data.path=hub", "out=hub", "model=baseline")


@pytest.mark.parametrize("command", ["run", "forecast"])
@pytest.mark.parametrize("name", ["config.yaml", "plots/fan_chart.png", "model/weights.pt"])
def test_a_users_file_in_the_way_is_refused_before_any_work(command, name, no_work):
    plant(name)
    before = content()
    no_work()
    with pytest.raises(UserError, match=name):
        api.command(command)(*OWN, "out=.")
    assert content() == before


def test_a_users_other_files_outlive_every_run_and_stay_out_of_mlflow():
    plant("plots/mine.png", "data.csv")
    before = content()
    for seed in (0, 1):
        api.run(*OWN, "out=.", "plots=true", "tracking=mlflow", f"seed={seed}")
    assert before.items() <= content().items()
    assert {path.name for path in Path("mlruns").rglob("*.png")} == {
        f"{name}.png" for name in ("fan_chart", "scores", "phases_and_pit", "worst_forecasts")
    }


def test_a_result_that_was_edited_is_not_replaced(no_work):
    api.run(*OWN, "out=first")
    plant("first/leaderboard.csv")
    no_work()
    with pytest.raises(UserError, match="changed since"):
        api.run(*OWN, "out=first")


def test_another_commands_folder_is_refused():
    api.tune(*OWN, "model=stf", "search.trials=2", "out=study")
    before = content("study")
    for command, words in (
        ("forecast", ["study/best.yaml"]),
        ("data", OWN),
        ("run", OWN),
        ("report", ["from=study"]),
    ):
        with pytest.raises(UserError, match="results of `tune`"):
            api.command(command)(*words, "out=study")
    assert content("study") == before


def test_an_input_is_never_touched_even_if_we_wrote_it():
    api.data(*OWN, "out=example")
    with pytest.raises(UserError, match="is an input"):
        api.data("data=csv", "data.path=example/data.csv", "data.locations=[01]", "out=example")


def test_two_commands_cannot_work_in_one_folder():
    code = (
        "from pathlib import Path; from outbreaklab.folders import claimed\n"
        "with claimed(Path('busy'), 'run'): print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        with pytest.raises(UserError, match="Another command"):
            api.run(*OWN, "out=busy")
        other.communicate(b"\n")


def test_what_a_killed_run_left_is_cleared_or_taken_over(monkeypatch):
    api.run(*OWN, "out=first")
    plant("first/.writing-old/part.csv")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        remove = folders._remove
        patch.setattr(folders, "_remove", lambda *a: remove(*a) or signal_interrupt())
        api.run(*OWN, "out=first", "seed=1")
    assert folders.written(Path("first")) == []
    api.run(*OWN, "out=first", "cv.folds=3")
    assert not list(Path("first").glob(".writing-*"))


def signal_interrupt():
    raise KeyboardInterrupt
