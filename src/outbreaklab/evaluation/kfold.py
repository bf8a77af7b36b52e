"""A table cut into folds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from outbreaklab.core import Table
from outbreaklab.errors import UserError
from outbreaklab.evaluation.contracts import Model, TableModel, TableView
from outbreaklab.evaluation.folds import DEFAULT_SPLITS, CrossValidation, Split, table_splits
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
        if table.counts is None:
            self.folds, self.protocol = table_splits(table, cv or CrossValidation())
        else:
            self.table, self.folds, self.protocol = _deal(table, cv or CrossValidation())

    def view(self, fold: int, model: Model | None = None) -> TableView:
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
        weight = {} if tested.counts is None else {"weight": tested.counts}
        return scored.assign(task=rows, **names, **weight)

    def score(
        self, predictions: Sequence[pd.DataFrame], labels: pd.DataFrame
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        own_labels = labels.take(np.repeat(range(len(labels)), [len(part) for part in predictions]))
        scored = pd.concat(predictions, ignore_index=True).join(own_labels.reset_index(drop=True))
        if not self.table.classifies:
            scored["absolute_error"] = (scored["predicted"] - scored["observed"]).abs()
        return scored, scored


def _deal(table: Table, cv: CrossValidation) -> tuple[Table, list[Split], str]:
    """Send each counted record to a random fold: a table with a row for each row and fold."""
    if cv.scheme not in ("auto", "kfold"):
        raise UserError(f"cv={cv.scheme} needs single records. Set data.counted=false.")
    count = cv.folds or DEFAULT_SPLITS
    shares = [cv.holdout, 1 - cv.holdout] if cv.holdout else [1 / count] * count
    dealt = np.random.default_rng(cv.shuffle_seed).multinomial(table.weights, shares)
    if len(shares) < 2 or not dealt.any(axis=0).all():
        raise UserError(
            f"{table.name} has too few records for {len(shares)} folds of counts, of which it "
            "takes at least 2. Change cv.folds, or set data.counted=false."
        )
    rows, fold = np.nonzero(dealt)
    splits = [
        Split(np.flatnonzero(fold != n), np.flatnonzero(fold == n))
        for n in range(1 if cv.holdout else count)
    ]
    name = f"one random split, {cv.holdout:.0%} held out" if cv.holdout else f"{count}-fold"
    return replace(table.take(rows), counts=dealt[rows, fold]), splits, f"{name}, on counts"
