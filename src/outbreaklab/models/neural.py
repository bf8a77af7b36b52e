"""What turns any network into a forecaster or a table model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from outbreaklab.evaluation import TableModel
from outbreaklab.models.pooled import PooledForecaster
from outbreaklab.options import inline, learned, options
from outbreaklab.training.architectures import Architecture, Shape
from outbreaklab.training.fitting import FittedNetworks, fit_networks
from outbreaklab.training.settings import Training
from outbreaklab.training.transfer import TrainingData
from outbreaklab.transforms.quantiles import KNOTS

if TYPE_CHECKING:
    from outbreaklab.training.layers import StackedNetwork


@options
class NetworkForecaster(PooledForecaster):
    """A pooled forecaster with a network and its `training`, whose options it takes as its own.

    Subclasses give an inline `architecture`, or `build`. The forecast is the mean of the members'
    quantiles.
    """

    tags = replace(PooledForecaster.tags, tables=True, layers=True)

    training: Training = inline(Training)

    networks_: FittedNetworks = learned()

    @property
    def trainable(self) -> Self:
        return self

    def build(self, shape: Shape, members: int) -> StackedNetwork:
        """The network, with room for `members`."""
        architecture: Architecture = vars(self)["architecture"]
        return architecture.build(shape, members)

    @property
    def shape(self) -> Shape:
        features = self.features_
        return Shape(
            inputs=len(features.names()),
            window=features.window,
            channels=len(features.channels),
            prediction_length=features.prediction_length,
            per_step=len(KNOTS),
        )

    def learn(
        self, models: Sequence[Self], datasets: Sequence[TrainingData], seeds: Sequence[int]
    ) -> None:
        shapes = [model.shape for model in models]
        fits = fit_networks(models, datasets, shapes, seeds, "pinball", self.transfer)
        for model, networks in zip(models, fits, strict=True):
            model.networks_ = networks

    def infer(self, inputs: np.ndarray) -> np.ndarray:
        outputs = self.networks_.outputs(self, inputs).mean(axis=0)
        return outputs.reshape(len(inputs), len(KNOTS), -1).transpose(0, 2, 1)

    def for_table(self, classifies: bool) -> TableModel:
        from outbreaklab.tables.models import NetworkModel

        return NetworkModel(network=self)

    def losses(self) -> pd.DataFrame:
        return self.networks_.losses
