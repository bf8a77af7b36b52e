"""SHAP values of a fitted model, by the fastest explainer that is valid for it."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from outbreaklab.core import Table
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster, TableModel, View
from outbreaklab.evaluation.snapshot import Snapshot
from outbreaklab.explain.groups import RECENT, covariate_parts, in_groups
from outbreaklab.explain.pretrained import shapley_values
from outbreaklab.models.ensemble.pool import Ensemble
from outbreaklab.models.foundation.forecaster import Foundation
from outbreaklab.models.pooled import PooledForecaster, training_rows
from outbreaklab.models.regression import StepRegression
from outbreaklab.models.trees import XGBoost, step_spread
from outbreaklab.transforms.features import Features, Windows
from outbreaklab.transforms.inputs import GAIN
from outbreaklab.transforms.quantiles import KNOTS

BY_GROUPS = "grouped"
_BACKGROUND_ROWS = 24
_PERMUTATIONS = 2
_MEDIAN = KNOTS.index(0.5)


@dataclass(frozen=True)
class Attributions:
    """For each row, `base` plus the row of `values` is the model's raw `output`."""

    inputs: pd.DataFrame
    values: pd.DataFrame
    base: np.ndarray
    output: np.ndarray
    explainer: str

    @classmethod
    def weighted_sum(cls, parts: Sequence[Self], weights: Sequence[float]) -> Self:
        """SHAP values are linear in the model, so those of a weighted sum are the weighted sum."""

        def total(name: str) -> Any:
            return sum(
                weight * getattr(part, name) for part, weight in zip(parts, weights, strict=True)
            )

        inputs = pd.concat([part.inputs for part in parts], axis=1)
        inputs = inputs.loc[:, ~inputs.columns.duplicated()]
        values = sum(
            weight * part.values.reindex(columns=inputs.columns, fill_value=0.0)
            for part, weight in zip(parts, weights, strict=True)
        )
        names = " and ".join(sorted({part.explainer for part in parts}))
        return cls(inputs, pd.DataFrame(values), total("base"), total("output"), names)


def explain_forecasts(
    model: Forecaster, snapshots: Sequence[Snapshot], keep: np.ndarray, step: int
) -> Attributions:
    """Attributions of the raw median change `step` steps ahead (from 0).

    The rows are every series in each of `snapshots`, of which `keep` are kept. The first is the fit's.
    """
    models, weights = zip(*_members(model), strict=True)
    views = [snapshot.seen_by(model).view for snapshot in snapshots]
    if not any(isinstance(own, Foundation) for own in models):
        parts = [_of_inputs(own, views, keep, step) for own in models]
        return Attributions.weighted_sum(parts, weights)
    groups = [_of_groups(own, views, keep, step) for own in models]
    shares = np.array([own[RECENT].notna() for own in groups]) * np.array(weights)[:, None]
    weighted = (
        own.mul(share, axis=0) for own, share in zip(groups, shares / shares.sum(0), strict=True)
    )
    values = pd.concat(weighted).groupby(level=0).sum()
    covariates = pd.concat(covariate_parts(own.seen_by(model), step) for own in snapshots)[keep]
    values = values.join(covariates.reset_index(drop=True).fillna(0))
    output = values.sum(axis=1).to_numpy()
    return Attributions(values * np.nan, values, 0 * output, output, BY_GROUPS)


def _members(model: Forecaster) -> list[tuple[Forecaster, float]]:
    """The single models within it, at any depth, with their shares."""
    if not isinstance(model, Ensemble):
        return [(model, 1.0)]
    return [
        (own, weight * share)
        for member, weight in model.weighted_members().values()
        for own, share in _members(member)
    ]


def _of_groups(
    model: Forecaster, views: Sequence[View], keep: np.ndarray, step: int
) -> pd.DataFrame:
    """Parts of the change in log value; NaN for a series that `model` cannot forecast."""
    if isinstance(model, Foundation):
        values = pd.concat([shapley_values(model, view, step) for view in views])
        return values[keep].reset_index(drop=True)
    found, features = _of_inputs(model, views, keep, step), cast(Any, model).features_
    windows = list(_newest_windows(features, views))
    anchor, scale = (
        np.concatenate(own)[keep]
        for own in ([own.anchor[:, step] for own in windows], [own.scale for own in windows])
    )
    # Its changes are in fourth roots. Scaled alike, its parts add up to the change in the log.
    relative = np.maximum(found.output * scale / GAIN / anchor, -0.9)
    factor = 4 * np.log1p(relative) / np.where(found.output == 0, np.inf, found.output)
    able = np.concatenate([model.can_forecast(view) for view in views])[keep]
    return in_groups(found.values, found.base, features).mul(np.where(able, factor, np.nan), axis=0)


def _newest_windows(features: Features, views: Sequence[View]) -> Iterator[Windows]:
    panels = (view.panel for view in views)
    return (features.windows(own, np.arange(len(own)), own.last_time()) for own in panels)


