"""Independent fits side by side in one process.

Libraries that split each small operation over threads gain little, and become many times slower
once another program wants a core. So a fit gets one thread, and several fits run at once.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from outbreaklab.executor.local import cores


def thread_share() -> int:
    """The cores of this process, which in a worker are its share of the machine's."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores(), int(asked))) if asked.isdigit() else cores()


def in_threads[T, R](
    function: Callable[[T, threading.Event], R], tasks: Sequence[T], threads: int
) -> list[R]:
    """`function(task, abandoned)` for each task. After Ctrl-C or a fault, `abandoned` is set."""
    abandoned = threading.Event()
    if min(threads, len(tasks)) <= 1:
        return [function(task, abandoned) for task in tasks]
    with ThreadPoolExecutor(threads) as pool:
        try:
            return list(pool.map(function, tasks, [abandoned] * len(tasks)))
        finally:
            abandoned.set()
