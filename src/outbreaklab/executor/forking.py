"""Processes that start as copies of this one, and so import nothing again."""

import gc
import importlib
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

# Once these have computed anything, their threads or their GPU would hang a copy.
_UNSAFE_ONCE_USED = ("torch", "xgboost", "sklearn", "numba")


def can_fork() -> bool:
    """True in a command that has only just started, on Linux."""
    is_fresh = threading.active_count() == 1 and sys.modules.keys().isdisjoint(_UNSAFE_ONCE_USED)
    return sys.platform == "linux" and is_fresh


def import_all(modules: Sequence[str]) -> None:
    """Imports make many objects and little garbage, so the collector is told to pass them over."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        for module in modules:
            importlib.import_module(module)
        gc.freeze()
    finally:
        if was_on:
            gc.enable()


def end_with(parent: int) -> None:
    """Ctrl-C is for the parent to handle. After its `kill -9`, nothing may go on writing."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class ForkedWorkers(ProcessPoolExecutor):
    def __init__(self, size: int, modules: Sequence[str], start: Callable[[], None]) -> None:
        # Frozen, the modules' pages are also not touched, and so copied, by a worker's collector.
        import_all(modules)
        super().__init__(size, multiprocessing.get_context("fork"), start)
        # The first task starts all workers, which must be now, while there is one thread.
        self.submit(int)
        gc.unfreeze()

    def shutdown(self, wait: bool = True, *, kill_workers: bool = False, **options: Any) -> None:
        for process in list((self._processes or {}).values()) if kill_workers else ():
            process.kill()
        super().shutdown(wait, **options)
