"""Rows of features and a target."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.core.storage import Storable

Answers = dict[str, str | None]
"""What each way of filling in a cell means: `yes`, `no` or None."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Table(Storable):
    """A table whose numeric columns are floats and whose other columns are text.

    Args:
        target: The column to predict: numbers mean regression, text means classification.
        group: A column whose equal values must share a fold.
        individuals: Whether rows describe people, and so must stay out of MLflow.
        counts: How many equal records each row stands for; one each if None.
        coding: How the columns were written that only the user's word made yes and no.
    """

    name: str
    frame: pd.DataFrame
    features: tuple[str, ...]
    target: str | None = None
    group: str | None = None
    id: str | None = None
    individuals: bool = True
    notes: tuple[str, ...] = ()
    counts: np.ndarray | None = None
    coding: dict[str, Answers] | None = None

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def inputs(self) -> pd.DataFrame:
        return self.frame[list(self.features)]

    @property
    def outcome(self) -> np.ndarray:
        return self.frame[self.target].to_numpy()

    @property
    def classifies(self) -> bool:
        return not pd.api.types.is_float_dtype(self.frame[self.target])

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self), int) if self.counts is None else self.counts

    def take(self, rows: np.ndarray) -> Self:
        counts = None if self.counts is None else self.counts[rows]
        return replace(self, frame=self.frame.iloc[rows].reset_index(drop=True), counts=counts)

    def counted(self) -> Self:
        """The distinct rows with their counts, in an order that the records' order does not affect."""
        frame, counts = count_rows(self.frame, self.counts)
        table = replace(self, frame=frame.reset_index(drop=True), counts=counts)
        return table.take(table.frame.sort_values(list(frame)).index.to_numpy())

    def fingerprint(self) -> str:
        roles = (self.features, self.target, self.group, self.id)
        cells = pd.util.hash_pandas_object(self.frame, index=False).to_numpy()
        counts = b"" if self.counts is None else self.counts.astype(np.int64).tobytes()
        return hashlib.sha256(repr(roles).encode() + cells.tobytes() + counts).hexdigest()

    values_fingerprint = fingerprint


def number_rows(columns: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """For columns of codes from 0: each row's number among the distinct rows, and their first rows."""
    key, span = np.zeros(1, np.int64), 1
    for codes in columns:
        size = int(codes.max(initial=0)) + 1
        if span * size >= 2**62:
            key, span = pd.factorize(key)[0], len(key)
        key, span = key * size + codes, span * size
    numbers = pd.factorize(key)[0]
    return numbers, np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))


def count_rows(frame: pd.DataFrame, counts: np.ndarray | None) -> tuple[pd.DataFrame, np.ndarray]:
    """The first of each set of equal rows, and the sum of that set's `counts`."""
    numbers, first = number_rows(
        pd.factorize(column, use_na_sentinel=False)[0] for _, column in frame.items()
    )
    return frame.iloc[first], np.bincount(numbers, counts).astype(np.int64)
