"""A Darts model as a forecaster."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.core.forecast import HUB_LEVELS
from outbreaklab.models.adapters.adapter import QUIET_TRAINER, TARGET, Adapter, History
from outbreaklab.options import options

_SAMPLES = 500


@options
class Darts(Adapter):
    """A global model learns from all series, and a local one is fitted to each for every forecast."""

    @property
    def is_probabilistic(self) -> bool:
        return bool(self._untrained.supports_probabilistic_prediction)

    @property
    def _is_global(self) -> bool:
        from darts.models.forecasting.forecasting_model import GlobalForecastingModel

        return isinstance(self._untrained, GlobalForecastingModel)

    def history_needed(self, panel: Panel) -> int:
        return max(self._untrained.min_train_series_length, 2)

    def _arguments(self, histories: list[History]) -> dict[str, Any]:
        from darts import TimeSeries

        model, series = self._untrained, []
        for own in histories:
            static = own.static if len(own.static) and model.supports_static_covariates else None
            series.append(TimeSeries.from_dataframe(own.frame[[TARGET]], static_covariates=static))
        if not self._takes_signals:
            return {"series": series}
        signals = [TimeSeries.from_dataframe(own.frame.drop(columns=TARGET)) for own in histories]
        return {"series": series, "past_covariates": signals}

    @property
    def _takes_signals(self) -> bool:
        """To forecast beyond one chunk, it would need the signals' future."""
        model = self._untrained
        usable = self.trained_on_.signals and model.supports_past_covariates
        return bool(usable and model.output_chunk_length >= self.steps_)

    def _new(self, trainer: dict[str, Any]) -> Any:
        given = self._untrained.model_params
        changes: dict[str, Any] = {}
        if hasattr(self._untrained, "trainer_params"):
            changes["pl_trainer_kwargs"] = (
                QUIET_TRAINER | (given.get("pl_trainer_kwargs") or {}) | trainer
            )
        if "random_state" in given or changes:
            changes["random_state"] = (given.get("random_state") or 0) + self.seed_
        return type(self._untrained)(**given | changes)

    def train(self, histories: list[History], *, briefly: bool) -> Any:
        if not (self._is_global and histories):
            return None
        return self._new({"max_steps": 1} if briefly else {}).fit(**self._arguments(histories))

    def network(self, fitted: Any) -> Any:
        return fitted.model if hasattr(fitted, "trainer_params") else None

    def infer(self, histories: list[History], steps: int) -> tuple[np.ndarray, Sequence[float]]:
        arguments = self._arguments(histories)
        draws = (
            {"num_samples": _SAMPLES, "random_state": self.seed_} if self.is_probabilistic else {}
        )
        if not self._is_global:
            made = [self._new({}).fit(own).predict(steps, **draws) for own in arguments["series"]]
        else:
            steps = min(steps, self._fitted.output_chunk_length) if self._takes_signals else steps
            made = self._fitted.predict(steps, **arguments, **draws)
        samples = np.stack([own.all_values()[:, 0] for own in made])
        levels = HUB_LEVELS if draws else (0.5,)
        return np.moveaxis(np.quantile(samples, levels, axis=2), 0, 2), levels
