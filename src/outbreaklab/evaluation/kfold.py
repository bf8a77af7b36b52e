"""A table cut into folds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from outbreaklab.data import Table
from outbreaklab.errors import UserError
from outbreaklab.evaluation.contracts import TableModel, TableView
from outbreaklab.evaluation.folds import CrossValidation, Split, table_splits
from outbreaklab.evaluation.loop import Problem
from outbreaklab.scoring.classes import score_classes

_MAX_CLASSES = 100


class KFold(Problem):
    folds: list[Split]

    def __init__(
        self, table: Table, *, cv: CrossValidation | None = None, donors: Sequence[Table] = ()
    ) -> None:
        if table.target is None or not table.features:
            raise UserError(
                f"To fit a model to {table.name}, name the column to predict with "
                "data.target=COLUMN, and keep at least one other column."
            )
        self.table, self.donors, self.notes = table, donors, []
        self.classes = sorted(set(table.outcome)) if table.classifies else []
        if table.classifies and not 2 <= len(self.classes) <= _MAX_CLASSES:
            raise UserError(
                f"{table.name}: column {table.target!r} has {len(self.classes)} classes; 2 to "
                f"{_MAX_CLASSES} work. If it holds quantities, set data.task=regression."
            )
        self.headline = "log_loss" if table.classifies else "mae"
        self.folds, self.protocol = table_splits(table, cv or CrossValidation())

    def view(self, fold: int) -> TableView:
        split, key = self.folds[fold], self.table.group or self.table.id
        # A donor must not have seen the places or people that this fold tests on.
        tested = self.table.frame[key].iloc[split.test] if key else None
        donors = tuple(
            donor.take(np.flatnonzero(~donor.frame[key].isin(tested)))
            if key in donor.frame
            else donor
            for donor in self.donors
        )
        return TableView(table=self.table.take(split.train), donors=donors)

    def predict(self, model: TableModel, fold: int) -> pd.DataFrame:
        rows = self.folds[fold].test
        tested = self.table.take(rows)
        output = model.predict(tested.inputs)
        if not np.isfinite(output.to_numpy(float)).all():
            raise UserError(f"{type(model).__name__} gave no finite prediction in fold {fold}.")
        if tested.classifies:
            chances = output.reindex(columns=self.classes, fill_value=0.0)
            scored = score_classes(tested.outcome, chances)
            scored = scored.join(chances.add_prefix("probability_").reset_index(drop=True))
        else:
            scored = pd.DataFrame(
                {"observed": tested.outcome, "predicted": output["predicted"].to_numpy()}
            )
        names = {"id": tested.frame[tested.id]} if tested.id else {}
        return scored.assign(task=rows, **names)

    def score(
        self, predictions: Sequence[pd.DataFrame], labels: pd.DataFrame
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        parts = zip(predictions, labels.to_dict("records"), strict=True)
        scored = pd.concat([part.assign(**label) for part, label in parts], ignore_index=True)
        if not self.table.classifies:
            scored["absolute_error"] = (scored["predicted"] - scored["observed"]).abs()
        return scored, scored
