"""The `executor` config group, and what its pools have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import NonNegativeFloat, PositiveInt

from outbreaklab.options import options


@dataclass(frozen=True)
class Lost:
    """Stands in for the result of a task that keeps killing its worker."""

    reason: str = "its worker process died, perhaps for lack of memory"


class Pool(ABC):
    """Workers that each receive one `context`, once, and keep it between tasks."""

    size: int = 1
    shares_disk: bool = True

    @abstractmethod
    def map[T, R](
        self, function: Callable[[Any, T], R], tasks: Sequence[T]
    ) -> Iterator[tuple[int, R | Lost]]:
        """Start `function(context, task)` for all tasks; iterate for (index, result) as they end."""

    @abstractmethod
    def close(self) -> None:
        """Stop the workers, without waiting for their tasks."""


class InProcess(Pool):
    def __init__(self, context: Any) -> None:
        self.context = context

    def map[T, R](
        self, function: Callable[[Any, T], R], tasks: Sequence[T]
    ) -> Iterator[tuple[int, R | Lost]]:
        return ((index, function(self.context, task)) for index, task in enumerate(tasks))

    def close(self) -> None:
        self.context = None


@options
class Executor:
    """Where tasks run.

    Args:
        workers: How many tasks run at once; by default one for each core.
        address: A running Ray cluster, as HOST:PORT; by default RAY_ADDRESS.
        gpus: What each task asks Ray for; by default one GPU if its networks would use it.
    """

    backend: Literal["local", "ray"] = "local"
    workers: PositiveInt | None = None
    address: str | None = None
    gpus: NonNegativeFloat | Literal["auto"] | None = None

    def open(self, context: Any, most: int) -> closing[Pool]:
        """A pool for up to `most` tasks at a time."""
        if self.backend == "ray":
            from outbreaklab.executor.cluster import RayPool

            return closing(RayPool(context, self.address, self.workers, self.gpus or 0))
        from outbreaklab.executor.local import LocalPool, cores

        size = min(self.workers or cores(), most)
        return closing(LocalPool(context, size) if size > 1 else InProcess(context))
