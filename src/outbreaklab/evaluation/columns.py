"""Folds in which every column of a table is hidden and predicted in turn."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from outbreaklab.core import Dataset, Table
from outbreaklab.errors import UserError, listed
from outbreaklab.evaluation.contracts import TableModel, TableView, Tags
from outbreaklab.evaluation.kfold import KFold
from outbreaklab.options import options
from outbreaklab.scoring.classes import score_classes


class JointModel(TableModel):
    """A model of all columns together, so that one fit predicts any of them."""

    tags = Tags(tables=True, joint=True)

    @abstractmethod
    def predict_columns(self, known: pd.DataFrame, columns: Sequence[str]) -> list[pd.DataFrame]:
        """The probabilities of each of `columns`' classes, given the other columns of `known`."""


@options
class EveryColumn:
    """A config's `problem`.

    Args:
        show_target: Whether features are predicted with the target in view. That flatters a
            model wherever the target was derived from the features.
    """

    show_target: bool = False

    def __call__(self, table: Dataset, **folds: Any) -> ColumnFolds:
        if not isinstance(table, Table):
            raise UserError(f"Predicting every column needs a table, and {table.name} is series.")
        return ColumnFolds(table, self.show_target, **folds)


class ColumnFolds(KFold):
    groupings = ("column",)

    def __init__(self, table: Table, show_target: bool, **folds: Any) -> None:
        super().__init__(table, **folds)
        self.show_target, self.columns = show_target, [*table.features, str(table.target)]
        if numeric := [name for name in self.columns if table.frame[name].dtype.kind == "f"]:
            raise UserError(
                f"Predicting every column needs classes, but {listed(numeric)} holds numbers. "
                "Leave it out of data.features, or add it to data.categorical."
            )
        self.protocol += f", every column predicted, target {'shown' if show_target else 'hidden'}"

    def predict(self, model: TableModel, fold: int) -> pd.DataFrame:
        rows = self.folds[fold].test
        tested = self.table.take(rows)
        known = tested.frame[self.columns if self.show_target else self.columns[:-1]]
        if model.tags.joint:
            outputs = cast(JointModel, model).predict_columns(known, self.columns)
        else:
            training = self.view(fold).table
            outputs = [_refitted(model, training, known, name) for name in self.columns]
        parts = []
        for n, (name, output) in enumerate(zip(self.columns, outputs, strict=True)):
            seen = tested.frame[name].notna().to_numpy()
            observed = tested.frame[name].to_numpy()[seen]
            classes = sorted({*output.columns, *observed})
            scored = score_classes(observed, output[seen].reindex(columns=classes, fill_value=0.0))
            # Named with their column, so that balanced accuracy tells one column's yes from another's.
            labels = {
                key: f"{name}=" + scored[key].astype(str) for key in ("observed", "predicted")
            }
            weight = {} if tested.counts is None else {"weight": tested.counts[seen]}
            task = rows[seen] * len(self.columns) + n
            parts.append(scored.assign(column=name, task=task, **labels, **weight))
        return pd.concat(parts, ignore_index=True)


def _refitted(model: TableModel, training: Table, known: pd.DataFrame, name: str) -> pd.DataFrame:
    """A model of one target needs a fit of its own for each other column."""
    inputs = known.drop(columns=name, errors="ignore")
    if name != training.target:
        table = replace(training, target=name, features=tuple(inputs))
        view = TableView(table=table.take(np.flatnonzero(table.frame[name].notna())))
        model = copy.copy(model).fit(view)
    return model.predict(inputs)
