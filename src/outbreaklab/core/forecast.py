"""Quantile forecasts as one row per task, and the hubs' long table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.errors import UserError

HUB_LEVELS = (0.01, 0.025, *(round(0.05 * n, 2) for n in range(1, 20)), 0.975, 0.99)
TASK_KEYS = ["reference_date", "target", "horizon", "target_end_date", "location"]


@dataclass(frozen=True)
class Forecast:
    """Quantile forecasts with their keys.

    Args:
        tasks: A row for each forecast, with the columns of `TASK_KEYS`.
        quantiles: Shape (tasks, levels).
        changes: The input values that the model did not take as they were reported.
        draws: What makes `samples`: a function of their number and a seed for each origin.

    Example:
        >>> made = Forecast(pd.DataFrame({"horizon": [1]}), np.array([[8.0, 10.0, 13.0]]), (0.1, 0.5, 0.9))
        >>> made.at(0.5), len(made.to_long())
        (array([10.]), 3)
    """

    tasks: pd.DataFrame
    quantiles: np.ndarray
    levels: tuple[float, ...]
    changes: pd.DataFrame | None = None
    draws: tuple[Callable[[int, int], np.ndarray], ...] = ()

    def __len__(self) -> int:
        return len(self.tasks)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        tasks = pd.concat([part.tasks for part in parts], ignore_index=True)
        changed = [part.changes for part in parts if part.changes is not None]
        quantiles = np.concatenate([part.quantiles for part in parts])
        draws = tuple(draw for part in parts for draw in part.draws)
        return cls(
            tasks, quantiles, parts[0].levels, pd.concat(changed) if changed else None, draws
        )

    @classmethod
    def from_long(
        cls, rows: pd.DataFrame, keys: Sequence[str], levels: Sequence[float] | None = None
    ) -> Self:
        """Gather rows of `output_type_id` and `value` by `keys`. Absent quantiles are NaN."""
        task, first_rows = _number_tasks(rows, keys)
        codes, found = pd.factorize(rows["output_type_id"], use_na_sentinel=False)
        found = np.round(np.asarray(found, float), 9)
        wanted = np.unique(found) if levels is None else np.round(levels, 9)
        column = pd.Index(wanted).get_indexer(found)[codes]
        values = rows["value"].to_numpy(float)
        if (column < 0).any():
            task, column, values = (array[column >= 0] for array in (task, column, values))
        cell = task * len(wanted) + column
        quantiles = np.full((len(first_rows), len(wanted)), np.nan)
        quantiles.ravel()[cell] = values
        tasks = rows[list(keys)].iloc[first_rows].reset_index(drop=True)
        tasks = tasks.astype(dict.fromkeys(tasks.select_dtypes("category"), str))
        if np.count_nonzero(~np.isnan(quantiles)) < np.count_nonzero(~np.isnan(values)):
            twice = tasks.iloc[np.bincount(cell).argmax() // len(wanted)]
            place = ", ".join(f"{key} {value}" for key, value in twice.items())
            raise UserError(f"A quantile is given twice for {place}. Remove one.")
        return cls(tasks, quantiles, tuple(wanted.tolist()))

    def to_long(self) -> pd.DataFrame:
        rows = self.tasks.take(np.arange(len(self)).repeat(len(self.levels)))
        return rows.reset_index(drop=True).assign(
            output_type="quantile",
            output_type_id=np.tile(self.levels, len(self)),
            value=self.quantiles.ravel(),
        )

    def samples(self, count: int, seed: int = 0) -> np.ndarray:
        """Shape (tasks, count). A column is one joint path through an origin's dates and series."""
        return np.concatenate([draw(count, seed) for draw in self.draws])

    def take(self, keep: np.ndarray | pd.Series | slice) -> Self:
        rows = keep if isinstance(keep, slice) else np.asarray(keep)
        tasks = self.tasks.iloc[rows].reset_index(drop=True)
        draws = (partial(self._samples_of, rows),) if self.draws else ()
        return type(self)(tasks, self.quantiles[rows], self.levels, draws=draws)

    def _samples_of(self, rows: np.ndarray | slice, count: int, seed: int) -> np.ndarray:
        return self.samples(count, seed)[rows]

    def at(self, level: float) -> np.ndarray:
        """The quantile at `level`; NaN if it was not forecast."""
        matches = np.flatnonzero(np.isclose(self.levels, level))
        return self.quantiles[:, matches[0]] if len(matches) else np.full(len(self), np.nan)


def _number_tasks(rows: pd.DataFrame, keys: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's task number, and each task's first row."""
    # Files list a task's quantiles together, so only the first row of each run needs hashing.
    starts_run = np.zeros(len(rows), bool)
    starts_run[:1] = True
    for key in keys:
        column = rows[key].array
        starts_run[1:] |= np.asarray(column[1:] != column[:-1])
    starts = np.flatnonzero(starts_run)
    run_task = np.zeros(len(starts), np.int64)
    for key in keys:
        codes, values = pd.factorize(rows[key].iloc[starts], use_na_sentinel=False)
        run_task = pd.factorize(run_task * len(values) + codes)[0]
    is_first = np.diff(np.maximum.accumulate(run_task), prepend=-1) > 0
    return run_task.repeat(np.diff(starts, append=len(rows))), starts[is_first]
