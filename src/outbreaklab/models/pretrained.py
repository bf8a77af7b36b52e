"""Chronos-2, a pretrained time-series model, used as it comes."""

import math
import os
from functools import cache, lru_cache
from typing import Any

import numpy as np
from pydantic import PositiveInt

from outbreaklab.errors import UserError, missing_extra
from outbreaklab.evaluation import Forecaster, View
from outbreaklab.models.roots import values_at
from outbreaklab.options import options
from outbreaklab.transforms.scaling import Roots

_SERIES_PER_GROUP = 64
# From less, its upper quantiles can be thousands of times too high.
_FEWEST_VALUES = 8


@options
class Chronos(Forecaster):
    """Forecasts fourth roots, with up to 64 series seen together.

    Args:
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
        groups = np.array_split(recent, math.ceil(len(recent) / _SERIES_PER_GROUP))
        made = np.concatenate(
            [_predicted(self.weights, group.tobytes(), len(group), len(dates)) for group in groups]
        )
        quantiles = np.full((len(able), len(dates), len(view.levels)), np.nan)
        quantiles[able] = values_at(roots, made.transpose(0, 2, 1), pipeline.quantiles, view.levels)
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
        raise missing_extra("model=chronos", "pretrained") from error
    disable_progress_bar()
    try:
        return Chronos2Pipeline.from_pretrained(weights)
    except (OSError, ValueError) as error:
        raise UserError(
            f"Could not load {weights}. If you are offline, name a folder with model.weights=DIR."
        ) from error
