"""Every command's folder holds a config that gives the same files, by the line that is printed."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import QUICK, cases, differing, shell, with_vintages

import outbreaklab
from outbreaklab import api
from outbreaklab.cli import main
from outbreaklab.files import read_json
from outbreaklab.report.folders import Folder

OWN = "data=csv data.path=cases.csv cv.folds=8 nowcast=false score.horizons=[2]"
SUITE = "suite=suite.csv nowcast=false score.horizons=[2] horizon=3"
TINY = "recipe.architectures=[mlp] recipe.width=8 recipe.depth=1 recipe.epochs=1"
COMMANDS = {
    "run": f"run {OWN} model=stf model.window=5 rivals=[ridge] seed=3",
    "sweep": f"run -m {OWN} model=stf,ridge,svr cv=rolling,sliding",
    "sweep of transfers": f"run -m {OWN} model=xgboost model.trees=2 transfer=simulated,none",
    "forecast": f"forecast {OWN} model=stf thresholds=[900] samples=5",
    "tune": f"tune {OWN} model=stf search.trials=3",
    "tune a suite": f"tune {SUITE} model=stf search.trials=3",
    "benchmark": f"benchmark {SUITE} model=stf model.window=5",
    "benchmark models": f"benchmark {SUITE} 'models={{a: {{model: stf, window: 6}}, ridge: {{}}}}'",
    "compare": f"compare {OWN} model=stf search.trials=3 search.methods=[tpe,random] "
    "compare.seeds=1 compare.functions=null compare.selection=null",
    "score": f"score {OWN} score.runs=[earlier]",
    "rank": "rank data=table data.path=places.csv data.id=place rank.lowers=[b]",
    "explain": "explain from=earlier explain.rows=5",
    "pretrain": f"pretrain {TINY} recipe.epoch_updates=3 recipe.batch_size=32",
}


@pytest.fixture(autouse=True)
def inputs(workspace):
    with_vintages(cases()).to_csv("cases.csv", index=False)
    Path("suite.csv").write_text("bed,dataset,options\nown,cases.csv,cv.folds=8 data.totals=[NO]\n")
    places = pd.DataFrame(np.random.default_rng(0).random((6, 3)), columns=list("abc"))
    places.assign(place=list("uvwxyz")).to_csv("places.csv", index=False)


def typed(line, *words):
    main([*shlex.split(line.removeprefix("outbreaklab ")), *words])


def test_every_command_with_a_record_is_repeated_here():
    without_record = {"query", "validate", "report", "app", "data", "ui", "init", "stage", "diff"}
    # The record of `promote` is that of a `run`.
    without_record.add("promote")
    assert {line.split()[0] for line in COMMANDS.values()} == api.COMMANDS.keys() - without_record


@pytest.mark.parametrize("name", COMMANDS)
def test_the_printed_command_gives_the_same_files(name):
    if name in ("score", "explain"):
        typed(f"run {OWN} model=xgboost model.trees=2", *QUICK, "out=earlier")
    typed(
        COMMANDS[name],
        *(QUICK[:1] if name in ("explain", "pretrain") else QUICK),
        "out=outputs/my first",
    )
    (line,) = Folder(Path("outputs/my first")).commands()
    typed(line, "out=my second")
    assert differing("outputs/my first", "my second") == []


def test_a_suite_keeps_its_options_and_each_beds_own_totals():
    def tasks(*words):
        return api.benchmark("suite=suite.csv", "model=stf", *QUICK, *words).tables["beds"][
            "tasks"
        ][0]

    assert tasks("score.horizons=[2]", "out=first") == 8 * 2
    assert tasks("score.exclude_locations=[]", "out=all") == 8 * 3 * 4
    assert [
        api.benchmark(f"{own}/config.yaml").tables["beds"]["tasks"][0] for own in ("first", "all")
    ] == [16, 96]


@pytest.mark.parametrize("name", ["tune", "tune a suite"])
def test_a_search_records_its_winner_and_prints_a_command_that_runs_it(name, capsys):
    typed(COMMANDS[name], *QUICK, "model.space.window={low:5,high:9}", "out=my study")
    line = re.search(r"outbreaklab \w+ .*best.yaml'", capsys.readouterr().out)[0]
    window = yaml.safe_load(Path("my study/best.yaml").read_text())["model"]["window"]
    typed(line, "out=winner")
    for folder in ("my study", "winner"):
        options = read_json(Path(folder, "run.json"))["parameters"]
        assert (options["model.window"], options["nowcast"]) == (window, False)


def test_a_comparison_runs_again_with_another_nowcast():
    words = [word for word in shlex.split(COMMANDS["compare"])[1:] if word != "nowcast=false"]
    first, second, fresh = (
        api.compare(*words, *QUICK, f"nowcast={nowcast}", f"out={out}").tables["searches"]["best"]
        for nowcast, out in (("true", "race"), ("false", "race"), ("false", "fresh"))
    )
    assert list(first) != list(second) == list(fresh)


class TestTheCommit:
    @pytest.fixture(autouse=True)
    def committed(self, inputs):
        api.init()
        Path("cases.csv").rename("inputs/cases.csv")
        shell("dvc", "add", "inputs/cases.csv")
        shell("git", "add", ".")
        shell("git", "commit", "-m", "All")

    def is_dirty(self, *words):
        data = ["data=csv", "data.path=inputs/cases.csv", "cv.folds=2", "model=baseline"]
        made = api.run(*data, *QUICK, "out=not-ignored", *words)
        return read_json(made.out / "run.json")["tags"]["git_dirty"] == "true"

    def test_is_clean_beside_results_and_dirty_with_untracked_code(self):
        assert not self.is_dirty() and not self.is_dirty()
        Path("custom/new.py").write_text("")
        assert self.is_dirty()

    @pytest.mark.parametrize("command", [api.benchmark, api.tune])
    def test_is_dirty_with_a_beds_changed_data(self, command):
        Path("inputs/suite.csv").write_text("bed,dataset,options\nown,cases.csv,cv.folds=8\n")
        shell("git", "add", ".")
        shell("git", "commit", "-m", "A suite")
        for dirty in ("false", "true"):
            made = command("suite=inputs/suite.csv", "model=stf", "search.trials=2", *QUICK)
            assert read_json(made.out / "run.json")["tags"]["git_dirty"] == dirty
            cases(seed=1).to_csv("inputs/cases.csv", index=False)

    def test_is_dirty_until_changed_data_is_recorded(self):
        cases(seed=1).to_csv("inputs/cases.csv", index=False)
        assert self.is_dirty()
        shell("dvc", "add", "inputs/cases.csv")
        shell("git", "commit", "-am", "Newer data")
        assert not self.is_dirty()

    def test_is_dirty_with_data_that_nothing_records(self):
        cases().to_csv("other.csv", index=False)
        assert self.is_dirty("data.path=other.csv")


def test_a_frames_run_is_repeated_with_its_file():
    outbreaklab.backtest(with_vintages(cases()), "stf", folds=3, out="first", plots=False)
    (line,) = Folder(Path("first")).commands()
    typed(line.replace("FILE", "cases.csv"), "out=second")
    assert read_json(Path("first/metrics.json")) == read_json(Path("second/metrics.json"))
