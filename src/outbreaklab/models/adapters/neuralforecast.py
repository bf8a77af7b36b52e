"""A neuralforecast model as a forecaster."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.errors import UserError
from outbreaklab.models.adapters.adapter import QUIET_TRAINER, Adapter, History
from outbreaklab.options import options


@options
class NeuralForecast(Adapter):
    """Its `hist_exog_list` may name signals, and its `stat_exog_list` static covariates."""

    @property
    def is_probabilistic(self) -> bool:
        return len(self._levels) > 1

    @property
    def _levels(self) -> tuple[float, ...]:
        quantiles = getattr(self._untrained.loss, "quantiles", None)
        return (0.5,) if quantiles is None else tuple(round(own, 6) for own in quantiles.tolist())

    def history_needed(self, panel: Panel) -> int:
        return max(self._untrained.input_size, 1) + 1

    def _tables(self, histories: list[History]) -> dict[str, pd.DataFrame | None]:
        frames = pd.concat(
            dict(enumerate(own.frame for own in histories)), names=["unique_id", "ds"]
        )
        static = pd.DataFrame([own.static for own in histories]).rename_axis("unique_id")
        wanted = self._untrained.stat_exog_list
        return {"df": frames.reset_index(), "static_df": static.reset_index() if wanted else None}

    def train(self, histories: list[History], *, briefly: bool) -> Any:
        import neuralforecast

        given = self._untrained
        if given.h < self.steps_:
            raise UserError(
                f"{type(given).__name__} has h={given.h}. It needs {self.steps_} or more."
            )
        changes = {"random_seed": given.random_seed + self.seed_} | (
            {"max_steps": 1} if briefly else {}
        )
        model = type(given)(**QUIET_TRAINER | dict(given.hparams) | changes)
        # Without decays it is a float, which torch's scheduler refuses.
        model.lr_decay_steps = int(model.lr_decay_steps)
        fitted = neuralforecast.NeuralForecast([model], histories[0].frame.index.freqstr)
        # Early stopping needs a stretch to validate on.
        fitted.fit(
            **self._tables(histories), val_size=given.h * (given.early_stop_patience_steps > 0)
        )
        return fitted

    def network(self, fitted: Any) -> Any:
        return fitted.models[0]

    def infer(self, histories: list[History], steps: int) -> tuple[np.ndarray, Sequence[float]]:
        made = self._fitted.predict(**self._tables(histories)).drop(columns=["unique_id", "ds"])
        values = made.to_numpy().reshape(len(histories), self._untrained.h, -1)
        # A distribution's mean comes before its quantiles.
        first = int(self._untrained.loss.is_distribution_output)
        return values[:, :steps, first : first + len(self._levels)], sorted(self._levels)
