"""What a model must offer, and all that it is shown. A guide is in docs/adding-a-model.md."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from outbreaklab.core import Panel, Table
from outbreaklab.core.storage import Storable
from outbreaklab.errors import UserError
from outbreaklab.nowcast.corrections import Corrections
from outbreaklab.transforms.changes import Changes


@dataclass(frozen=True, kw_only=True)
class View:
    """Everything known on the day of a forecast.

    Args:
        prediction_length: How many steps beyond the panel's last date forecasts will be asked for.
        levels: The quantile levels to forecast, ascending.
        donors: Other datasets to learn from, cut at the same day.
        provisional: Whether the newest values may still be revised, though `panel` no longer
            holds the history of its revisions.
        corrections: Those that were made to `panel`.
        reconciles: Whether the parts of each total will be fitted to its forecast.
    """

    panel: Panel
    cutoff: np.datetime64
    prediction_length: int
    levels: tuple[float, ...]
    donors: tuple[Panel, ...] = ()
    provisional: bool = False
    corrections: Corrections = Corrections.NONE
    reconciles: bool = False


@dataclass(frozen=True, kw_only=True)
class TableView:
    """A fold's training rows, and the rows of any donors that it may learn from."""

    table: Table
    donors: tuple[Table, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Tags:
    """What a kind of model can do. Callers read these, and never test its class.

    Args:
        series: It forecasts panels.
        tables: It predicts a table's target, itself or through `for_table`.
        covariates: It uses a panel's signals.
        transfer: It learns from donors when `transfer` is set.
        layers: A transfer can copy or freeze its layers by name.
        pretrained: It comes with weights, and needs no fit.
        stacking: Configs that differ only in their rates can be trained in one stack.
        local: Each series' forecast depends on no other series in the view.
        naive: It is the yardstick, so it gets values as reported: no nowcast, no covariates.
        joint: One fit predicts any column of a table from the others.
        graph: It learns a Bayesian network.

    Example:
        >>> from outbreaklab.models.mlp import MLP
        >>> MLP.tags.transfer, MLP.tags.joint
        (True, False)
    """

    series: bool = False
    tables: bool = False
    covariates: bool = False
    transfer: bool = False
    layers: bool = False
    pretrained: bool = False
    stacking: bool = False
    local: bool = False
    naive: bool = False
    joint: bool = False
    graph: bool = False


class Model(Storable, ABC):
    """A constructor only stores options. What `fit` learns ends in an underscore."""

    tags: ClassVar[Tags] = Tags()
    transfer: Any = None
    """The `Transfer` under which it learns from its view's donors, if any."""

    @property
    def corrections(self) -> Corrections:
        """Those that it asks for in its view of a panel."""
        return Corrections.NONE if self.tags.naive else ~Corrections.REPAIRS

    @abstractmethod
    def fit(self, view: Any, seed: int = 0) -> Self: ...

    def fit_many(self, views: Sequence[Any], seeds: Sequence[int]) -> list[Self]:
        """A fitted copy for each pair of view and seed. Networks train these together."""
        pairs = tqdm(
            list(zip(views, seeds, strict=True)), "fitting", disable=None, leave=False, delay=1
        )
        return [copy.deepcopy(self).fit(view, seed) for view, seed in pairs]

    def remarks(self) -> list[str]:
        """What a reader of this fitted model's results should know."""
        return []

    def losses(self) -> pd.DataFrame | None:
        """The `step`, `train` and `validation` losses, if training has any."""
        return None


class FitsTogether(Model):
    """A model that implements `fit_many`, for which a single fit is the case of one."""

    def fit(self, view: Any, seed: int = 0) -> Self:
        vars(self).update(vars(self.fit_many([view], [seed])[0]))
        return self


class SharesFits(FitsTogether):
    """A model with options that only say how a fit is used, so that a search over them fits once."""

    @abstractmethod
    def fit_key(self) -> str:
        """Equal for the configs that have the same fit."""

    @abstractmethod
    def with_fit_of(self, fitted: Self, view: Any) -> Self:
        """A copy with the fit that another config made on `view`."""


class Forecaster(Model):
    """Forecasts every series of a panel, as quantiles.

    Example:
        >>> class Flat(Forecaster):
        ...     def predict(self, view, dates):
        ...         spread = np.tile(0.5 + np.array(view.levels), (len(dates), 1))
        ...         return view.panel.last_value()[:, None, None] * spread
    """

    tags: ClassVar[Tags] = Tags(series=True)

    def fit(self, view: View, seed: int = 0) -> Self:
        return self

    @abstractmethod
    def predict(self, view: View, dates: np.ndarray) -> np.ndarray:
        """Quantiles of shape (series, dates, levels), for dates after the panel's last.

        `view` may be newer than the one that was fitted, and may hold other series.
        """

    def predict_many(self, views: Sequence[View], dates: np.ndarray) -> list[np.ndarray]:
        """`predict` for several readings of one day's data, of which the first is the likeliest."""
        return [self.predict(view, dates) for view in views]

    def can_forecast(self, view: View) -> np.ndarray:
        """A mask of the series with enough data. The others get the baseline's forecast."""
        return np.ones(len(view.panel), bool)

    def changes(self, view: View) -> list[Changes]:
        """The values of its view that it does not take as they are."""
        return []

    def for_table(self, classifies: bool) -> TableModel:
        """The same kind of model for a table."""
        raise UserError(
            f"{type(self).__name__} forecasts series and cannot fit a table. "
            "Choose model=mlp, model=xgboost or a scikit-learn estimator."
        )


class TableModel(Model):
    """Predicts a table's target from its features."""

    tags: ClassVar[Tags] = Tags(tables=True)

    @abstractmethod
    def predict(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """A column `predicted`, or for classes one column of probabilities for each class."""

    def holds_rows(self) -> bool:
        """Whether training rows could be read from the saved model. Unknown models might."""
        return True
