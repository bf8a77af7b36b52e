"""Any PyTorch network as a forecaster."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.errors import UserError
from outbreaklab.evaluation import TableModel, View
from outbreaklab.models.neural import NetworkForecaster
from outbreaklab.models.pooled import rows_at, training_cells
from outbreaklab.options import inline, learned, options
from outbreaklab.training.architectures import Shape, TorchModule
from outbreaklab.training.transfer import Rows, TrainingData
from outbreaklab.transforms.features import Features
from outbreaklab.transforms.quantiles import KNOTS

_FEWEST_DATES_IN_A_BATCH = 8


@options
class TorchForecaster(NetworkForecaster):
    """A plain `nn.Module`, pooled over locations. A guide is in docs/your-network.md.

    It takes the options of `TorchModule`, `Training` and `PooledForecaster`.

    Example:
        >>> model = TorchForecaster(network={"_target_": "custom.tcn.TCN", "width": 32}, lr=0.001)
        >>> model.architecture.network.config["width"]
        32
    """

    architecture: TorchModule = inline(TorchModule)

    labels_: list[str] = learned()

    def prepare(self, views: Sequence[View]) -> tuple[list[Self], list[TrainingData]]:
        models, datasets = super().prepare(views)
        if not self.architecture.across_locations:
            return models, datasets
        for number, (model, view) in enumerate(zip(models, views, strict=True)):
            panels = [view.panel, *self._donors(view)]
            width = max(map(len, panels))
            own, *donors = (
                _by_date(panel, model.features_, width, self.max_rows, donor=n > 0)
                for n, panel in enumerate(panels)
            )
            datasets[number] = TrainingData(own, tuple(donors)).under(self.transfer)
            model.labels_ = [*view.panel.labels, *[""] * (width - len(view.panel))]
            dates = max(math.ceil(self.training.batch_size / width), _FEWEST_DATES_IN_A_BATCH)
            model.training = copy.copy(self.training)
            model.training.batch_size = dates
        return models, datasets

    @property
    def shape(self) -> Shape:
        return replace(super().shape, locations=len(vars(self).get("labels_", ())))

    def can_forecast(self, view: View) -> np.ndarray:
        able = super().can_forecast(view)
        if "labels_" in vars(self) and "locations" in self.architecture.keywords:
            return able & np.isin(view.panel.labels, self.labels_)
        return able

    def changes_after(self, view: View, inputs: np.ndarray) -> np.ndarray:
        if not self.architecture.across_locations:
            return super().changes_after(view, inputs)
        able = self.can_forecast(view)
        # Each series keeps the place that it had in training, and new ones follow.
        places = pd.Series(view.panel.labels)[able].map(
            {own: n for n, own in enumerate(self.labels_)}
        )
        new = places.isna()
        places = places.mask(new, len(self.labels_) + new.cumsum() - 1).to_numpy(int)
        together = np.zeros((len(self.labels_) + new.sum(), inputs.shape[1] + 1), np.float32)
        together[places] = np.column_stack([inputs[able], np.ones(len(places))])
        outputs = self.networks_.outputs(self, together.reshape(1, -1)).mean(axis=0)
        outputs = outputs.reshape(len(KNOTS), len(together), -1).transpose(1, 2, 0)
        changes = np.full((len(able), *outputs.shape[1:]), np.nan)
        changes[able] = outputs[places]
        return changes

    def infer(self, inputs: np.ndarray) -> np.ndarray:
        self._require_single_rows("be explained row by row")
        return super().infer(inputs)

    def for_table(self, classifies: bool) -> TableModel:
        self._require_single_rows("fit a table")
        return super().for_table(classifies)

    def _require_single_rows(self, task: str) -> None:
        if self.architecture.across_locations:
            raise UserError(f"A network with across_locations = True cannot {task}.")


def _by_date(panel: Panel, features: Features, width: int, most: int, *, donor: bool) -> Rows:
    """A row for each of the newest dates: every series' inputs and a 1, or zeros if it is absent."""
    series, times = training_cells(panel, features)
    dates = np.unique(times)[-max(most // width, _FEWEST_DATES_IN_A_BATCH) :]
    series, times = (own[np.isin(times, dates)] for own in (series, times))
    single, date = rows_at(panel, features, series, times, donor=donor), dates.searchsorted(times)
    inputs = np.zeros((len(dates), width, single.inputs.shape[1] + 1), np.float32)
    targets = np.full((len(dates), width, single.targets.shape[1]), np.nan, np.float32)
    blocks = np.zeros(len(dates), int)
    inputs[date, series] = np.column_stack([single.inputs, np.ones(len(single))])
    targets[date, series], blocks[date] = single.targets, single.blocks
    flat = [own.reshape(len(dates), math.prod(own.shape[1:])) for own in (inputs, targets)]
    return Rows(flat[0], flat[1], blocks)
