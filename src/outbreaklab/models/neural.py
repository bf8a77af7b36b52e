"""What turns any stacked network into a forecaster or a table model."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.evaluation import TableModel
from outbreaklab.models.networks.training import Committee, Shape, Training
from outbreaklab.models.pooled import KNOTS, PooledForecaster
from outbreaklab.models.transfer import Lesson
from outbreaklab.options import learned, options


@options
class NetworkForecaster(PooledForecaster, Training):
    """Subclasses give only `build`. The forecast is the mean of the members' quantiles."""

    committee_: Committee = learned()

    def learn(
        self, models: Sequence[Self], lessons: Sequence[Lesson], seeds: Sequence[int]
    ) -> None:
        shapes = [
            Shape(
                inputs=len(features.names()),
                window=features.window,
                channels=len(features.channels),
                steps=features.steps,
                per_step=len(KNOTS),
            )
            for features in (model.features_ for model in models)
        ]
        committees = self.train(lessons, shapes, seeds, "pinball", self.transfer)
        for model, committee in zip(models, committees, strict=True):
            model.committee_ = committee

    def infer(self, inputs: np.ndarray) -> np.ndarray:
        outputs = self.outputs(self.committee_, inputs).mean(axis=0)
        return outputs.reshape(len(inputs), len(KNOTS), -1).transpose(0, 2, 1)

    def for_table(self, classifies: bool) -> TableModel:
        from outbreaklab.models.tables import NetworkModel

        return NetworkModel(network=self)

    def losses(self) -> pd.DataFrame:
        return self.committee_.losses
