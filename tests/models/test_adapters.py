"""Darts and neuralforecast models give here what they give in their own libraries."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import QUICK, cases

import outbreaklab
from outbreaklab import api
from outbreaklab.errors import UserError
from outbreaklab.models.adapters.adapter import QUIET_TRAINER
from outbreaklab.tracking.saved_model import load_model

pytestmark = pytest.mark.adapters
FILE = ("data=csv", "data.path=cases.csv", *QUICK)
ROWS = cases().assign(density=lambda rows: rows["location"].map({"01": 1, "NA": 2, "NO": 3}))
ROWS["tests"] = ROWS["value"] * 3
QUANTILES = {"_target_": "darts.utils.likelihood_models.torch.QuantileRegression"}
CONFIGS = {
    "nhits": {
        "_target_": "neuralforecast.models.NHITS",
        "loss": {"_target_": "neuralforecast.losses.pytorch.MQLoss", "level": [50, 90]},
        **{"h": 4, "input_size": 8, "max_steps": 5, "mlp_units": [[8, 8]] * 3},
        **{"hist_exog_list": ["tests"], "stat_exog_list": ["density"], "scaler_type": "robust"},
    },
    "distribution": {
        "_target_": "neuralforecast.models.MLP",
        "loss": {
            "_target_": "neuralforecast.losses.pytorch.DistributionLoss",
            "distribution": "Normal",
        },
        **{"h": 4, "input_size": 8, "max_steps": 5, "hidden_size": 8, "scaler_type": "robust"},
    },
    "dlinear": {
        "_target_": "darts.models.DLinearModel",
        **{
            "input_chunk_length": 8,
            "output_chunk_length": 4,
            "n_epochs": 2,
            "likelihood": QUANTILES,
        },
    },
    "linear": {"_target_": "darts.models.LinearRegressionModel", "lags": 4},
    "smoothing": {"_target_": "darts.models.ExponentialSmoothing", "seasonal": None},
}


def medians(model):
    return outbreaklab.forecast(ROWS, model=model, nowcast=False).summary["median"].to_numpy()


def test_a_darts_model_forecasts_as_it_does_alone():
    from darts import TimeSeries
    from darts.models import LinearRegressionModel, NaiveDrift

    series = [
        TimeSeries.from_values(own.to_numpy(float)) for _, own in ROWS.groupby("location")["value"]
    ]
    pooled = LinearRegressionModel(lags=4).fit(series).predict(4, series)
    local = [NaiveDrift().fit(own).predict(4) for own in series]
    for model, alone in ((LinearRegressionModel(lags=4), pooled), (NaiveDrift(), local)):
        expected = np.concatenate([own.values()[:, 0] for own in alone]).clip(0)
        np.testing.assert_allclose(medians(model), expected, atol=0.6)


def test_a_neuralforecast_model_forecasts_as_it_does_alone():
    from neuralforecast import NeuralForecast
    from neuralforecast.losses.pytorch import MQLoss
    from neuralforecast.models import MLP

    def model(h=4):
        # Without a decay, the library alone fails on torch 2.16.
        return MLP(
            h,
            8,
            loss=MQLoss(),
            max_steps=20,
            hidden_size=8,
            scaler_type="robust",
            num_lr_decays=1,
            **QUIET_TRAINER,
        )

    theirs = NeuralForecast([model()], "W-SAT")
    theirs.fit(ROWS[["location", "date", "value"]].set_axis(["unique_id", "ds", "y"], axis=1))
    made = outbreaklab.forecast(ROWS, model=model(), nowcast=False).summary["median"]
    expected = np.median(theirs.predict().filter(like="MLP"), axis=1).clip(0)
    np.testing.assert_allclose(made, expected, atol=0.6)
    with pytest.raises(UserError, match="has h=2"):
        medians(model(2))
    assert not logging.root.manager.disable


@pytest.mark.parametrize("name", CONFIGS)
def test_one_by_target_is_saved_without_a_pickle_and_can_be_named_again(name):
    ROWS.to_csv("cases.csv", index=False)
    Path("conf/model").mkdir(parents=True)
    Path(f"conf/model/{name}.yaml").write_text(yaml.safe_dump(CONFIGS[name]))
    words = (*FILE, "data.signals=[tests]", "data.static=[density]")
    made = api.forecast(*words, f"model={name}", "out=first")
    values = made.tables["forecast"]["value"]
    assert (made.tables["summary"].eval("lower_95 < upper_95")).all()
    np.testing.assert_array_equal(load_model(made.out / "model").predict(ROWS)["value"], values)
    np.testing.assert_array_equal(
        api.forecast(*words, "model=first").tables["forecast"]["value"], values
    )
    assert not [path for path in Path().rglob("*") if path.suffix in (".pkl", ".pt", ".ckpt")]


def test_an_object_is_recorded_so_that_its_config_repeats_it_and_can_be_a_member():
    from neuralforecast.losses.pytorch import MQLoss
    from neuralforecast.models import MLP

    model = MLP(4, 8, loss=MQLoss(level=[80]), max_steps=5, hidden_size=8, scaler_type="robust")
    tried = outbreaklab.backtest(ROWS, {"mlp": model}, folds=2, out="first", plots=False)
    ROWS.to_csv("cases.csv", index=False)
    assert api.run(*FILE, "model=first", "cv.folds=2").metrics["wis"] == tried.metrics["wis"]
    words = ("model=ensemble", "model.models=[first,stf]", "model.memory=1", "cv.folds=2")
    assert np.isfinite(api.run(*FILE, *words).metrics["wis"])
    swept = api.run(*FILE, "model=first", "cv.folds=2", "model.max_steps=1,5", multirun=True)
    assert pd.Series(swept.table["wis"]).nunique() >= 2


def test_an_adapter_takes_a_model_as_it_takes_its_config():
    from darts.models import LinearRegressionModel

    from outbreaklab.models.adapters.darts import Darts

    own, config = LinearRegressionModel(lags=4), CONFIGS["linear"]
    np.testing.assert_array_equal(*(medians(Darts(model=m, roots=True)) for m in (own, config)))
