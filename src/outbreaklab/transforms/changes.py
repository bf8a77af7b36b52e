"""The record of each value that a transform changed."""

from collections.abc import Iterable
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
        doubtful: A mask of the series whose newest value was changed, but may well be true.
    """

    repair: str
    panel: Panel
    where: np.ndarray
    used: np.ndarray
    doubtful: np.ndarray | None = None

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


def doubtful_series(panel: Panel, changes: Iterable[Changes]) -> np.ndarray:
    masks = [own.doubtful for own in changes if own.doubtful is not None]
    return np.logical_or.reduce([np.zeros(len(panel), bool), *masks])


def without_doubtful(panel: Panel, changes: Iterable[Changes]) -> Panel:
    """The panel as if the changed values of doubtful series had not been reported."""
    values = panel.values.copy()
    for own in changes:
        if own.doubtful is not None:
            values[own.where & own.doubtful[:, None]] = np.nan
    return panel.with_values(values)
