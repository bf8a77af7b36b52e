from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cases
from scipy import stats

from outbreaklab import api
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster
from outbreaklab.jobs.job import Datasets
from outbreaklab.suites.beds import BedScorer
from outbreaklab.suites.suite import read_suites

SUITE = """bed,kind,dataset,target,start,end,stride,history,shift,options,remark
flu,long,both,flu,2024-03-01,2024-06-01,2,,,,ignored
rsv,long,both,rsv,2024-03-01,2024-06-01,2,,,,
ward,short,my ward.csv,admitted,2024-03-01,2024-06-01,2,5,,data.date=week horizon=2,
"""
MODELS = "models=[foundation,seasonal_naive]"


@pytest.fixture(autouse=True)
def suite():
    Path("beds").mkdir()
    both = [cases(80, seed=seed).assign(target=name) for seed, name in enumerate(("flu", "rsv"))]
    pd.concat(both).to_parquet("beds/both.parquet")
    cases(80, ["a"]).set_axis(["week", "location", "admitted"], axis=1).to_csv(
        "beds/my ward.csv", index=False
    )
    Path("beds/suite.csv").write_text(SUITE)


def test_a_bed_scores_as_a_run_does_and_the_summary_is_their_geometric_mean():
    result = api.benchmark("suite=beds/suite.csv", MODELS, "executor.workers=2")
    assert result.run_id
    beds, summary = (pd.read_csv(result.out / f"{name}.csv") for name in ("beds", "summary"))
    run = api.run(
        *("data=csv", "data.path=beds/both.parquet", "data.filter.target=rsv", "model=foundation"),
        *("cv.start=2024-03-01", "cv.end=2024-06-01", "cv.stride=2", *QUICK),
    )
    own = beds.query("model_id == 'foundation'").set_index("bed")
    for score in ("wis", "relative_log_wis", "coverage_95"):
        assert own.loc["rsv", score] == pytest.approx(run.metrics[score], rel=1e-4)
    overall = summary.query("kind == 'all'").set_index("model_id")
    assert overall.loc["foundation", "relative_wis"] == pytest.approx(
        stats.gmean(own["relative_wis"])
    )
    assert overall.loc["foundation", "worst_bed"] == own["relative_wis"].idxmax()
    assert overall.loc["baseline", "relative_wis"] == 1
    assert "seasonal_naive used the baseline's forecast for most tasks of ward" in result.notes[0]
    assert list(summary["kind"].unique()) == ["all", "long", "short"]


def test_only_what_changed_is_scored_again():
    words = ["models=[foundation]", "out=kept", *QUICK]
    first = api.benchmark("suite=beds/suite.csv", *words)
    assert api.benchmark("kept/config.yaml", "out=kept", *QUICK).metrics == first.metrics
    cases(80, ["a"], seed=5).set_axis(["week", "location", "admitted"], axis=1).to_csv(
        "beds/my ward.csv", index=False
    )
    again = api.benchmark("suite=beds/suite.csv", *words)
    assert again.notes == ["4 of 6 scores had finished before and were kept."]
    assert (
        again.metrics["foundation_ward_relative_wis"]
        != first.metrics["foundation_ward_relative_wis"]
    )


class Spy(Forecaster):
    seen = ()

    def predict(self, view, dates):
        Spy.seen = (view.cutoff, view.panel.dates[-1], dates[0], view.panel.values.shape[1])
        return np.ones((len(view.panel), len(dates), len(view.levels)))


def test_a_shift_moves_the_dates_that_a_model_sees_but_not_the_cutoff(monkeypatch):
    Path("beds/suite.csv").write_text(
        "bed,dataset,target,start,end,history,shift\nx,both,flu,2024-03-02,2024-03-02,5,6"
    )
    monkeypatch.setattr("outbreaklab.jobs.job.Job.learner", lambda _: Spy())
    scorer = BedScorer(read_suites(["beds/suite.csv"])[0], [], Datasets())
    scorer.scores([scorer.config["model"]])
    assert list(map(str, Spy.seen)) == ["2024-03-02", "2024-04-13", "2024-04-20", "5"]


def test_a_bed_that_fails_is_named_and_left_out():
    Path("beds/suite.csv").write_text(SUITE.replace("horizon=2", "score.horizons=[9]"))
    result = api.benchmark(
        "suite=beds/suite.csv", "models={recent: {model: baseline, window: 2}}", *QUICK
    )
    assert result.failed
    assert "bed ward, model baseline: score.horizons" in result.notes[0]
    assert set(result.tables["beds"]["bed"]) == {"flu", "rsv"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name\nx", "needs a column named bed"),
        ("bed,dataset\nx,absent", "bed x: There is no dataset absent"),
        ("bed,dataset,stride\nx,both,often", "row 2: stride=often is not allowed"),
        ("bed,dataset\nx,both\nx,both", "two beds are named x"),
        ("bed,dataset,target\nx,both,mumps", "bed x: .*no row"),
    ],
)
def test_a_faulty_suite_is_refused(content, message):
    Path("beds/suite.csv").write_text(content)
    with pytest.raises(UserError, match=message):
        api.benchmark("suite=beds/suite.csv", "model=baseline", *QUICK)


def test_tuning_on_a_suite_fits_members_once_and_scores_as_if_it_had_not(monkeypatch):
    from outbreaklab.models.foundation.forecaster import Foundation

    fits, fit_many = [], Foundation.fit_many
    monkeypatch.setattr(Foundation, "fit_many", lambda *given: fits.append(1) or fit_many(*given))
    words = [
        "model=ensemble",
        "model.models.seasonal=null",
        "model.models.trees=null",
        "model.memory=3",
    ]
    space = "model.space={pooling.width: {low: 0.5, high: 3}}"
    tuned = api.tune("suite=beds/suite.csv", *words, space, "search.trials=4", *QUICK)
    # Once for each bed's inner origins, and once for its held-out ones.
    assert len(fits) == 6
    assert tuned.tables["trials"]["value"].nunique() == 4
    Path("beds/suite.csv").write_text(SUITE.replace("2024-03-01", "2024-05-11"))
    fresh = api.benchmark(str(tuned.out / "best.yaml"), *QUICK)
    assert fresh.metrics["ensemble_relative_wis"] == pytest.approx(
        tuned.metrics["tuned_relative_wis"]
    )


def test_hub_beds_are_scored_against_the_hubs_ensemble(real_data):
    beds = read_suites(["hubs", "shifted", "kinds", "held_out"])
    scorer = BedScorer(beds[0], [], Datasets())
    scores = scorer.scores([scorer.plain.config["model"]])[0]
    # The hub's ensemble has a WIS of 34.924 on these tasks.
    assert scores["tasks"] == 6234
    assert scores["wis"] / scores["relative_wis"] == pytest.approx(34.924, abs=1e-3)
    assert all(bed.words() for bed in beds)
