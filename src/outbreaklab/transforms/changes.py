"""The record of each value that a transform changed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outbreaklab.core import Panel

KEYS = ["location", "target", "date"]


@dataclass(frozen=True)
class Changes:
    """The cells of a panel that one kind of repair changed.

    Args:
        where: A mask of shape (series, dates).
        used: What models saw in place of `panel.values`, in the same shape.
    """

    repair: str
    panel: Panel
    where: np.ndarray
    used: np.ndarray

    def to_frame(self) -> pd.DataFrame:
        rows, times = np.nonzero(self.where)
        return (
            self.panel.series[["location", "target"]]
            .take(rows)
            .assign(
                date=self.panel.dates[times],
                repair=self.repair,
                reported=self.panel.values[self.where],
                used=self.used[self.where],
            )
        )
