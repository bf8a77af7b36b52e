"""neuralforecast and darts as forecasters, so that they meet the same folds and scores."""

import logging
import warnings
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from outbreaklab.evaluation import Forecaster, View
from outbreaklab.options import options
from outbreaklab.transforms.quantiles import KNOTS, interpolation
from outbreaklab.transforms.scaling import Roots, fill_forward

_QUIET = {
    "accelerator": "cpu",
    "logger": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
    "enable_checkpointing": False,
}


@options
class Peer(Forecaster):
    """Sees fourth roots divided by each series' peak, much as our own networks do."""

    kind: Literal["mlp", "lstm", "nhits"] = "mlp"
    window: int = 8
    hidden: int = 64
    steps: int = 400
    batch_size: int = 128
    lr: float = 0.003

    def can_forecast(self, view: View) -> np.ndarray:
        panel = view.panel
        enough = np.isfinite(panel.values).sum(axis=1) > self.window + view.prediction_length
        return enough & (panel.last_time() >= len(panel.dates) - 4)

    def _scaled(self, view: View) -> np.ndarray:
        roots = Roots.of(view.panel.values)
        return (roots.of_values(fill_forward(view.panel.values)) / roots.top[:, None]).astype("f4")

    def fit(self, view: View, seed: int = 0) -> Self:
        with warnings.catch_warnings(action="ignore"):
            logging.disable(logging.WARNING)
            self._model = self.train(self._scaled(view), view.prediction_length, seed)
        return self

    def predict(self, view: View, dates: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            knots = np.sort(self.infer(self._scaled(view), len(dates)), axis=2)
        roots = Roots.of(view.panel.values)
        return roots.to_values(knots @ interpolation(KNOTS, view.levels) * roots.top[:, None, None])

    def train(self, values: np.ndarray, steps: int, seed: int) -> Any:
        raise NotImplementedError

    def infer(self, values: np.ndarray, steps: int) -> np.ndarray:
        raise NotImplementedError


def _long(values: np.ndarray) -> pd.DataFrame:
    rows, times = np.indices(values.shape)
    return pd.DataFrame({"unique_id": rows.ravel(), "ds": times.ravel(), "y": values.ravel()})


@options
class NeuralForecast(Peer):
    def train(self, values: np.ndarray, steps: int, seed: int) -> Any:
        import neuralforecast
        from neuralforecast import models
        from neuralforecast.losses.pytorch import MQLoss

        kind, shape = {
            "mlp": (models.MLP, {"num_layers": 2, "hidden_size": self.hidden}),
            "lstm": (
                models.LSTM,
                {
                    "encoder_n_layers": 1,
                    "encoder_hidden_size": self.hidden,
                    "decoder_hidden_size": self.hidden,
                },
            ),
            "nhits": (models.NHITS, {"mlp_units": [[self.hidden] * 2] * 3}),
        }[self.kind]
        network = kind(
            h=steps,
            input_size=self.window,
            loss=MQLoss(quantiles=list(KNOTS)),
            max_steps=self.steps,
            learning_rate=self.lr,
            num_lr_decays=3,
            batch_size=len(values),
            windows_batch_size=self.batch_size,
            scaler_type="identity",
            random_seed=seed,
            **shape,
            **_QUIET,
        )
        forecaster = neuralforecast.NeuralForecast([network], freq=1)
        forecaster.fit(_long(values))
        return forecaster

    def infer(self, values: np.ndarray, steps: int) -> np.ndarray:
        made = self._model.predict(_long(values)).drop(columns=["unique_id", "ds"])
        return made.to_numpy().reshape(len(values), -1, len(KNOTS))[:, :steps]


@options
class Darts(Peer):
    """darts has no plain MLP, but N-BEATS with one block is one."""

    def train(self, values: np.ndarray, steps: int, seed: int) -> Any:
        from darts import TimeSeries
        from darts.models import BlockRNNModel, NBEATSModel
        from darts.utils.likelihood_models.torch import QuantileRegression

        kind, shape = {
            "mlp": (
                NBEATSModel,
                {"num_stacks": 1, "num_blocks": 1, "num_layers": 2, "layer_widths": self.hidden},
            ),
            "lstm": (BlockRNNModel, {"model": "LSTM", "hidden_dim": self.hidden}),
        }[self.kind]
        model = kind(
            self.window,
            steps,
            likelihood=QuantileRegression(list(KNOTS)),
            batch_size=self.batch_size,
            optimizer_kwargs={"lr": self.lr},
            random_state=seed,
            pl_trainer_kwargs=_QUIET | {"max_steps": self.steps},
            **shape,
        )
        return model.fit([TimeSeries.from_values(row) for row in values])

    def infer(self, values: np.ndarray, steps: int) -> np.ndarray:
        from darts import TimeSeries

        series = [TimeSeries.from_values(row) for row in values]
        made = self._model.predict(steps, series, predict_likelihood_parameters=True)
        return np.stack([part.values() for part in made])