def _of_inputs(
    model: Forecaster, views: Sequence[View], keep: np.ndarray, step: int
) -> Attributions:
    if not isinstance(model, PooledForecaster | StepRegression):
        raise UserError(
            f"{type(model).__name__} is not fitted to inputs from your data, so it has none to explain. "
            "Explain a network, trees, a scikit-learn estimator or the ensemble."
        )
    features = model.features_
    newest = _newest_windows(features, views)
    inputs = pd.DataFrame(
        np.vstack([windows.inputs for windows in newest])[keep], columns=features.names()
    )
    background = training_rows(views[0].panel, features, _BACKGROUND_ROWS).inputs
    if isinstance(model, StepRegression):
        estimator = model.estimators_[min(step, len(model.estimators_) - 1)]
        return _of_estimator(estimator, estimator.predict, inputs, background)
    if isinstance(model, XGBoost):
        return _of_booster(model, inputs, step)
    return _by_permutation(lambda rows: model.infer(rows)[:, step, _MEDIAN], inputs, background)


def explain_rows(model: TableModel, fitted_on: Table, held_out: Table) -> Attributions:
    """Attributions of the prediction, or of the probability of the rarest class."""
    from outbreaklab.tables.models import EncodedModel, EstimatorModel

    count = min(_BACKGROUND_ROWS, len(fitted_on))
    background = fitted_on.inputs.sample(
        count, random_state=0, weights=fitted_on.counts, replace=fitted_on.counts is not None
    )
    column = explained_class(fitted_on) or "predicted"
    if not isinstance(model, EncodedModel):
        return _of_raw_columns(model, held_out.inputs, background, column)
    inputs = pd.DataFrame(
        model.encode(held_out.inputs), columns=model.encoder_.get_feature_names_out()
    )
    position = model.classes_.index(column) if model.classes_ else 0

    def predict(rows: np.ndarray) -> np.ndarray:
        return model.infer(rows)[:, position]

    if isinstance(model, EstimatorModel) and not model.classes_:
        return _of_estimator(model.estimator_, predict, inputs, model.encode(background))
    return _by_permutation(predict, inputs, model.encode(background))


def explained_class(table: Table) -> str | None:
    if not table.classifies:
        return None
    return str(pd.Series(table.weights).groupby(table.outcome).sum().idxmin())


def _of_raw_columns(
    model: TableModel, rows: pd.DataFrame, background: pd.DataFrame, column: str
) -> Attributions:
    """The explainer shuffles numbers, so each cell travels as its code among its column's values."""
    both = pd.concat([rows, background])
    factors = {name: pd.factorize(both[name], sort=True, use_na_sentinel=False) for name in both}
    codes = pd.DataFrame({name: own for name, (own, _) in factors.items()}, dtype=float)

    def predict(coded: np.ndarray) -> np.ndarray:
        cells = {
            name: values[coded[:, n].astype(int)]
            for n, (name, (_, values)) in enumerate(factors.items())
        }
        return model.predict(pd.DataFrame(cells))[column].to_numpy()

    return _by_permutation(predict, codes[: len(rows)], codes[len(rows) :].to_numpy())


def _of_booster(model: XGBoost, inputs: pd.DataFrame, step: int) -> Attributions:
    import xgboost

    output = model.infer(inputs.to_numpy())[:, step, _MEDIAN]
    inputs = inputs.assign(**{"steps ahead": float(step)})
    matrix = xgboost.DMatrix(inputs.to_numpy())
    shares = model.booster().predict(matrix, pred_contribs=True)[:, _MEDIAN] * step_spread(
        np.array(step)
    )
    return Attributions(
        inputs, pd.DataFrame(shares[:, :-1], columns=inputs.columns), shares[:, -1], output, "tree"
    )


def _of_estimator(
    estimator: Any,
    predict: Callable[[np.ndarray], np.ndarray],
    inputs: pd.DataFrame,
    background: np.ndarray,
) -> Attributions:
    """An exact explainer where SHAP has one and its values add up; permutations otherwise."""
    import shap

    exact: dict[str, Callable[[], Any]] = {
        # With background data, the tree explainer silently fails to add up for XGBoost.
        "tree": lambda: shap.TreeExplainer(estimator),
        "linear": lambda: shap.LinearExplainer(estimator, background),
    }
    output = predict(inputs.to_numpy())
    for name, make in exact.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                found = make()(inputs.to_numpy())
        except ValueError, AttributeError, shap.utils._exceptions.ExplainerError:
            continue
        base = np.broadcast_to(np.ravel(found.base_values), len(inputs))
        if np.allclose(base + found.values.sum(axis=1), output, atol=1e-4 * np.abs(output).max()):
            return Attributions(
                inputs, pd.DataFrame(found.values, columns=inputs.columns), base, output, name
            )
    return _by_permutation(predict, inputs, background)


def _by_permutation(
    predict: Callable[[np.ndarray], np.ndarray], inputs: pd.DataFrame, background: np.ndarray
) -> Attributions:
    import shap

    rows = inputs.to_numpy(float)
    explainer = shap.PermutationExplainer(predict, background.astype(float), seed=0)
    evaluations = _PERMUTATIONS * (2 * rows.shape[1] + 1)
    found = explainer(rows, max_evals=evaluations, batch_size=evaluations, silent=True)
    values = pd.DataFrame(found.values, columns=inputs.columns)
    return Attributions(inputs, values, found.base_values, predict(rows), "permutation")
