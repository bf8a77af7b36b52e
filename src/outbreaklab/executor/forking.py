"""Workers that start as copies of this process, and so import nothing again."""

import gc
import importlib
import multiprocessing
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

# Once these have computed anything, their threads or their GPU would hang a copy.
_UNSAFE_ONCE_USED = ("torch", "xgboost", "sklearn", "numba")


@dataclass(frozen=True)
class WarmUp:
    """What a pool may do once, before its workers start.

    Args:
        modules: Those that every worker will need.
        beside: Work for a core that is idle meanwhile. It may not be run at all.
    """

    modules: Sequence[str] = ()
    beside: Callable[[], object] | None = None

    def allows_fork(self) -> bool:
        """True in a command that has only just started, on Linux."""
        is_fresh = threading.active_count() == 1 and sys.modules.keys().isdisjoint(
            _UNSAFE_ONCE_USED
        )
        return bool(self.modules) and sys.platform == "linux" and is_fresh


class ForkedWorkers(ProcessPoolExecutor):
    def __init__(self, size: int, warm_up: WarmUp, start: Callable[[], None]) -> None:
        fork = multiprocessing.get_context("fork")
        (helper := fork.Process(target=warm_up.beside, daemon=True)).start()
        for module in warm_up.modules:
            importlib.import_module(module)
        helper.join()
        super().__init__(size, fork, start)
        # A worker's collector would otherwise touch, and so copy, every page of the modules.
        gc.freeze()
        # The first task starts all workers, which must be now, while there is one thread.
        self.submit(int)
        gc.unfreeze()

    def shutdown(self, wait: bool = True, *, kill_workers: bool = False, **options: Any) -> None:
        for process in list((self._processes or {}).values()) if kill_workers else ():
            process.kill()
        super().shutdown(wait, **options)
