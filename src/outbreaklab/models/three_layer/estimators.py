"""The three layers as a scikit-learn regressor and classifier. See docs/three-layer.md."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from optuna.distributions import BaseDistribution, FloatDistribution
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVC, SVR
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from xgboost import XGBClassifier, XGBRegressor

from outbreaklab.models.three_layer.cleaning import Cleaner, distinct_rows
from outbreaklab.models.three_layer.selection import Selection, forward_folds, minimise
from outbreaklab.options import options
from outbreaklab.samplers import Method

LAYERS = ("svm", "knn", "xgboost")
_SEARCH_FOLDS, _STACK_FOLDS, _FEWEST_ROWS = 3, 5, 4
# With a large C, libsvm can take minutes over settings that lose anyway.
_ITERATIONS_PER_ROW = 30
_ROWS_IN_CACHE = 64
_SVM_SPACE: dict[str, BaseDistribution] = {
    "C": FloatDistribution(1e-2, 1e3, log=True),
    "gamma": FloatDistribution(1e-4, 1e1, log=True),
}


@options
class _Allowed:
    """The values that the estimators' arguments may take."""

    layers: Annotated[Sequence[Literal["svm", "knn", "xgboost"]], Field(min_length=1)]
    sampler: Method
    selection_trials: NonNegativeInt
    n_features: PositiveInt | None
    tuning_trials: NonNegativeInt
    search_rows: Annotated[int, Field(ge=_FEWEST_ROWS)]
    neighbours: PositiveInt
    metric: Literal["euclidean", "manhattan"]
    trees: PositiveInt
    depth: PositiveInt
    lr: PositiveFloat
    ordered: bool
    random_state: Any


