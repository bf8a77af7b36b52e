"""Further tables and plots that an experiment asks for in its `analyses` list.

An analysis is a class whose instances are called with a `Finished` run or a `FinishedParts`.
It adds to the result's tables, metrics and findings, and writes any files into `folder`.
"""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from outbreaklab.evaluation.loop import Outcome
from outbreaklab.jobs.job import Job
from outbreaklab.runs.result import Result


@dataclass(frozen=True)
class Finished:
    """One cross-validation, with each model's outcome and the scores of every task."""

    job: Job
    outcomes: dict[str, Outcome]
    scored: pd.DataFrame
    result: Result
    folder: Path
    derived: list[pd.DataFrame] = field(default_factory=list)


@dataclass(frozen=True)
class FinishedParts:
    """An experiment in parts, with each part's job and output folder."""

    job: Job
    jobs: dict[str, Job]
    outputs: dict[str, Path]
    result: Result
    folder: Path

    def scored(self) -> pd.DataFrame:
        """Every part's task scores, told apart by a `part` column."""
        parts = (
            pd.read_parquet(out / "scores.parquet").assign(part=part)
            for part, out in self.outputs.items()
        )
        return pd.concat(parts, ignore_index=True)
