"""The HTML report and its leaderboards."""

import shlex
from pathlib import Path

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from helpers import QUICK, cases

from outbreaklab import api
from outbreaklab.errors import UserError
from outbreaklab.report.folders import Folder
from outbreaklab.report.labels import differences
from outbreaklab.report.leaderboard import comparable, rank

ODD = "<script>alert(1)</script>"


@pytest.fixture
def run():
    cases(40).replace({"NO": ODD}).to_csv("cases.csv", index=False)

    def made(name, *words):
        common = ("data=csv", "data.path=cases.csv", "model=baseline", "cv.folds=16", *QUICK)
        return api.run(
            *common, *words, f"name={name}", f"out=outputs/{len(list(Path().glob('*/*')))} run"
        )

    return made


def page(*words):
    return BeautifulSoup((api.report(*words).out / "report.html").read_text("utf-8"), "html.parser")


def test_only_runs_on_the_same_data_and_folds_are_ranked_together(run):
    changed = cases(40).replace({"NO": ODD})
    changed.loc[0, "value"] += 1
    changed.to_csv("changed.csv", index=False)
    results = [
        run("first"),
        run("second", "model.window=4"),
        run("other data", "data.path=changed.csv"),
        run("other folds", "cv.folds=8"),
        run("other levels", "quantiles=[0.1,0.9]"),
    ]
    groups = comparable([Folder(result.out) for result in results])
    assert [[folder.name for folder in group] for group in groups] == [
        ["first", "second"],
        *(["other data"], ["other folds"], ["other levels"]),
    ]


def test_the_leaderboard_agrees_with_each_run(run):
    results = [
        run("a", "model=ridge"),
        run("b", "model=ridge", "model.alpha=1e4"),
        run("c", "model.window=3"),
    ]
    contest = rank([Folder(result.out) for result in results])
    board = contest.ranking.set_index("model_id")
    assert board["wis"].is_monotonic_increasing
    assert board["wis"].to_dict() == pytest.approx(
        {
            "ridge (alpha=10.0)": results[0].metrics["wis"],
            "ridge (alpha=10000.0)": results[1].metrics["wis"],
            "baseline (window=3)": results[2].metrics["wis"],
            "baseline": results[0].metrics["baseline_wis"],
        }
    )
    paired = results[0].tables["paired"].iloc[0]
    expected = "{ratio:.3f} ({ratio_low:.3f} to {ratio_high:.3f})".format(**paired)
    assert board.loc["ridge (alpha=10.0)", "ratio_to_baseline"] == expected
    gaps = board["behind_the_best"].iloc[1:].str.split().str[0].astype(float)
    assert gaps.tolist() == pytest.approx((board["wis"] - board["wis"].min()).tolist()[1:], abs=0.5)


def test_runs_of_one_name_are_labelled_by_what_differs(run):
    for words in (["model.alpha=2"], ["model.alpha=3"], ["model.alpha=3", "seed=2"]):
        run("same", "model=ridge", *words)
    html, options = page(), [f"(alpha={a} seed={s})" for a, s in ((2, 0), (3, 0), (3, 2))]
    title = "ridge on cases.csv: 16 folds (rolling origins, expanding window)"
    headings = {heading.get_text() for heading in html.select("section[id^=run] h3")}
    assert headings == {f"{title} {own}" for own in options}
    assert all(html.find("a", string=f"same {own}") for own in options)


@pytest.mark.parametrize(
    ("runs", "labels"),
    [
        ([{"model.lr": 1, "seed": 0}, {"model.lr": 2, "seed": 0}], ["lr=1", "lr=2"]),
        (
            [{"a.steps": 1, "b.steps": 1}, {"a.steps": 2}],
            ["a.steps=1 b.steps=1", "a.steps=2 b.steps=default"],
        ),
        (
            [{"data.path": "/x/y/a1.csv"}, {"data.path": "/x/y/a2.csv"}],
            ["path=a1.csv", "path=a2.csv"],
        ),
        ([dict.fromkeys("abcde", 1), dict.fromkeys("abcde", 2)], ["a=1 b=1 c=1", "a=2 b=2 c=2"]),
    ],
)
def test_labels_are_short(runs, labels):
    assert differences(runs) == labels


