"""Scores of predicted class probabilities."""

import numpy as np
import pandas as pd

_SMALLEST_PROBABILITY = 1e-15
# Outcomes of interest are often rare, so the bins are finest near certainty.
_DOUBT_BINS = (0.001, 0.003, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)


def score_classes(observed: np.ndarray, probabilities: pd.DataFrame) -> pd.DataFrame:
    """Scores for each row. `probabilities` has a column for each class, in sorted order."""
    chances = probabilities.to_numpy()
    actual = observed[:, None] == probabilities.columns.to_numpy()
    # Rounding must not break ties: the first of the equally likely classes wins.
    choice = (chances >= chances.max(axis=1, keepdims=True) * (1 - 1e-9)).argmax(axis=1)
    predicted = probabilities.columns.to_numpy()[choice]
    return pd.DataFrame(
        {
            "observed": observed,
            "predicted": predicted,
            "accuracy": (predicted == observed).astype(float),
            "log_loss": -np.log(np.maximum((chances * actual).sum(axis=1), _SMALLEST_PROBABILITY)),
            "brier": ((chances - actual) ** 2).sum(axis=1),
            "confidence": chances.max(axis=1),
        }
    )


def calibration(scored: pd.DataFrame) -> pd.DataFrame:
    """For each model and level of confidence: the share of errors it expected, and that it made."""
    weight, doubt = scored.get("weight", 1), 1 - scored["confidence"]
    sums = pd.DataFrame(
        {
            "tasks": weight,
            "expected_error": doubt * weight,
            "observed_error": (1 - scored["accuracy"]) * weight,
        }
    ).groupby([scored["model_id"], np.digitize(doubt.round(12), _DOUBT_BINS)])
    table = sums.sum().droplevel(1).loc[scored["model_id"].unique()].reset_index()
    shares = ["expected_error", "observed_error"]
    table[shares] = table[shares].div(table["tasks"], axis=0)
    return table


def calibration_error(bins: pd.DataFrame) -> pd.Series:
    """Each model's mean gap between expected and observed errors, from `calibration`."""
    gaps = (bins["expected_error"] - bins["observed_error"]).abs() * bins["tasks"]
    mean = gaps.groupby(bins["model_id"]).sum() / bins.groupby("model_id")["tasks"].sum()
    return mean.round(6)


def auc(scored: pd.DataFrame, positive: str) -> pd.Series:
    """Each model's area under the ROC curve: the mean over the folds that hold both classes.

    Pooling folds would compare probabilities from different fits, and put a constant below 0.5.
    """
    from sklearn.metrics import roc_auc_score

    def area(fold: pd.DataFrame) -> float:
        actual = fold["observed"] == positive
        if actual.all() or not actual.any():
            return np.nan
        chances = fold[f"probability_{positive}"].round(12)
        return roc_auc_score(actual, chances, sample_weight=fold.get("weight"))

    return scored.groupby(["model_id", "fold", "seed"]).apply(area).groupby("model_id").mean()
