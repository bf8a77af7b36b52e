"""A forecast is of one dataset, by one model, from one origin."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cases, differing
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import gmean

import outbreaklab
from outbreaklab import api
from outbreaklab.errors import UserError
from outbreaklab.files import read_csv, write_csv
from outbreaklab.scoring.skill import relative_skill

FILE = ("data=csv", "data.path=cases.csv", *QUICK)
EARLIER = "data.until=2024-01-27"


@pytest.fixture(autouse=True)
def files(workspace):
    both = [cases(seed=seed).assign(virus=name) for seed, name in enumerate(("flu", "rsv"))]
    pd.concat(both).to_csv("viruses.csv", index=False)
    for name, rows in zip(("cases", "other"), both, strict=True):
        rows.to_csv(f"{name}.csv", index=False)
    both[0].to_csv("renamed.csv", index=False)


def has_record(result):
    return "forecast on 1 earlier date" in (result.out / "brief.html").read_text("utf-8")


@pytest.mark.parametrize("out", [[], ["out=weekly"]])
@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ([], ["data.path=./cases.csv"], True),
        ([], ["data.path=renamed.csv"], True),
        ([], ["data.path=other.csv"], False),
        ([], ["model.window=6"], False),
        (
            ["data.path=viruses.csv", "data.filter.virus=flu"],
            ["data.path=viruses.csv", "data.filter.Virus=FLU"],
            True,
        ),
        (
            ["data.path=viruses.csv", "data.filter.virus=flu"],
            ["data.path=viruses.csv", "data.filter.virus=rsv"],
            False,
        ),
    ],
)
def test_the_track_record_holds_this_models_forecasts_of_this_data(first, second, same, out):
    api.forecast(*FILE, "model=stf", EARLIER, *first, *out)
    assert has_record(api.forecast(*FILE, "model=stf", *second, *out)) == same


@pytest.mark.parametrize("seed", [0, 1])
def test_frames_are_told_apart_by_their_values(seed):
    outbreaklab.forecast(cases(), model="stf", until="2024-01-27", out="weekly", plots=False)
    made = outbreaklab.forecast(cases(seed=seed), model="stf", out="weekly", plots=False)
    assert has_record(made) == (seed == 0)


def test_score_leaves_out_forecasts_of_other_data():
    for name in ("cases", "other"):
        own = api.forecast(*FILE, "model=stf", EARLIER, f"data.path={name}.csv")
    scored = api.score(*FILE, "data.path=renamed.csv", "score.runs=[outputs]")
    replay = api.run(*FILE, "model=stf", "cv.folds=1")
    assert scored.tables["scores"].set_index("model_id")["wis"]["stf"] == pytest.approx(
        replay.metrics["wis"]
    )
    assert "outputs: 1 forecast of other data not scored." in scored.notes
    with pytest.raises(UserError, match=r"forecast other data.*forecast\.csv"):
        api.score(*FILE, f"score.runs=[{own.out}]")
    assert "stf" in set(api.score(*FILE, f"score.runs=[{own.out}/forecast.csv]").table["model_id"])


def test_score_keeps_models_apart_in_any_order():
    api.forecast(*FILE, "model=stf", "model.window=3", EARLIER, "out=a")
    api.forecast(*FILE, "model=stf", "model.window=6", EARLIER, "out=a")
    api.forecast(*FILE, "model=ridge", "data.until=2024-01-13", "out=b")
    api.run(*FILE, "model=stf", "cv.folds=5", "out=c")
    tables = [
        api.score(*FILE, f"score.runs=[{','.join(order)}]").tables["scores"]
        for order in permutations("abc")
    ]
    for table in tables[1:]:
        pd.testing.assert_frame_equal(table, tables[0])
    assert tables[0].set_index("model_id")["tasks"].to_dict() == {
        **{"stf (window=3)": 12, "stf (window=6)": 12, "ridge": 12},
        **{"stf (c)": 60, "baseline": 60},
    }
    assert tables[0]["relative_skill"].is_monotonic_increasing


def test_a_second_forecast_from_one_origin_keeps_the_first_and_a_repeat_adds_nothing():
    api.forecast(*FILE, "model=stf", "out=alone")
    for model in ("stf", "ridge", "ridge"):
        api.forecast(*FILE, f"model={model}", "out=weekly")
    (kept,) = Path("weekly/issued").iterdir()
    assert differing("alone", kept) == []


def scores_of(**models):
    rows = [(name, task, wis) for name, own in models.items() for task, wis in own.items()]
    return pd.DataFrame(rows, columns=["model_id", "task", "wis"]).eval("log_wis = wis")


def test_skill_does_not_reward_a_model_for_skipping_hard_tasks():
    scored = scores_of(baseline={0: 4, 1: 40}, all={0: 1, 1: 30}, easy={0: 2})
    skill = relative_skill(scored, [], "baseline").set_index("model_id")["relative_skill"]
    by_hand = {"baseline": [1, 44 / 31, 2], "all": [31 / 44, 1, 1 / 2], "easy": [1 / 2, 2, 1]}
    assert skill.to_dict() == pytest.approx(
        {name: gmean(own) / gmean(by_hand["baseline"]) for name, own in by_hand.items()}
    )
    assert skill["all"] < skill["easy"]


@given(st.integers(0, 999))
def test_on_equal_tasks_skill_is_the_ratio_of_means(seed):
    values = np.random.default_rng(seed).gamma(2, size=(3, 8))
    scored = scores_of(
        **{name: dict(enumerate(own)) for name, own in zip("abc", values, strict=True)}
    )
    skill = relative_skill(scored.assign(half=scored["task"] // 4), ["half"], "b")
    means = values.reshape(3, 2, 4).mean(axis=2)
    np.testing.assert_allclose(skill["relative_skill"], (means / means[1]).T.ravel())


@given(st.lists(st.text("'=+-@a", min_size=1, max_size=4), min_size=1, max_size=3, unique=True))
def test_escaped_text_is_read_back(texts):
    table = pd.DataFrame(dict.fromkeys(texts, texts))
    write_csv(table, Path("t.csv"))
    assert not [line for line in Path("t.csv").read_text().splitlines() if line[0] in "=+-@"]
    pd.testing.assert_frame_equal(read_csv(Path("t.csv"), texts), table, check_dtype=False)


def test_score_and_the_brief_read_escaped_cells():
    rows = cases(locations=["-18", "+65", "=x"]).rename(columns={"value": "@home"})
    rows.to_csv("cases.csv", index=False)
    words = [*FILE, "data.target=@home", "model=stf"]
    api.forecast(*words, EARLIER, "out=weekly")
    assert "Of 12 values" in (api.forecast(*words, "out=weekly").out / "brief.html").read_text(
        "utf-8"
    )
    places = api.score(*words, "score.runs=[weekly]").tables["scores_by_location"]
    assert set(places["location"]) == {"-18", "+65", "=x"}


@pytest.mark.parametrize(("factor", "same"), [(1.2, True), (15, False)])
def test_a_file_that_was_revised_keeps_its_record_and_one_that_was_replaced_does_not(factor, same):
    api.forecast(*FILE, "model=stf", EARLIER, "out=weekly")
    rows = pd.read_csv("cases.csv", keep_default_na=False)
    rows.assign(value=(rows["value"] * factor).round()).to_csv("cases.csv", index=False)
    assert has_record(api.forecast(*FILE, "model=stf", "out=weekly")) == same


@pytest.mark.parametrize(("path", "found"), [("cases.csv", True), ("other.csv", False)])
def test_the_brief_finds_a_backtest_of_its_data_and_calls_it_one(path, found):
    api.run(*FILE, "model=stf", "cv.folds=5", f"data.path={path}")
    brief = (api.forecast(*FILE, "model=stf").out / "brief.html").read_text("utf-8")
    assert ("forecast on 5 earlier dates in a backtest" in brief) == found
    assert "The forecast of" not in brief
