"""Work that goes on behind the page, one task at a time, whatever the visitor does meanwhile."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from outbreaklab.errors import UserError, described
from outbreaklab.evaluation.progress import watched_by
from outbreaklab.runs.result import Result

Step = Callable[[Path], Result]
"""From the folder for its files, to a result."""

# Lightning's state is shared by all of a process's threads, so only the first task here works.
_LINE: list[Task] = []
_LINE_MOVED = threading.Condition()


class _Stopped(BaseException):
    """Not an `Exception`, which a run might take for a model's failure."""


class Task:
    """Named steps. One that fails leaves its message in `faults`, and the others go on.

    Args:
        choices: What the visitor had chosen, by which the page tells that they changed since.
        source: The upload that the steps read.
    """

    def __init__(
        self, steps: Mapping[str, Step], folder: Path, choices: object, source: Path | None = None
    ) -> None:
        self.steps, self.folder, self.choices, self.source = steps, folder, choices, source
        self.results: dict[str, Result] = {}
        self.faults: dict[str, str] = {}
        self.share, self.doing, self.started = 0.0, "Starting", time.monotonic()
        self.stopping, self.ended = threading.Event(), threading.Event()

    def start(self) -> None:
        with _LINE_MOVED:
            _LINE.append(self)
        threading.Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        """End it as soon as the present fit or fold is done."""
        with _LINE_MOVED:
            self.stopping.set()
            _LINE_MOVED.notify_all()

    def ahead(self) -> int:
        """How many other tasks come first."""
        with _LINE_MOVED:
            return _LINE.index(self) if self in _LINE else 0

    def done(self) -> int:
        return len(self.results) + len(self.faults)

    def _run(self) -> None:
        try:
            with _LINE_MOVED:
                _LINE_MOVED.wait_for(lambda: _LINE[0] is self or self.stopping.is_set())
            self.started = time.monotonic()
            for name, step in self.steps.items():
                self._take(name, step)
        except _Stopped:
            pass
        finally:
            with _LINE_MOVED:
                _LINE.remove(self)
                _LINE_MOVED.notify_all()
            self.ended.set()

    def _take(self, name: str, step: Step) -> None:
        number, count = self.done() + 1, len(self.steps)

        def watch(share: float) -> None:
            if self.stopping.is_set():
                raise _Stopped
            self.share = (number - 1 + share) / count

        self.doing = f"Step {number} of {count}: {name}" if count > 1 else name
        try:
            with watched_by(watch):
                self.results[name] = step(self.folder / str(number))
        except UserError as error:
            self.faults[name] = str(error)
        except Exception as error:
            logging.getLogger(__name__).exception("%s failed", name)
            self.faults[name] = described(error)
