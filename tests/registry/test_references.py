"""A model by reference is the same model, wherever it is named."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import QUICK, TINY_MLP, cases

import outbreaklab
from outbreaklab import api
from outbreaklab.errors import UserError

DATA = ("data=csv", "data.path=cases.csv", "cv.folds=4")
RIDGE = ("model=ridge", "model.alpha=300")


@pytest.fixture(autouse=True)
def file():
    cases().to_csv("cases.csv", index=False)


def wis(result, model=None):
    board = result.tables["leaderboard"].set_index("model_id")["wis"]
    return board[model] if model else pytest.approx(result.metrics["wis"])


def test_a_folder_its_config_and_its_registered_version_score_as_the_run_did():
    first = api.run(*DATA, *RIDGE, "out=runs/first", "register=flu@champion", "plots=false")
    assert first.metrics["wis"] != wis(api.run(*DATA, "model=ridge", *QUICK))
    references = ["runs/first", "runs/first/config.yaml", "models:/flu@champion", "models:/flu/1"]
    for reference in [*references, "models:/flu/latest"]:
        assert first.metrics["wis"] == wis(api.run(*DATA, f"model={reference}", *QUICK))
    beside = api.run(*DATA, "model=ridge", "rivals=[runs/first,models:/flu@champion]", *QUICK)
    assert wis(beside, "runs/first") == wis(beside, "flu@champion") == wis(first)
    tried = outbreaklab.backtest(cases(), ["models:/flu/1", Path("runs/first")], folds=4)
    assert wis(tried, "flu/1") == wis(tried, "runs/first") == wis(first)
    Path("suite.csv").write_text("bed,dataset,options\nown,cases.csv,cv.folds=4\n")
    beds = api.benchmark("suite=suite.csv", "models=[models:/flu@champion]", *QUICK).tables["beds"]
    assert beds.set_index("model_id").loc["flu@champion", "wis"] == wis(first)


def test_a_reference_is_refitted_so_what_it_learned_later_cannot_leak():
    api.run(*DATA, *RIDGE, "out=late", *QUICK)
    early = ("data.until=2023-10-01", *QUICK)
    assert api.run(*DATA, "model=late", *early).metrics["wis"] == wis(
        api.run(*DATA, *RIDGE, *early)
    )


def test_options_change_a_reference_and_its_saved_config_needs_no_registry():
    api.run(*DATA, *RIDGE, "register=flu@champion", "plots=false", "tracking.uri=sqlite:///a/b.db")
    words = ("model.alpha=1", "model=models:/flu@champion", "tracking.uri=sqlite:///a/b.db")
    changed = api.run(*DATA, *words, "out=changed", *QUICK)
    assert changed.metrics["wis"] == wis(api.run(*DATA, "model=ridge", "model.alpha=1", *QUICK))
    assert changed.metrics["wis"] == wis(api.run("changed/config.yaml"))
    assert "address: models:/flu/1" in Path("changed/config.yaml").read_text()
    assert not Path("mlflow.db").exists()


def test_a_reference_brings_its_transfer_and_its_trainer():
    own = (*TINY_MLP, "transfer=simulated", "transfer.steps=20", "trainer.max_steps=15")
    first = api.run(*DATA, *own, "out=first", *QUICK)
    assert first.metrics["wis"] == wis(api.run(*DATA, "model=first", *QUICK))
    for other in ((), ("transfer=simulated", "transfer.steps=5")):
        assert wis(api.run(*DATA, *TINY_MLP, *other, "rivals=first", *QUICK), "first") == wis(first)
    with pytest.raises(UserError, match="learned from donors"):
        api.run(*DATA, "model=ensemble", "model.models=[first,ridge]", *QUICK)


def test_a_search_stands_for_its_winner_and_says_which_origins_chose_it():
    words = ("data=csv", "data.path=cases.csv", "cv.folds=10", *QUICK)
    api.tune(*words, "model=ridge", "search.trials=3", "out=study")
    best = api.run("study/best.yaml")
    held_out = api.run(*words, "model=study", "cv.folds=3")
    assert held_out.metrics["wis"] == wis(best)
    assert not any("tuned on" in note for note in held_out.notes)
    assert any("as 7 of these are" in note for note in api.run(*words, "model=study").notes)


@pytest.mark.parametrize(
    "members",
    [
        ["model.models=[first,stf]"],
        ["model.models={a: first, stf: stf}"],
        ["model.models={a: {model: ridge, alpha: 300}, stf: {}}"],
        [
            "model.models={}",
            "model.models.a=ridge",
            "model.models.a.alpha=300",
            "model.models.b=stf",
        ],
    ],
)
def test_members_are_named_by_config_or_by_reference(members):
    api.run(*DATA, *RIDGE, "out=first", *QUICK)
    ridge, trend = (api.full_config("run", words)["model"] for words in (RIDGE, ["model=stf"]))
    built = api.full_config("run", ["model=ensemble", *members])["model"]["models"].values()
    assert [own["_target_"] for own in built] == [ridge["_target_"], trend["_target_"]]
    assert next(iter(built))["alpha"] == 300
    result = api.run(*DATA, "model=ensemble", *members, "model.memory=2", *QUICK)
    (weights,) = (note for note in result.notes if "ensemble's weights" in note)
    assert weights.count("%") == 2


def test_a_reference_whose_own_code_has_changed_is_refused():
    Path("own_flat.py").write_text(
        "from outbreaklab.models.seasonal_naive import SeasonalNaive\nclass Flat(SeasonalNaive): ...\n"
    )
    api.run(*DATA, "model=seasonal_naive", "model._target_=own_flat.Flat", "out=first", *QUICK)
    api.run(*DATA, "model=first", *QUICK)
    with Path("own_flat.py").open("a") as source:
        source.write("Flat.period = 3\n")
    with pytest.raises(UserError, match=r"other code than is now in own_flat\.py"):
        api.run(*DATA, "model=first", *QUICK)


def test_a_reference_that_leads_nowhere_says_so():
    with pytest.raises(UserError, match="has no model flu"):
        api.run(*DATA, "model=models:/flu@champion")
    assert not Path("mlflow.db").exists()
    api.run(*DATA, "model=baseline", "register=flu@first", "plots=false")
    api.run(*DATA, "model=baseline", "seed=0,1", "out=sweep", *QUICK, multirun=True)
    pd.DataFrame().to_csv("empty.yaml")
    for reference, message in {
        "models:/flu@champion": "no alias champion. Its aliases: first",
        "models:/flu/7": "version=7",
        "models:/rsv/1": "has no model rsv",
        "models:/flu": "Write models:/NAME@ALIAS",
        "outputs/none": "leads to no config.yaml",
        "sweep": "no single model|leads to no config",
        "empty.yaml": "not a configuration",
    }.items():
        with pytest.raises(UserError, match=message):
            api.run(*DATA, f"model={reference}", *QUICK)


def test_a_model_with_other_options_is_told_from_its_namesake():
    saved = api.run(*DATA, *RIDGE, "out=ridge", *QUICK)
    beside = api.run(*DATA, "model=./ridge", "model.alpha=1", "rivals=[./ridge]", *QUICK)
    assert wis(beside, "./ridge") == wis(saved) != wis(beside, "./ridge (changed)")
    beside = api.run(*DATA, *RIDGE, "rivals=[ridge]", *QUICK)
    assert wis(beside, "ridge") == wis(saved) != wis(beside, "ridge (rival)")
    assert wis(outbreaklab.backtest(cases(), [Path("ridge")], folds=4), "./ridge") == wis(saved)