def test_a_task_that_one_model_lacks_counts_for_none(run):
    result = run("a", "model=ridge")
    scored = pd.read_parquet(result.out / "scores.parquet")
    scored.drop(index=range(5)).to_parquet(result.out / "scores.parquet")
    contest = rank([Folder(result.out)])
    assert contest.left_out == 5
    assert set(contest.tables["leaderboard"]["tasks"]) == {result.metrics["tasks"] - 5}


def test_the_page_is_whole_inert_and_says_how_to_repeat_a_run(run):
    result = run(ODD, "model=ridge", "plots=true")
    html = page()
    assert not html.select("script, link, iframe")
    assert (
        html.find("td", string=ODD) and html.find("a", string=ODD) and html.find("td", string="01")
    )
    assert all(image["src"].startswith("data:image/png") for image in html.select("img"))
    assert {"By fold", "Relative by location", "Fan chart"} <= {
        i["alt"] for i in html.select("img")
    }
    assert all(html.find(id=link["href"].removeprefix("#")) for link in html.select("a"))
    data_hash, _, command = (cell.get_text(strip=True) for cell in html.select("dd"))
    assert data_hash == Folder(result.out).tags["data_hash"]
    _, name, *words = shlex.split(command)
    assert api.command(name)(*words, "plots=false").metrics["wis"] == result.metrics["wis"]


def test_records_of_people_stay_out():
    rows = pd.DataFrame({"name": [f"Person-{n}" for n in range(30)], "x": range(30)})
    rows.assign(y=rows["x"] ** 2 + 0.125).to_csv("people.csv", index=False)
    words = ("data=table", "data.path=people.csv", "data.target=y", "data.id=name", "model=ridge")
    folder = Folder(api.run(*words, *QUICK).out)
    assert "Person-" in "".join(pd.read_parquet(folder.path / "scores.parquet")["id"])
    assert rank([folder]).points.empty
    text = page().get_text()
    assert "ridge" in text
    assert "Person-" not in text


def test_transfer_and_sweeps_are_shown(run):
    tiny = (
        "model.steps=5",
        "model.members=1",
        "model.hidden=[4]",
        "transfer.steps=5",
        "cv.folds=4",
    )
    result = api.run("transfer=simulated", *tiny, *QUICK)
    sweep = ("data=csv", "data.path=cases.csv", "model=baseline", "cv.folds=3,4")
    api.run(*sweep, "executor.workers=1", *QUICK, multirun=True)
    html = page()
    assert len(html.select("section[id^=board]")) == 3
    cells = html.find("h2", string="Transfer").find_next("tbody").select("td")
    assert cells[1].get_text() == f"{result.metrics['transfer_wis_ratio']:.3f}"
    origins = result.tables["folds"]["reference_date"].astype(str)
    assert cells[2].get_text() == f"all 4 origins, {origins.min()} to {origins.max()}"


def test_faults_are_named(run):
    with pytest.raises(UserError, match="no finished run in experiments, outputs"):
        api.report()
    with pytest.raises(UserError, match="no option form"):
        api.report("form=outputs")
    with pytest.raises(UserError, match="holds the results of `run`"):
        api.report(f"out={run('a').out}")


def test_a_report_calls_the_file_and_its_locations_by_their_names(run):
    rows = cases(40, ["01", "06"])
    names = rows["location"].map({"01": "Alabama", "06": "California"})
    rows.assign(location_name=names).to_csv("named.csv", index=False)
    run("named", "data.path=named.csv", "model=stf")
    report = page()
    cells = {cell.text for cell in report.select("td")}
    assert {"Alabama", "California", "01", "06"} & cells == {"Alabama", "California"}
    assert report.h3.text.startswith("Models on named.csv")
