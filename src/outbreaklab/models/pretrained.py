"""Chronos-2, a pretrained time-series model, used as it comes."""

import os
from functools import cache, lru_cache
from typing import Any

import numpy as np
from pydantic import PositiveInt

from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster, View
from outbreaklab.models.pooled import interpolation
from outbreaklab.models.roots import Roots
from outbreaklab.options import options

_SERIES_PER_GROUP = 64
# From less, its upper quantiles can be thousands of times too high.
_FEWEST_VALUES = 8


@options
class Chronos(Forecaster):
    """Forecasts fourth roots, with up to 64 series seen together.

    Attributes:
        weights: A model on the Hugging Face Hub, or a folder that holds one.
        context: How many recent steps it reads.
    """

    weights: str = "amazon/chronos-2"
    context: PositiveInt = 160

    def can_forecast(self, view: View) -> np.ndarray:
        return np.isfinite(view.panel.values[:, -self.context :]).sum(axis=1) >= _FEWEST_VALUES

    def predict(self, view: View, dates: np.ndarray) -> np.ndarray:
        pipeline, able = _pipeline(self.weights), self.can_forecast(view)
        roots = Roots.of(view.panel.values[able])
        recent = roots.of_values(view.panel.values[able, -self.context :]).astype(np.float32)
        groups = np.array_split(recent, -(-len(recent) // _SERIES_PER_GROUP))
        made = np.concatenate(
            [_predicted(self.weights, group.tobytes(), len(group), len(dates)) for group in groups]
        )
        ordered = np.sort(made.transpose(0, 2, 1), axis=2) @ interpolation(
            pipeline.quantiles, view.levels
        )
        quantiles = np.full((len(able), len(dates), len(view.levels)), np.nan)
        quantiles[able] = roots.to_values(ordered)
        return quantiles

    def remarks(self) -> list[str]:
        return [
            f"{self.weights} was trained in advance on data that may include these dates, "
            "so a replay with it is not free of hindsight."
        ]


@lru_cache(maxsize=64)
def _predicted(weights: str, values: bytes, series: int, steps: int) -> np.ndarray:
    """Cached, since an ensemble asks again for the forecasts of earlier origins."""
    group = np.frombuffer(values, np.float32).reshape(series, -1).copy()
    return _pipeline(weights).predict([group], steps)[0].numpy()


@cache
def _pipeline(weights: str) -> Any:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        from chronos import Chronos2Pipeline
        from transformers.utils.logging import disable_progress_bar
    except ImportError as error:
        raise UserError(
            "model=chronos is an extra. In the project's folder, run: pip install '.[pretrained]'"
        ) from error
    disable_progress_bar()
    try:
        return Chronos2Pipeline.from_pretrained(weights)
    except (OSError, ValueError) as error:
        raise UserError(
            f"Could not load {weights}. If you are offline, name a folder with model.weights=DIR."
        ) from error
