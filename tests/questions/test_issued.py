"""The brief, and scores of forecasts that were issued."""

import re

import numpy as np
import pandas as pd
import pytest
import scoringrules
from helpers import QUICK, cases, make_hub, with_vintages

import outbreaklab
from outbreaklab import api
from outbreaklab.config.compose import compose
from outbreaklab.errors import UserError
from outbreaklab.issuing.briefing import brief_of
from outbreaklab.issuing.forecasting import issue
from outbreaklab.jobs.job import Job
from outbreaklab.scoring.outputs import crps, energy_score, ranked_probability_score

FILE = ("data=csv", "data.path=cases.csv", *QUICK)


def text_of(page):
    return " ".join(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL).split())


def issue_weekly(rows, *words):
    for back in (6, 4, 0):
        rows[rows["date"] <= rows["date"].max() - pd.Timedelta(weeks=back)].to_csv(
            "cases.csv", index=False
        )
        made = api.forecast(*FILE, "model=stf", *words)
    return made


def test_scores_of_categories_and_samples_match_scoringrules():
    rng = np.random.default_rng(0)
    observed, samples, chances = (
        rng.gamma(5, size=6),
        rng.gamma(5, size=(6, 40)),
        rng.dirichlet(np.ones(4), 6),
    )
    classes = rng.integers(4, size=6)
    np.testing.assert_allclose(
        crps(observed, samples), scoringrules.crps_ensemble(observed, samples, estimator="nrg")
    )
    assert energy_score(observed, samples) == pytest.approx(
        scoringrules.es_ensemble(observed, samples.T)
    )
    np.testing.assert_allclose(
        ranked_probability_score(classes, chances), scoringrules.rps_score(classes + 1, chances)
    )


@pytest.mark.parametrize("words", [["out=weekly"], []])
def test_score_takes_issued_forecasts_and_a_newer_file(words):
    issue_weekly(cases(), "samples=50", *words)
    scored = api.score(*FILE, f"score.runs=[{'weekly' if words else 'outputs'}]")
    replay = api.run(*FILE, "model=stf", "cv.folds=2", "cv.stride=2", "cv.refit_every=1").tables[
        "leaderboard"
    ]
    scores = scored.tables["scores"].set_index("model_id")
    assert scores["tasks"].tolist() == [24, 24]
    assert scores.loc[["stf", "baseline"], "wis"].tolist() == pytest.approx(
        replay.set_index("model_id").loc[["stf", "baseline"], "wis"].tolist()
    )
    assert scored.tables["scores_of_derived"].set_index("score")["tasks"].to_dict() == {
        "crps": 24,
        "energy": 6,
    }


def test_score_waits_for_outcomes_and_for_complete_values():
    rows = with_vintages(cases())
    rows.to_csv("cases.csv", index=False)
    api.forecast(*FILE, "model=stf", "out=old", "data.until=2024-02-14")
    api.forecast(*FILE, "model=stf", "out=new")
    scored = api.score(*FILE, "score.runs=[old]")
    assert scored.tables["scores"]["tasks"].tolist() == [3, 3] and "incomplete" in scored.notes[0]
    with pytest.raises(UserError, match="Use newer data"):
        api.score(*FILE, "score.runs=[new]")
    with pytest.raises(UserError, match=r"score\.runs=\[FOLDER\]"):
        api.score(*FILE)


def test_codes_that_lost_their_zeros_are_named():
    issue_weekly(cases(), "out=weekly")
    rows = pd.read_csv("weekly/forecast.csv", keep_default_na=False).replace(
        {"location": {"01": "1"}}
    )
    rows.to_csv("resaved.csv", index=False)
    with pytest.raises(UserError, match="locations 1, where the data has 01"):
        api.score(*FILE, "score.runs=[resaved.csv]")


@pytest.mark.parametrize("words", [["out=weekly"], []])
def test_the_brief_leads_with_the_total_and_recalls_earlier_forecasts(words):
    rows = cases()
    made = issue_weekly(rows, "thresholds=[1500]", *words)
    text = text_of((made.out / "brief.html").read_text("utf-8"))
    newest = rows.groupby("date")["value"].sum().iloc[-1]
    assert text.index("All locations:") < text.index(f"{newest:,}") < text.index("By location")
    assert re.search(
        rf"The forecast of 27 January 2024 expected [\d,]+ for 24 February 2024; it came to {newest:,}",
        text,
    )
    assert "Of 24 values that were forecast on 2 earlier dates" in text
    assert "stale" in text and "Chance of passing 1,500" in text
    assert not re.search(r"\d\.\d|WIS|quantile|stf|baseline|nowcast|median", text)
    assert made.table["median"].dtype.kind == "i"


def test_the_brief_is_offline_and_keeps_names_as_text():
    rows = cases(locations=["<script>alert(1)</script>", "$x$"])[:70]
    page = outbreaklab.forecast(rows, model="baseline").brief()
    assert "<script" not in page and "&lt;script&gt;" in page
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}
    assert "Reports have stopped, so there is no forecast ($x$)" in page


def test_rates_are_not_added_up_and_a_total_in_the_file_is_not_counted_twice():
    rows = cases()
    assert (
        "All locations"
        not in outbreaklab.forecast(rows.assign(value=rows["value"] / 7), model="baseline").brief()
    )
    total = rows.groupby("date", as_index=False)["value"].sum().assign(location="Land")
    assert "<h1>Land:" in outbreaklab.forecast(pd.concat([rows, total]), model="baseline").brief()


def test_a_hubs_brief_and_charts_call_places_by_their_names():
    hub = make_hub("hub")
    (hub / "auxiliary-data").mkdir()
    (hub / "auxiliary-data/locations.csv").write_text(
        "location,location_name,population\n01,Alabama,5000000\nNA,<Namibia>,3000000\nNO,,5000000\n"
    )
    job = Job(compose(["data=hub", "data.path=hub", "model=baseline"]))
    result, (issued,) = issue(job)
    assert [axis.get_title() for axis in issued.fan_chart("").axes] == [
        "Alabama",
        "<Namibia>",
        "NO",
    ]
    assert "<td>&lt;Namibia&gt;</td>" in brief_of(issued, result)
    assert set(result.tables["forecast"]["location"]) == {"01", "NA", "NO"}
