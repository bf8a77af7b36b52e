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


class _Storage:
    """What the visits that began as one have in common: a folder, and the tasks at work in it."""

    def __init__(self) -> None:
        self.visits: list[Visit] = []
        self.working: list[Task] = []
        self.lock = threading.RLock()
        # It removes itself when the last visit is dropped, and when the server stops.
        self.scratch = tempfile.TemporaryDirectory(prefix="outbreaklab-")


class Visit:
    """`files` and `tasks` hold the newest of each page, and `choices` what was set in a field.

    Args:
        is_open: Whether a tab is still connected.
        first: The visit of another tab, with whose files, choices and results this one begins.
    """

    def __init__(self, is_open: Callable[[str], bool], first: Visit | None = None) -> None:
        self.token, self.seen = secrets.token_urlsafe(16), time.monotonic()
        self.tabs: set[str] = set()
        self.files: dict[str, Path] = dict(first.files) if first else {}
        self.choices: dict[str, Any] = dict(first.choices) if first else {}
        self.tasks: dict[str, Task] = dict(first.tasks) if first else {}
        self._headers: dict[str, tuple[Path, object]] = dict(first._headers) if first else {}
        self._storage: _Storage = first._storage if first else _Storage()
        self._is_open, self.folder = is_open, Path(self._storage.scratch.name)
        self._storage.visits.append(self)

    @property
    def is_open(self) -> bool:
        return any(map(self._is_open, self.tabs))

    def keep(self, page: str, name: str, content: bytes) -> None:
        """Save an upload in place of the page's earlier one."""
        with self._storage.lock:
            self._drop_file(page)
            self.tidy()
            self.files[page] = save_upload(name, content, self._new_folder("upload-"))

    def start(self, page: str, steps: Mapping[str, Step], choices: object = None) -> None:
        """Start a task in place of the page's earlier one."""
        with self._storage.lock:
            self._drop_task(page)
            self.tidy()
            task = Task(steps, self._new_folder("task-"), choices, self.files.get(page))
            self.tasks[page] = task
            self._storage.working.append(task)
            task.start()

    def forget(self, page: str) -> None:
        """Remove a page's upload, results and choices."""
        with self._storage.lock:
            self._drop_file(page)
            self._drop_task(page)
            self._drop_choices(page)
            self.tidy()

    def starts_afresh(self, page: str, headers: object) -> bool:
        """Note the `headers` of the page's file. A new file with others drops the page's choices."""
        path, earlier = self._headers.get(page, (self.files[page], None))
        self._headers[page] = self.files[page], headers
        if is_another_kind := path != self.files[page] and headers != earlier:
            self._drop_choices(page)
        return is_another_kind

    def tidy(self) -> bool:
        """Remove the files that nothing needs any more. Returns whether a task is still at work."""
        with (storage := self._storage).lock:
            storage.working = [task for task in storage.working if not task.ended.is_set()]
            tasks = [
                *storage.working,
                *(task for own in storage.visits for task in own.tasks.values()),
            ]
            uploads = [path for own in storage.visits for path in own.files.values()]
            uploads += [task.source for task in storage.working if task.source]
            needed = {task.folder for task in tasks} | {path.parent for path in uploads}
            for folder in set(self.folder.glob("*/")) - needed:
                shutil.rmtree(folder, ignore_errors=True)
            return bool(storage.working)

    def close(self) -> None:
        with self._storage.lock:
            self._storage.visits.remove(self)
            self.tidy()
            if not self._storage.visits:
                self._storage.scratch.cleanup()

    def _and_closed_tabs(self) -> list[Visit]:
        """Only a tab that is open keeps what the visitor removes in another."""
        return [own for own in self._storage.visits if own is self or not own.is_open]

    def _drop_file(self, page: str) -> None:
        if path := self.files.get(page):
            for own in self._and_closed_tabs():
                own.files = {name: other for name, other in own.files.items() if other != path}

    def _drop_task(self, page: str) -> None:
        if task := self.tasks.get(page):
            for own in self._and_closed_tabs():
                own.tasks = {name: other for name, other in own.tasks.items() if other is not task}
            if all(own.tasks.get(page) is not task for own in self._storage.visits):
                task.stop()

    def _drop_choices(self, page: str) -> None:
        self.choices = {k: v for k, v in self.choices.items() if not k.startswith(f"{page}/")}

    def _new_folder(self, prefix: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=prefix, dir=self.folder))


class Visits:
    """All visits by their tokens. `is_open` says whether a tab is still connected."""

    def __init__(self, is_open: Callable[[str], bool]) -> None:
        self._is_open, self._lock = is_open, threading.Lock()
        self._visits: dict[str, Visit] = {}

    def __contains__(self, token: str) -> bool:
        return token in self._visits

    def join(self, token: str | None, tab: str) -> Visit:
        """The visit with this token: a copy if another tab has it open, or a new one if it has ended."""
        with self._lock:
            visit = self._visits.get(token or "")
            if visit is None or (tab not in visit.tabs and visit.is_open):
                visit = Visit(self._is_open, visit)
            visit.tabs.add(tab)
            visit.seen = time.monotonic()
            return self._visits.setdefault(visit.token, visit)

    def sweep(self, now: float) -> None:
        """End the visits that have had no open tab and no work for `MINUTES_KEPT`."""
        with self._lock:
            for visit in list(self._visits.values()):
                if visit.tidy() or visit.is_open:
                    visit.seen = now
                elif now - visit.seen > 60 * MINUTES_KEPT:
                    self._visits.pop(visit.token).close()

    def keep_sweeping(self) -> None:
        while True:
            time.sleep(_SECONDS_BETWEEN_SWEEPS)
            self.sweep(time.monotonic())
