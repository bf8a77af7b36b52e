"""One visitor's files, choices and tasks. They outlive a reload, and are removed after the visit."""

import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from outbreaklab.app.tasks import Step, Task
from outbreaklab.app.uploads import save_upload

MINUTES_KEPT = 10
_SECONDS_BETWEEN_SWEEPS = 15


class Visit:
    """`files` and `tasks` hold the newest of each page, and `choices` what was set in a field."""

    def __init__(self) -> None:
        self.token, self.seen = secrets.token_urlsafe(16), time.monotonic()
        self.tabs: set[str] = set()
        self.files: dict[str, Path] = {}
        self.choices: dict[str, Any] = {}
        self.tasks: dict[str, Task] = {}
        self._working: list[Task] = []
        self._lock = threading.RLock()
        # It removes itself when the visit is dropped, and when the server stops.
        self._scratch = tempfile.TemporaryDirectory(prefix="outbreaklab-")
        self.folder = Path(self._scratch.name)

    def keep(self, page: str, name: str, content: bytes) -> None:
        """Save an upload in place of the page's earlier one."""
        with self._lock:
            self.files.pop(page, None)
            self.tidy()
            self.files[page] = save_upload(name, content, self._new_folder("upload-"))

    def start(self, page: str, steps: Mapping[str, Step], choices: object = None) -> None:
        """Start a task in place of the page's earlier one."""
        with self._lock:
            self._drop_task(page)
            self.tidy()
            task = Task(steps, self._new_folder("task-"), choices, self.files.get(page))
            self.tasks[page] = task
            self._working.append(task)
            task.start()

    def forget(self, page: str) -> None:
        """Remove a page's upload, results and choices."""
        with self._lock:
            self.files.pop(page, None)
            self._drop_task(page)
            self.choices = {k: v for k, v in self.choices.items() if not k.startswith(f"{page}/")}
            self.tidy()

    def tidy(self) -> bool:
        """Remove the files that nothing needs any more. Returns whether a task is still at work."""
        with self._lock:
            self._working = [task for task in self._working if not task.ended.is_set()]
            uploads = [*self.files.values(), *(task.source for task in self._working)]
            needed = {task.folder for task in (*self.tasks.values(), *self._working)}
            needed |= {path.parent for path in uploads if path}
            for folder in set(self.folder.glob("*/")) - needed:
                shutil.rmtree(folder, ignore_errors=True)
            return bool(self._working)

    def close(self) -> None:
        self._scratch.cleanup()

    def _drop_task(self, page: str) -> None:
        if task := self.tasks.pop(page, None):
            task.stop()

    def _new_folder(self, prefix: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=prefix, dir=self.folder))


class Visits:
    """All visits by their tokens. `is_open` says whether a tab is still connected."""

    def __init__(self, is_open: Callable[[str], bool]) -> None:
        self._is_open, self._lock = is_open, threading.Lock()
        self._visits: dict[str, Visit] = {}

    def join(self, token: str | None, tab: str) -> Visit:
        """The visit with this token, or a new one if it has ended."""
        with self._lock:
            visit = self._visits.get(token or "") or Visit()
            visit.tabs.add(tab)
            visit.seen = time.monotonic()
            return self._visits.setdefault(visit.token, visit)

    def sweep(self, now: float) -> None:
        """End the visits that have had no open tab and no work for `MINUTES_KEPT`."""
        with self._lock:
            for visit in list(self._visits.values()):
                if visit.tidy() or any(map(self._is_open, visit.tabs)):
                    visit.seen = now
                elif now - visit.seen > 60 * MINUTES_KEPT:
                    self._visits.pop(visit.token).close()

    def keep_sweeping(self) -> None:
        while True:
            time.sleep(_SECONDS_BETWEEN_SWEEPS)
            self.sweep(time.monotonic())