class _ThreeLayers(BaseEstimator, ABC):
    """Targets are a matrix throughout: one standardised column, or one column for each class."""

    _svm_space: ClassVar[dict[str, BaseDistribution]] = _SVM_SPACE
    features_: np.ndarray
    svm_params_: dict[str, float]

    def __init__(
        self,
        *,
        layers: tuple[str, ...] = LAYERS,
        sampler: str = "shsoa",
        selection_trials: int = 60,
        n_features: int | None = None,
        tuning_trials: int = 25,
        search_rows: int = 400,
        neighbours: int = 5,
        metric: str = "euclidean",
        trees: int = 200,
        depth: int = 3,
        lr: float = 0.05,
        ordered: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.layers = layers
        self.sampler = sampler
        self.selection_trials = selection_trials
        self.n_features = n_features
        self.tuning_trials = tuning_trials
        self.search_rows = search_rows
        self.neighbours = neighbours
        self.metric = metric
        self.trees = trees
        self.depth = depth
        self.lr = lr
        self.ordered = ordered
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @abstractmethod
    def _fit_layer(self, name: str, inputs: np.ndarray, targets: np.ndarray) -> Any: ...

    @abstractmethod
    def _outputs(self, layer: Any, inputs: np.ndarray) -> np.ndarray: ...

    def _checked(self, X: Any, y: Any, **rules: bool) -> tuple[np.ndarray, np.ndarray]:
        _Allowed(**self.get_params(deep=False))
        return validate_data(
            self,
            X,
            y,
            dtype=np.float64,
            ensure_all_finite="allow-nan",
            ensure_min_samples=_FEWEST_ROWS,
            **rules,
        )

    def _learn(
        self, X: np.ndarray, targets: np.ndarray, naive: np.ndarray, gap: int, like: Self | None
    ) -> Self:
        rng = check_random_state(self.random_state)
        self.seed_ = int(rng.randint(2**31 - 1))
        self.cleaner_ = Cleaner().fit(X)
        inputs = self.cleaner_.transform(X)
        rows = distinct_rows(inputs, targets)
        rows = rows if len(rows) >= _FEWEST_ROWS else np.arange(len(inputs))
        rows = rows if self.ordered else rng.permutation(rows)
        inputs, targets = inputs[rows], targets[rows]
        # The arguments and the inputs are checked already, and thousands of small fits follow.
        with (
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
            config_context(assume_finite=True, skip_parameter_validation=True),
        ):
            if like is None:
                self._search(inputs, targets, naive, gap)
            else:
                self.features_, self.svm_params_ = like.features_, like.svm_params_
            self._stack(inputs[:, self.features_], targets, gap)
        return self

    def _search(self, inputs: np.ndarray, targets: np.ndarray, naive: np.ndarray, gap: int) -> None:
        count = min(self.search_rows, len(inputs))
        rows = np.linspace(0, len(inputs) - 1, count).astype(int)
        folds = forward_folds(count, _SEARCH_FOLDS, math.ceil(gap * count / len(inputs)))
        inputs, targets = inputs[rows], targets[rows]
        self.features_, self.svm_params_ = np.arange(inputs.shape[1]), {}
        if self.selection_trials:
            selection = Selection(inputs, targets, naive, folds, self.n_features)
            best = minimise(
                selection.fitness,
                selection.space(),
                self.sampler,
                self.selection_trials,
                self.seed_,
            )
            # With few features or trials, the search may never have tried keeping them all.
            everything = dict.fromkeys(best, 1.0)
            if self.n_features or selection.fitness(best) <= selection.fitness(everything):
                self.features_ = selection.features(best)
        inputs = inputs[:, self.features_]

        def error(params: dict[str, float]) -> float:
            self.svm_params_ = params
            predicted = self._out_of_fold("svm", inputs, targets, folds)
            return float(np.abs(predicted - targets[-len(predicted) :]).mean())

        if self.tuning_trials and "svm" in self.layers:
            self.svm_params_ = minimise(
                error, self._svm_space, self.sampler, self.tuning_trials, self.seed_
            )

    def _out_of_fold(
        self, name: str, inputs: np.ndarray, targets: np.ndarray, folds: list[tuple[slice, slice]]
    ) -> np.ndarray:
        """A layer's outputs for all rows after the first block, each from earlier rows only."""
        fitted = (
            (self._fit_layer(name, inputs[train], targets[train]), test) for train, test in folds
        )
        return np.vstack([self._outputs(layer, inputs[test]) for layer, test in fitted])

    def _stack(self, inputs: np.ndarray, targets: np.ndarray, gap: int) -> None:
        names = [name for name in LAYERS if name in self.layers]
        self.layers_ = []
        for name in names:
            self.layers_.append(self._fit_layer(name, inputs, targets))
            if name != names[-1]:
                folds = forward_folds(len(inputs), _STACK_FOLDS, gap)
                outputs = self._out_of_fold(name, inputs, targets, folds)
                inputs = np.hstack([inputs[-len(outputs) :], outputs])
                targets = targets[-len(outputs) :]

    def _through_layers(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "layers_")
        X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        inputs = self.cleaner_.transform(X)[:, self.features_]
        for layer in self.layers_:
            outputs = self._outputs(layer, inputs)
            inputs = np.hstack([inputs, outputs])
        return outputs

    def _svm(self, rows: int) -> dict[str, Any]:
        return self.svm_params_ | {"max_iter": _ITERATIONS_PER_ROW * max(rows, 100)}

    def _knn(self, rows: int) -> KNeighborsRegressor:
        return KNeighborsRegressor(
            min(self.neighbours, rows), metric=self.metric, algorithm="brute"
        )

    def _boosting(self) -> dict[str, Any]:
        return {
            "n_estimators": self.trees,
            "max_depth": self.depth,
            "learning_rate": self.lr,
            "max_bin": 64,
            "n_jobs": 1,
            "random_state": self.seed_,
        }


class ThreeLayerRegressor(RegressorMixin, _ThreeLayers):
    """Cleans and selects features, then stacks a tuned SVR, nearest neighbours and XGBoost.

    Each layer sees the features and the out-of-fold predictions of the layers before it.

    Args:
        layers: Which of `svm`, `knn` and `xgboost` to stack.
        sampler: The search method for the features and the SVM, such as `shsoa` or `tpe`.
        selection_trials: Feature sets to try; 0 keeps all features.
        n_features: How many features to keep; by default the search decides.
        tuning_trials: SVM settings to try; 0 keeps scikit-learn's.
        search_rows: Both searches use at most this many rows.
        ordered: Whether rows run from old to new. Otherwise they are shuffled before folding.

    Attributes:
        features_: The indices of the kept features.
        svm_params_: The tuned settings of the first layer.
    """

    _svm_space: ClassVar = _SVM_SPACE | {"epsilon": FloatDistribution(1e-3, 1, log=True)}

    def fit(
        self, X: Any, y: Any, *, naive: float | None = None, gap: int = 0, like: Self | None = None
    ) -> Self:
        """Fit all layers.

        Args:
            naive: The prediction that feature sets are measured against; by default the median.
            gap: Rows left out between each fold's training and validation rows.
            like: A fitted estimator whose features and SVM settings are taken, with no search.
        """
        X, y = self._checked(X, y, y_numeric=True)
        y = y.astype(np.float64)
        self.centre_, self.spread_ = float(y.mean()), float(y.std()) or 1.0
        standard = (
            np.append(y, np.median(y) if naive is None else naive) - self.centre_
        ) / self.spread_
        return self._learn(X, standard[:-1, None], standard[-1:], gap, like)

    def predict(self, X: Any) -> np.ndarray:
        return self._through_layers(X)[:, 0] * self.spread_ + self.centre_

    def _fit_layer(self, name: str, inputs: np.ndarray, targets: np.ndarray) -> Any:
        if name == "knn":
            return self._knn(len(inputs)).fit(inputs, targets)
        layer = SVR(**self._svm(len(inputs))) if name == "svm" else XGBRegressor(**self._boosting())
        return layer.fit(inputs, targets[:, 0])

    def _outputs(self, layer: Any, inputs: np.ndarray) -> np.ndarray:
        tuned = isinstance(layer, SVR) and isinstance(layer.gamma, float)
        predicted = _kernel_sums(layer, inputs) if tuned else layer.predict(inputs)
        return predicted.reshape(-1, 1).astype(np.float64)


def _kernel_sums(svm: SVR, inputs: np.ndarray) -> np.ndarray:
    """What `svm.predict` gives, by matrix products, where libsvm takes one pair of rows at a time."""

    def squares(rows: np.ndarray) -> np.ndarray:
        return (rows**2).sum(axis=1)

    # -gamma * |x - v|^2 is the product of (x, |x|^2, 1) and gamma * (2v, -1, -|v|^2).
    vectors, sums = svm.support_vectors_, np.full(len(inputs), svm.intercept_[0])
    left = np.column_stack([inputs, squares(inputs), np.ones(len(inputs))])
    right = svm.gamma * np.vstack([2 * vectors.T, -np.ones(len(vectors)), -squares(vectors)])
    for first in range(0, len(inputs), _ROWS_IN_CACHE):
        exponents = left[first : first + _ROWS_IN_CACHE] @ right
        sums[first : first + _ROWS_IN_CACHE] += np.exp(exponents, out=exponents) @ svm.dual_coef_[0]
    return sums


class ThreeLayerClassifier(ClassifierMixin, _ThreeLayers):
    """`ThreeLayerRegressor` for classes, with the same arguments. Layers pass on class scores."""

    def fit(self, X: Any, y: Any, *, gap: int = 0) -> Self:
        X, y = self._checked(X, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        targets = np.eye(len(self.classes_))[codes]
        return self._learn(X, targets, targets.mean(axis=0), gap, None)

    def predict_proba(self, X: Any) -> np.ndarray:
        scores = self._through_layers(X)
        return scores / scores.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _fit_layer(self, name: str, inputs: np.ndarray, targets: np.ndarray) -> Any:
        """The layer, and the classes that its rows held: an early fold may lack some."""
        if name == "knn":
            return self._knn(len(inputs)).fit(inputs, targets), np.arange(targets.shape[1])
        present, codes = np.unique(targets.argmax(axis=1), return_inverse=True)
        if len(present) == 1:
            return DummyClassifier().fit(inputs, codes), present
        layer = (
            SVC(**self._svm(len(inputs))) if name == "svm" else XGBClassifier(**self._boosting())
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            return layer.fit(inputs, codes), present

    def _outputs(self, layer: Any, inputs: np.ndarray) -> np.ndarray:
        model, present = layer
        outputs = np.zeros((len(inputs), len(self.classes_)))
        if isinstance(model, SVC):
            margins = model.decision_function(inputs)
            margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else 2 * margins
            outputs[:, present] = softmax(margins, axis=1)
        else:
            outputs[:, present] = getattr(model, "predict_proba", model.predict)(inputs)
        return outputs
