"""Rows of features and a target."""

import hashlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.storage import Storable


@dataclass(frozen=True, eq=False, kw_only=True)
class Table(Storable):
    """A table whose numeric columns are floats and whose other columns are text.

    Attributes:
        target: The column to predict: numbers mean regression, text means classification.
        group: A column whose equal values must share a fold.
        individuals: Whether rows describe people, and so must stay out of MLflow.
    """

    name: str
    frame: pd.DataFrame
    features: tuple[str, ...]
    target: str | None = None
    group: str | None = None
    id: str | None = None
    individuals: bool = True
    notes: tuple[str, ...] = ()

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

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, frame=self.frame.iloc[rows].reset_index(drop=True))

    def fingerprint(self) -> str:
        roles = (self.features, self.target, self.group, self.id)
        cells = pd.util.hash_pandas_object(self.frame, index=False).to_numpy()
        return hashlib.sha256(repr(roles).encode() + cells.tobytes()).hexdigest()
