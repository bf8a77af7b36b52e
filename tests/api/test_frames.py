import doctest
import importlib
from pathlib import Path

import networks
import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, ROOT, cases
from sklearn.linear_model import Ridge

import outbreaklab
from outbreaklab import api
from outbreaklab.errors import UserError
from outbreaklab.models.mlp import MLP

FRAME = cases().set_axis(["ds", "unique_id", "y"], axis=1)
COLUMNS = {"date": "ds", "location": "unique_id", "target": "y"}
TINY = {"model": "mlp", "steps": 20, "members": 1}


def test_a_frame_gives_what_its_file_gives_and_leaves_no_trace(workspace):
    before = FRAME.copy()
    made = outbreaklab.forecast(FRAME, horizon=3, model=TINY, seed=2, **COLUMNS)
    tried = outbreaklab.backtest(FRAME, [TINY, "stf"], folds=3, **COLUMNS)
    assert made.plot()._repr_png_().startswith(b"\x89PNG") and len(tried.plot("stf").axes) == 3
    assert list(workspace.iterdir()) == []
    pd.testing.assert_frame_equal(FRAME, before)
    cases().to_csv("cases.csv", index=False)
    words = [
        "data=csv",
        "data.path=cases.csv",
        "model=mlp",
        "model.steps=20",
        "model.members=1",
        *QUICK,
    ]
    np.testing.assert_array_equal(
        made.quantiles["value"],
        api.forecast(*words, "horizon=3", "seed=2").tables["forecast"]["value"],
    )
    run = api.run(*words, "cv.folds=3", "rivals=[stf]")
    assert tried.metrics == run.metrics
    np.testing.assert_array_equal(
        tried.predictions["value"], pd.read_parquet(run.out / "predictions.parquet")["value"]
    )


def test_models_come_by_name_config_object_or_class():
    small = {"model": "torch", "network": networks.Small, "steps": 9}
    models = ["baseline", MLP(steps=20, members=1), TINY, Ridge(alpha=10.0), "ridge", small]
    scores = outbreaklab.backtest(FRAME, models, folds=2, **COLUMNS).leaderboard.set_index(
        "model_id"
    )["wis"]
    assert set(scores.index) == {"baseline", "mlp", "mlp 3", "ridge", "ridge 5", "torch"}
    assert (scores["mlp"], scores["ridge"]) == (scores["mlp 3"], scores["ridge 5"])
    named = outbreaklab.backtest(
        FRAME, networks.Small, folds=1, trainer={"max_steps": 2}, **COLUMNS
    )
    assert named.tables["losses"]["step"].max() == 2 and named.title.startswith("Small")


def test_out_and_tracking_keep_a_run_whose_model_lives_in_a_notebook():
    class Local(networks.Small):
        pass

    tried = outbreaklab.backtest(
        FRAME,
        {"model": "torch", "network": Local, "steps": 5},
        folds=2,
        out="kept",
        tracking=True,
        plots=False,
        **COLUMNS,
    )
    assert tried.run_id and Path("kept/leaderboard.csv").is_file()
    assert "Move it to a module" in tried.notes[-1]


def test_an_index_of_months_and_integer_codes_are_read():
    months = pd.DataFrame(
        {"value": np.arange(40), "location": 6}, pd.period_range("2020-01", periods=40, freq="M")
    )
    summary = outbreaklab.forecast(months, model="seasonal_naive").summary
    assert summary[["location", "median"]].values.tolist() == [["6", 28], ["6", 29], ["6", 30]]
    assert list(summary["target_end_date"].astype(str)) == [
        "2023-05-31",
        "2023-06-30",
        "2023-07-31",
    ]


def test_users_text_stays_text_in_a_notebook():
    page = outbreaklab.forecast(cases(locations=["<script>"]), model="baseline")._repr_html_()
    assert "&lt;script&gt;" in page and "<script>" not in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no column 'date'"),
        ({"dat": "ds"}, "Did you mean date"),
        (COLUMNS | {"model": "mpl"}, "Choose from"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(UserError, match=message):
        outbreaklab.forecast(FRAME, **{"model": "baseline"} | options)


@pytest.mark.parametrize(
    "path",
    [own for own in sorted((ROOT / "src").rglob("*.py")) if ">>>" in own.read_text("utf-8")],
    ids=lambda own: own.stem,
)
def test_the_docstrings_examples_run(path):
    module = importlib.import_module(".".join(path.relative_to(ROOT / "src").with_suffix("").parts))
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed
