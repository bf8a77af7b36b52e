"""Gaps, outliers and scale."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

_TAIL = 0.005


class Cleaner(TransformerMixin, BaseEstimator):
    """Fills gaps with the median, clips the outer half percent, and scales to between 0 and 1."""

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        known = np.where(np.isnan(X).all(axis=0), 0, X)
        self.low_ = np.nanquantile(known, _TAIL, axis=0, method="lower")
        self.high_ = np.nanquantile(known, 1 - _TAIL, axis=0, method="higher")
        self.median_ = np.nanmedian(known, axis=0)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        clipped = np.where(np.isnan(X), self.median_, X).clip(self.low_, self.high_)
        return (clipped - self.low_) / np.where(self.high_ > self.low_, self.high_ - self.low_, 1)


def distinct_rows(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The first of each set of equal rows, in their order."""
    return np.sort(np.unique(np.hstack([inputs, targets]), axis=0, return_index=True)[1])
