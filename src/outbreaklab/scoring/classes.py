"""Scores of predicted class probabilities."""

import numpy as np
import pandas as pd

_SMALLEST_PROBABILITY = 1e-15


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
        }
    )
