"""The naive prediction that every score on a table stands beside."""

from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.evaluation import TableModel, TableView
from outbreaklab.options import learned, options


@options
class Constant(TableModel):
    """The classes' shares, or the median: the constants that do best by the scores that rank."""

    outputs_: dict[str, float] = learned()

    def fit(self, view: TableView, seed: int = 0) -> Self:
        table = view.table
        if table.classifies:
            counts = pd.Series(table.weights).groupby(table.outcome).sum()
            self.outputs_ = (counts / counts.sum()).to_dict()
        else:
            self.outputs_ = {"predicted": float(np.median(table.outcome.repeat(table.weights)))}
        return self

    def predict(self, inputs: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(self.outputs_, index=range(len(inputs)))

    def holds_rows(self) -> bool:
        return False
