import json
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from helpers import cases, with_vintages

from outbreaklab import api
from outbreaklab.config.compose import compose
from outbreaklab.errors import UserError
from outbreaklab.jobs.job import Job
from outbreaklab.search.trials import Tuning


def trials_of(result):
    return result.tables["trials"].drop(columns="seconds")


def test_the_winner_is_scored_on_later_folds_and_best_yaml_repeats_that(quick):
    result = api.tune(*quick, "search.trials=12", "out=study")
    trials = pd.read_csv("study/trials.csv")
    assert list(trials.columns[:5]) == ["number", "state", "value", "scale", "width"]
    assert list(trials["number"]) == list(range(12))
    assert trials.loc[0, ["scale", "width", "state"]].tolist() == [1.3, 1.0, "COMPLETE"]
    assert result.metrics["best_trial"] == trials["value"].idxmin()
    assert result.metrics["inner_wis"] < trials["value"][0]
    again = api.run("study/best.yaml", "out=again")
    assert again.metrics["wis"] == result.metrics["wis"]
    assert again.metrics["folds"] == 3
    default = api.run(*quick, "cv.folds=3", "out=default")
    assert default.metrics["wis"] == result.metrics["default_wis"]


def test_nothing_published_after_the_first_held_out_origin_reaches_the_search(quick):
    honest = api.tune(*quick, "search.trials=10", "out=honest")
    cutoff = honest.tables["folds"]["cutoff"].min()
    rows = with_vintages(cases())
    rows.loc[rows["as_of"] > cutoff, "value"] *= 7
    rows.to_csv("cases.csv", index=False)
    corrupted = api.tune(*quick, "search.trials=10", "out=corrupted")
    pd.testing.assert_frame_equal(trials_of(honest), trials_of(corrupted))
    assert corrupted.metrics["wis"] != honest.metrics["wis"]


def test_a_tables_held_out_rows_never_reach_the_search():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.random(90), "b": rng.random(90)})
    rows["y"] = 3 * rows["a"] + rng.normal(0, 0.1, 90)
    words = ("model=ridge", "data=table", "data.path=t.csv", "data.target=y", "cv.folds=4")
    words += ("search.trials=6", "tracking=none", "plots=false", "executor.workers=1")
    rows.to_csv("t.csv", index=False)
    honest = api.tune(*words, "out=honest")
    rows.loc[pd.read_parquet("honest/predictions.parquet")["row"].unique(), "y"] += 50
    rows.to_csv("t.csv", index=False)
    corrupted = api.tune(*words, "out=corrupted")
    pd.testing.assert_frame_equal(trials_of(honest), trials_of(corrupted))
    assert honest.metrics["mae"] < honest.metrics["default_mae"] < corrupted.metrics["mae"]


@pytest.mark.parametrize("method", ["tpe", "cmaes", "gp", "shsoa"])
def test_a_search_that_is_cut_short_ends_as_an_unbroken_one_does(quick, method, monkeypatch):
    from outbreaklab.search.trial_store import TrialStore

    words = (*quick, f"search={method}", "search.trials=15", "search.batch=5", "cv.folds=6")
    whole = api.tune(*words, "out=whole")
    finish = TrialStore.finish

    def interrupted(self, number, *rest):
        finish(self, number, *rest)
        if sum(trial.state.is_finished() for trial in self.trials) == 7:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TrialStore, "finish", interrupted)
        api.tune(*words, "out=broken")
    with Path("broken/study.log").open("a") as journal:
        journal.write('{"op_code":6,"half a li')
    pd.testing.assert_frame_equal(trials_of(api.tune(*words, "out=broken")), trials_of(whole))
    assert "optimizer" not in Path("broken/study.log").read_text(), "CMA-ES's pickle was stored"


def test_the_budget_is_a_total_and_another_study_is_refused(quick):
    first = api.tune(*quick, "search.trials=4")
    more = api.tune(*quick, "search.trials=6")
    assert more.out == first.out
    assert trials_of(more)["scale"].nunique() == 6
    pd.testing.assert_frame_equal(more.tables["trials"][:4], first.tables["trials"])
    with pytest.raises(UserError, match=r"the search space changed.*another out="):
        api.tune(*quick, "model.space.scale.high=3.0", f"out={first.out}")
    with_vintages(cases(seed=1)).to_csv("cases.csv", index=False)
    with pytest.raises(UserError, match="the data changed"):
        api.tune(*quick, f"out={first.out}")


def test_a_time_budget_ends_the_search_and_stays_spent(quick):
    words = (*quick, "search.trials=null", "search.timeout=1e-6", "search.batch=3")
    assert [api.tune(*words).metrics["trials"] for _ in range(2)] == [3, 3]


def test_pruned_trials_are_the_worse_ones_and_are_fitted_less(quick):
    words = (*quick, "search=random", "search.trials=12")
    pruned = trials_of(api.tune(*words, "model.diary=pruned.txt"))
    full = trials_of(api.tune(*words, "model.diary=full.txt", "search.prune=false"))
    cut = pruned["state"] == "PRUNED"
    assert set(full["state"]) == {"COMPLETE"}
    assert full["value"][cut].mean() > full["value"][~cut].mean()
    np.testing.assert_allclose(pruned["value"][~cut], full["value"][~cut])
    fits = [len(Path(name).read_text().splitlines()) for name in ("pruned.txt", "full.txt")]
    assert fits[0] < 0.8 * fits[1]


