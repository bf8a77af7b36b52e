"""Table models: any scikit-learn estimator, or a stacked network, behind per-fold encoding."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.validation import has_fit_parameter

from outbreaklab.core import Table
from outbreaklab.errors import UserError
from outbreaklab.evaluation import TableModel, TableView, Tags
from outbreaklab.evaluation.contracts import FitsTogether
from outbreaklab.options import learned, options
from outbreaklab.training.architectures import Shape
from outbreaklab.training.fitting import FittedNetworks, Trainable, fit_networks
from outbreaklab.training.transfer import Rows, TrainingData

_MOST_CATEGORIES = 50
# Neighbours and support vectors are training rows, and the leaves of deep trees can be too.
_ONLY_COEFFICIENTS = ("sklearn.dummy", "sklearn.linear_model", "sklearn.naive_bayes", "xgboost")


def fit_encoder(inputs: pd.DataFrame, like: pd.DataFrame | None = None) -> ColumnTransformer:
    """Median imputation and standardisation for numbers, one column per category for text."""
    numeric = [name for name in inputs if inputs[name].dtype.kind == "f"]
    text = [name for name in inputs if name not in numeric]
    numbers = make_pipeline(
        SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler()
    )
    # A category that occurs once or twice would identify its rows.
    common = [_common_categories((inputs if like is None else like)[name]) for name in text]
    categories = OneHotEncoder(categories=common, handle_unknown="ignore", sparse_output=False)
    steps = [("numbers", numbers, numeric), ("categories", categories, text)]
    return ColumnTransformer(steps, verbose_feature_names_out=False).fit(inputs)


def _common_categories(column: pd.Series) -> list[str]:
    counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return sorted(counts[counts > 2].index[:_MOST_CATEGORIES]) or [""]


def _needs_records(model: str) -> UserError:
    return UserError(f"{model} cannot learn from counts. Set data.counted=false.")


def seeded(estimator: Any, seed: int) -> Any:
    """An unfitted copy, with `seed` wherever no random state was chosen."""
    unset = {
        k: seed
        for k, v in estimator.get_params().items()
        if k.endswith("random_state") and v is None
    }
    return clone(estimator).set_params(**unset)


class EncodedModel(TableModel):
    """A model of encoded features. `classes_` is empty for regression."""

    encoder_: ColumnTransformer = learned()
    classes_: list[str] = learned()

    def _prepare(self, table: Table) -> None:
        self.encoder_ = fit_encoder(table.inputs)
        self.classes_ = sorted(set(table.outcome)) if table.classifies else []

    def encode(self, inputs: pd.DataFrame) -> np.ndarray:
        return self.encoder_.transform(inputs)

    @abstractmethod
    def infer(self, encoded: np.ndarray) -> np.ndarray:
        """Shape (rows, classes), or (rows, 1) for regression."""

    def predict(self, inputs: pd.DataFrame) -> pd.DataFrame:
        outputs = self.infer(self.encode(inputs))
        return pd.DataFrame(outputs, columns=self.classes_ or ["predicted"], dtype=float)


@options
class EstimatorModel(EncodedModel):
    estimator: Any

    estimator_: Any = learned()

    def fit(self, view: TableView, seed: int = 0) -> Self:
        table = view.table
        if is_classifier(self.estimator) != table.classifies:
            holds = "classes" if table.classifies else "numbers"
            raise UserError(
                f"{type(self.estimator).__name__} does not suit column {table.target!r}, which "
                f"holds {holds}. Choose another model, or set data.task."
            )
        weighted = {} if table.counts is None else {"sample_weight": table.counts}
        if weighted and not has_fit_parameter(self.estimator, "sample_weight"):
            raise _needs_records(type(self.estimator).__name__)
        self._prepare(table)
        encoded = self.encode(table.inputs)
        outcome = np.searchsorted(self.classes_, table.outcome) if self.classes_ else table.outcome
        if len(self.classes_) != 1:
            self.estimator_ = seeded(self.estimator, seed).fit(encoded, outcome, **weighted)
        return self

    def holds_rows(self) -> bool:
        return not type(self.estimator).__module__.startswith(_ONLY_COEFFICIENTS)

    def infer(self, encoded: np.ndarray) -> np.ndarray:
        if not self.classes_:
            return self.estimator_.predict(encoded).reshape(-1, 1)
        if len(self.classes_) == 1:
            return np.ones((len(encoded), 1))
        if hasattr(self.estimator_, "predict_proba"):
            return self.estimator_.predict_proba(encoded)
        return np.eye(len(self.classes_))[self.estimator_.predict(encoded)]


@options
class NetworkModel(FitsTogether, EncodedModel):
    """A network on a table's encoded features.

    Args:
        loss: For regression. Classes always use cross-entropy.
        scale_target: Whether a numeric target is standardised for training.
    """

    tags = Tags(tables=True, transfer=True, layers=True, stacking=True)

    network: Trainable
    loss: Literal["mae", "mse", "huber"] = "huber"
    scale_target: bool = True

    networks_: FittedNetworks = learned()
    centre_: float = learned()
    spread_: float = learned()

    @property
    def trainable(self) -> Trainable:
        return self.network

    def fit_many(self, views: Sequence[TableView], seeds: Sequence[int]) -> list[Self]:
        models, datasets = self.prepare(views)
        self.learn(models, datasets, seeds)
        return models

    def prepare(self, views: Sequence[TableView]) -> tuple[list[Self], list[TrainingData]]:
        """For each view, a copy with its encoder fitted, and the rows that it learns from."""
        prepared: dict[int, tuple[Self, TrainingData]] = {}
        for view in views:
            if id(view) not in prepared:
                model = copy.copy(self)
                prepared[id(view)] = model, model._training_data(view)
        pairs = [prepared[id(view)] for view in views]
        return [copy.copy(model) for model, _ in pairs], [data for _, data in pairs]

    def learn(
        self, models: Sequence[Self], datasets: Sequence[TrainingData], seeds: Sequence[int]
    ) -> None:
        # A recurrent network reads the columns as one sequence, from left to right.
        sizes = [(data.own.inputs.shape[1], data.own.targets.shape[1]) for data in datasets]
        shapes = [Shape(inputs=n, window=n, channels=1, per_step=outputs) for n, outputs in sizes]
        loss = "cross_entropy" if models[0].classes_ else self.loss
        networks = [model.network for model in models]
        fits = fit_networks(networks, datasets, shapes, seeds, loss, self.transfer)
        for model, fitted in zip(models, fits, strict=True):
            model.networks_ = fitted

    def _training_data(self, view: TableView) -> TrainingData:
        table = view.table
        if table.counts is not None:
            raise _needs_records(type(self.network).__name__)
        self._prepare(table)
        self.centre_, self.spread_ = self._target_scale(table)
        donors = (self._donor_rows(donor, table) for donor in view.donors if len(donor))
        return TrainingData(self._rows(table, self.encoder_), tuple(donors)).under(self.transfer)

    def _target_scale(self, table: Table) -> tuple[float, float]:
        if table.classifies or not self.scale_target:
            return 0.0, 1.0
        return float(table.outcome.mean()), float(table.outcome.std()) or 1.0

    def _donor_rows(self, donor: Table, own: Table) -> Rows:
        """A donor is standardised by its own statistics, but shares the categories."""
        if donor.features != own.features or donor.target is None:
            raise UserError(f"Donor {donor.name} needs the features of {own.name}, and a target.")
        return self._rows(donor, fit_encoder(donor.inputs, like=own.inputs))

    def _rows(self, table: Table, encoder: ColumnTransformer) -> Rows:
        outcome, (centre, spread) = table.outcome[:, None], self._target_scale(table)
        classes = np.array(self.classes_, dtype=object)
        targets = outcome == classes if self.classes_ else (outcome - centre) / spread
        blocks = pd.factorize(table.frame[table.group])[0] if table.group else np.arange(len(table))
        inputs = encoder.transform(table.inputs)
        return Rows(inputs.astype(np.float32), targets.astype(np.float32), blocks)

    def infer(self, encoded: np.ndarray) -> np.ndarray:
        from scipy.special import softmax

        outputs = self.networks_.outputs(self.network, encoded)
        if self.classes_:
            return softmax(outputs, axis=2).mean(axis=0)
        return self.centre_ + self.spread_ * outputs.mean(axis=0)

    def holds_rows(self) -> bool:
        return False

    def losses(self) -> pd.DataFrame:
        return self.networks_.losses
