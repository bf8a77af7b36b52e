"""Our scores in the shape of a paper's table, beside its figures."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from outbreaklab.jobs.job import BASELINE
from outbreaklab.options import Names, options
from outbreaklab.runs.finished import Finished, FinishedParts
from outbreaklab.scoring.summary import compare


@options
class Breakdown:
    """Writes a table of `scores` for each model and each group of `by`, beside the baseline's.

    Args:
        by: Columns of the task scores, or `period` for before and from `split`.
        published: The paper's figures, nested by model and then by each of `by`, with a list for
            horizons from 1. Each figure is a number, or a mapping of scores.
    """

    name: str
    by: Names = ()
    scores: Names = ("mae",)
    horizons: tuple[int, ...] = ()
    split: str | None = None
    published: dict[str, Any] | None = None

    def __call__(self, finished: Finished | FinishedParts) -> None:
        scored = finished.scored if isinstance(finished, Finished) else finished.scored()
        if self.horizons:
            scored = scored[scored["horizon"].isin(self.horizons)]
        if self.split:
            later = scored["target_end_date"] >= self.split
            scored = scored.assign(
                period=later.map({False: "before", True: "from"}) + f" {self.split}"
            )
        parts = scored.groupby("part", sort=False) if "part" in scored else [(None, scored)]
        table = pd.concat(
            self._table(rows).assign(**({"part": part} if part else {})) for part, rows in parts
        )
        if self.published:
            figures = pd.DataFrame(self._figures(self.published, ())).set_index(
                ["model_id", *self.by]
            )
            table = table.join(figures.add_prefix("published_"), ["model_id", *self.by])
        finished.result.tables[self.name] = table
        finished.result.findings.append(
            f"{self.name}.csv has {', '.join(self.scores)} by {', '.join(['model', *self.by])}."
        )

    def _table(self, scored: pd.DataFrame) -> pd.DataFrame:
        table = compare(scored, self.by, BASELINE)
        beside = [
            name for score in self.scores for name in (score, f"relative_{score}") if name in table
        ]
        return table[["model_id", *self.by, "tasks", *beside]]

    def _figures(self, node: Any, keys: tuple[Any, ...]) -> Iterator[dict[str, Any]]:
        if len(keys) > len(self.by):
            scores = node if isinstance(node, dict) else {self.scores[0]: node}
            yield dict(zip(["model_id", *self.by], keys, strict=True)) | scores
        else:
            for key, child in node.items() if isinstance(node, dict) else enumerate(node, start=1):
                yield from self._figures(child, (*keys, key))