def test_faulty_trials_are_recorded_and_logged_and_the_rest_go_on(toy, logged):
    words = (*toy, "executor.workers=1", "model.space.mood={choices:[calm,raises,blank]}", "out=s")
    words += ("seed=1",)
    result = api.tune(*words, "search=random", "search.trials=12")
    trials = trials_of(result)
    assert (trials["state"] == "FAIL").equals(trials["mood"] != "calm")
    assert set(trials["error"][trials["mood"] == "raises"]) == {"RuntimeError: out of sorts"}
    assert trials["error"][trials["mood"] == "blank"].str.contains("no finite forecast").any()
    assert {"history.png", "importance.png", "parallel_coordinates.png"} <= {
        path.name for path in Path("s/plots").iterdir()
    }
    api.tune(*words, "search=random", "search.trials=14", "plots=false")
    runs = {run.data.tags.get("trial"): run for run in logged()}
    parent = runs.pop(None)
    assert (parent.info.run_id, parent.info.status) == (result.run_id, "FINISHED")
    assert parent.data.metrics["z_search/trials"] == len(runs) == len(logged()) - 1 == 14
    for row in trials.itertuples():
        run = runs[str(row.number)]
        assert run.data.tags["mlflow.parentRunId"] == result.run_id
        assert run.info.status == ("FAILED" if row.state == "FAIL" else "FINISHED")
        assert float(run.data.params["model.scale"]) == row.scale
        assert run.data.metrics.get("inner_wis", np.nan) == pytest.approx(row.value, nan_ok=True)


def test_several_objectives_give_optunas_pareto_front_and_open_in_the_dashboard(quick):
    from optuna_dashboard._storage_url import get_storage

    result = api.tune(*quick, "search.objectives=[wis,miscoverage_95]", "search.trials=10", "out=s")
    trials = trials_of(result)
    study = optuna.load_study(study_name=None, storage=get_storage("s/study.log"))
    assert set(trials["state"]) == {"COMPLETE"}
    assert {t.number for t in study.best_trials} == set(trials["number"][trials["pareto"]])


def test_a_model_with_donors_is_tuned_beside_its_control():
    result = api.tune(
        *("model=mlp", "model.steps=10", "model.members=1", "model.hidden=[4]", "cv.folds=4"),
        *("transfer=simulated", "transfer.steps=10", "transfer.donors.simulated.worlds=1"),
        *("search.trials=3", "tracking=none", "plots=false", "executor.workers=1"),
    )
    assert set(result.table["model_id"]) == {"mlp", "default", "control", "baseline"}
    assert "hidden" not in result.tables["trials"], "an option that is typed is held fixed"
    assert json.loads((result.out / "metrics.json").read_text())["trials"] == 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["model.space=null"], "no options to search"),
        (["model.space.scael={low:1,high:2}"], "Did you mean scale"),
        (["model.space.scale={low:3,high:2}"], "model.space.scale is not a range"),
        (["model.space.scale=3"], "cannot be read"),
        (["model.space.scale.when={wide:1}"], "there is no option wide"),
        (["model.mood=raises", "search.trials=2"], "None of the 2 trials completed.*out of sorts"),
        (["search.objectives=accuracy"], "no accuracy for this data"),
        (["search=shsoa", "search.objectives=[wis,mae]"], "takes one objective"),
        (["search.trails=3"], "Did you mean trials"),
        (["search.trials=null"], "needs a budget"),
        (["cv.folds=1"], "Raise cv.folds"),
        (["executor=ray", "executor.address=nowhere"], "needs a running cluster|is an extra"),
        (["search.storage=nosuch://me:secret@127.0.0.1/db"], r"^search.storage=nosuch://127"),
    ],
)
def test_a_users_fault_is_named(quick, words, message):
    with pytest.raises(UserError, match=message) as caught:
        api.tune(*quick, *words)
    assert "secret" not in str(caught.value)


def test_conditions_lists_and_nested_options_reach_the_model():
    words = [
        "model=svr",
        "model.space.kernel={choices:[poly,rbf]}",
        "model.space.C={low:1,high:3}",
        "~model.space.gamma",
    ]
    job = Job(compose(words))
    tuning = Tuning(job.config, job.datasets)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    drawn = [tuning.space.suggest(study.ask()) for _ in range(12)]
    assert {(params["kernel"], "degree" in params) for params in drawn} == {
        ("poly", True),
        ("rbf", False),
    }
    assert {params["C"] for params in drawn} == {1, 2, 3}
    assert (
        tuning.model(drawn[0]).estimator.get_params().items()
        >= (drawn[0] | {"gamma": 0.03}).items()
    )
    job = Job(compose(["model=mlp"]))
    assert Tuning(job.config, job.datasets).model({"hidden": "[128, 64]"}).hidden == (128, 64)
