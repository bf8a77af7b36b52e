"""What `tune` needs of the thing that it searches on: one dataset, or a suite of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path

from outbreaklab.config import Config
from outbreaklab.executor import Pool
from outbreaklab.jobs.job import Job
from outbreaklab.runs.recording import Record
from outbreaklab.runs.result import Result
from outbreaklab.search.objectives import Entrant, Evaluation, Stage
from outbreaklab.search.space import Params
from outbreaklab.search.trials import Tuning

Verdict = Callable[[Result, Record], None]
"""Fills a result and its record with the winner's scores on what the search never saw."""


class Subject(ABC):
    """Constructing one checks the search.

    Attributes:
        units: What the stages' folds are called.
        parts: The digest of each thing that a trial's value depends on, by the user's name for it.
        context: What workers receive, and `tasks` how many of them can be kept busy.
        splits_trials: Whether workers take different trials, and not different parts of all.
        command: The one that runs `best`.
    """

    objectives: tuple[str, ...]
    stages: list[Stage]
    units: str
    parts: dict[str, str]
    out: Path
    context: object
    tasks: int
    splits_trials: bool
    command: str

    def __init__(self, job: Job) -> None:
        self.job, self.tuning = job, Tuning(job.config, job.datasets)

    @property
    def fold_count(self) -> int:
        return len({fold for stage in self.stages for fold in stage.folds})

    @abstractmethod
    def evaluate_on(
        self, pool: Pool, meanwhile: Callable[[], None], trials: dict[int, Entrant], stage: Stage
    ) -> Iterator[tuple[int, Evaluation]]: ...

    @abstractmethod
    def judge(self, pool: Pool, winner: Params) -> Verdict:
        """Start to score the winner beside the config's own options and the baseline."""

    @abstractmethod
    def best(self, winner: Params) -> Config: ...
