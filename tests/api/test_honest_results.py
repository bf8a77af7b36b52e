"""Each result rests on its own data and code, and on nothing else."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import QUICK, cases, cli, make_hub, panel_of, serving, with_vintages
from mlflow import MlflowClient

from outbreaklab import api
from outbreaklab.config.compose import compose
from outbreaklab.errors import UserError
from outbreaklab.hubs.source import Hub
from outbreaklab.jobs.job import Job
from outbreaklab.training.architectures import Shape
from outbreaklab.training.fitting import _joined
from outbreaklab.training.members import Trained

OWN = ("data=csv", "data.path=cases.csv", "cv.folds=8", "executor.workers=1", "plots=false")
SCALED = """
from outbreaklab.models.curves.trend import STF

class Scaled(STF):
    def points(self, panel, times, steps):
        from custom.factor import FACTOR
        return super().points(panel, times, steps) * FACTOR
"""


@pytest.fixture(autouse=True)
def own_file(workspace):
    cases().to_csv("cases.csv", index=False)


def test_a_rival_learns_from_its_own_donors_only():
    member = {"_target_": "outbreaklab.models.mlp.MLP", "members": 1, "steps": 10, "hidden": [4]}
    donor = {"_target_": "outbreaklab.data.sources.simulated.Simulated", "last_date": "1999-12-25"}
    model = {
        "_target_": "outbreaklab.models.ensemble.pool.Ensemble",
        "models": {"one": member},
        "memory": 0,
    }
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/own.yaml").write_text(
        yaml.safe_dump(model | {"donors": {"sim": donor}, "pretraining": {"steps": 10}})
    )
    both = api.run(
        *OWN, "tracking=none", "model=own", "rivals={alone:{model:own,donors:{sim:null}}}"
    ).metrics
    alone = api.run(*OWN, "tracking=none", "model=own", "model.donors.sim=null").metrics
    assert both["wis"] != both["alone_wis"] == alone["wis"]


def test_a_holdout_keeps_groups_apart():
    rows = pd.DataFrame({"x": np.arange(200.0), "y": np.arange(200.0), "site": np.arange(200) % 20})
    rows.to_csv("t.csv", index=False)
    job = Job(
        compose(
            [
                "data=table",
                "data.path=t.csv",
                "data.target=y",
                "data.group=site",
                "cv=grouped",
                "cv.holdout=0.25",
            ]
        )
    )
    (split,) = job.problem.folds
    assert (rows["site"][split.test].nunique(), rows["site"][split.train].nunique()) == (5, 15)


@pytest.mark.parametrize("model", ["ridge", "three_layer"])
def test_an_earlier_point_reads_no_later_value(model):
    quick = (
        ["model.selection_trials=0", "model.tuning_trials=0", "model.trees=3"]
        if model != "ridge"
        else []
    )
    job = Job(compose([*OWN, f"model={model}", *quick]))
    fitted, panel = job.learner().fit(job.problem.view(0)), job.dataset
    later = panel.values.copy()
    later[:, 31:] = np.random.default_rng(0).integers(1, 9000, later[:, 31:].shape)
    times = np.tile([30, 40], (len(panel), 1))
    clean, dirty = (fitted.points(own, times, 2)[:, 0] for own in (panel, panel.with_values(later)))
    np.testing.assert_array_equal(clean, dirty)


def test_a_study_is_not_resumed_once_the_users_code_has_changed():
    Path("custom").mkdir()
    Path("custom/scaled.py").write_text(SCALED)
    Path("custom/factor.py").write_text("FACTOR = 1")
    words = [
        *OWN,
        "tracking=none",
        "model=stf",
        "model._target_=custom.scaled.Scaled",
        "search.trials=2",
    ]
    assert cli("tune", *words, "out=study").returncode == 0
    Path("custom/unrelated.py").write_text("")
    assert "2 trials had finished" in cli("tune", *words, "out=study").stdout
    Path("custom/factor.py").write_text("FACTOR = 2")
    assert "your own code changed" in cli("tune", *words, "out=study").stderr


def test_the_data_hash_covers_rounds_and_censoring():
    panel = Hub(path=make_hub("hub")).load()
    moved = replace(
        panel, rounds=replace(panel.rounds, cutoffs=panel.rounds.cutoffs - np.timedelta64(1, "D"))
    )
    rows = cases().astype({"value": str})
    plain, censored = (
        panel_of(rows.assign(value=rows["value"].mask(rows.index == 9, cell)))
        for cell in ("5", "<10")
    )
    assert len({own.fingerprint() for own in (panel, moved, plain, censored)}) == 4


def test_a_comparison_runs_again_when_a_donor_changes():
    words = [
        *OWN,
        "tracking=none",
        "out=race",
        "transfer=csv",
        "transfer.donors.csv.path=donor.csv",
        "model=xgboost",
        "model.trees=2",
    ]
    words += [
        "search.methods=[random,tpe]",
        "search.trials=1",
        "compare.seeds=1",
        "compare.functions=null",
        "compare.selection=null",
    ]
    found = []
    for seed in (1, 2):
        cases(seed=seed).to_csv("donor.csv", index=False)
        found.append(api.compare(*words).tables["searches"]["best"][0])
    assert found[0] != found[1]


def test_the_parent_of_a_search_shows_the_options_that_gave_its_score():
    client, winners = None, set()
    for trials in (1, 8):
        result = api.tune(
            *OWN,
            "model=ridge",
            "model.space.alpha={low:500.0,high:9000.0}",
            f"search.trials={trials}",
            "out=study",
        )
        client = MlflowClient("sqlite:///" + str(Path("mlflow.db").resolve()))
        alpha = yaml.safe_load(Path("study/best.yaml").read_text())["model"]["alpha"]
        run = client.get_run(result.run_id)
        assert (float(run.data.params["model.alpha"]), run.data.metrics["wis"]) == (
            alpha,
            result.metrics["wis"],
        )
        winners.add(alpha)
    parents = [
        own.data.tags.get("mlflow.parentRunId")
        for own in client.search_runs([run.info.experiment_id])
    ]
    assert (len(winners), parents.count(None), parents.count(result.run_id)) == (2, 1, 8)


def test_cfg_prints_the_model_that_the_command_runs():
    assert yaml.safe_load(cli("forecast", "--cfg").stdout)["model"]["name"] == "ensemble"


def test_choosing_locations_leaves_the_total_out_of_it():
    words = [
        "data=hub",
        f"data.path={make_hub('hub')}",
        "data.totals=[NO]",
        "model=baseline",
        *QUICK,
    ]
    for chosen, scored in (("01", ["01"]), ("NO", ["NO"]), ("01,NO", ["01"])):
        assert (
            list(
                api.run(*words, f"data.locations=[{chosen}]").tables["scores_by_location"][
                    "location"
                ]
            )
            == scored
        )


def test_trees_refuse_to_freeze_layers():
    with pytest.raises(UserError, match="no layers"):
        api.run(*OWN, "model=xgboost", "transfer=simulated", "transfer.freeze=[nonsense]")


def test_a_member_that_turns_nan_leaves_the_loss_curve_whole():
    members = [Trained({}, np.array([[1, 4, 4], [2, late, late]]), False) for late in (2, np.nan)]
    assert list(_joined(Shape(inputs=1), members).losses["train"]) == [4, 2]


def test_a_round_waits_for_a_release_before_its_reference_date_and_no_longer():
    rows = with_vintages(cases())
    late = {
        pd.Timestamp("2024-01-24"): pd.Timestamp("2024-01-26"),
        pd.Timestamp("2024-02-07"): pd.Timestamp("2024-02-10"),
    }
    make_hub("hub", rows.assign(as_of=rows["as_of"].replace(late)))
    words = ["data=hub", "data.path=hub", "model=baseline", *QUICK]
    waited, skipped = api.run(*words).notes[:2]
    assert waited.endswith(": 2024-01-27 (released 2024-01-26).")
    assert "2024-02-10 (needs 2024-02-03; the data ended 2024-01-27)" in skipped
    assert api.forecast(*words, "round=2024-01-27").notes[0] == waited


def test_a_forecast_downloads_a_file_once_for_all_its_targets():
    hub = make_hub("site/team/hub/main")
    tasks = yaml.safe_load((hub / "hub-config/tasks.json").read_text())
    (task,) = tasks["rounds"][0]["model_tasks"]
    tasks["rounds"][0]["model_tasks"].append(
        yaml.safe_load(yaml.safe_dump(task).replace("inc cases", "inc deaths"))
    )
    (hub / "hub-config/tasks.json").write_text(json.dumps(tasks))
    series = hub / "target-data/time-series.csv"
    series.write_text(
        series.read_text()
        + series.read_text().partition("\n")[2].replace("inc cases", "inc deaths")
    )
    with serving("site") as (url, asked):
        named = [
            "data=flusight",
            f"data.url={url}",
            "data.repository=team/hub",
            "data.target=wk inc cases",
        ]
        made = api.forecast(*named, "also=[wk inc deaths]", "model=baseline", *QUICK)
    assert made.tables["forecast"]["target"].nunique() == 2
    assert len(asked) == len(set(asked))


@pytest.mark.parametrize(
    ("name", "tasks"), [("covidhub", 8000), ("respicast_ili", 3500), ("respicast-covid", 1600)]
)
def test_each_named_hub_replays_from_its_publishers_files(real_data, name, tasks):
    assert api.run(f"data={name}", "model=baseline", *QUICK).metrics["tasks"] > tasks
