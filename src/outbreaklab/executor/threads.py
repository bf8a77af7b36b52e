"""Independent fits side by side in one process.

Libraries that split each small operation over threads gain little, and become many times slower
once another program wants a core. So a fit gets one thread, and several fits run at once.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
from threadpoolctl import threadpool_limits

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


def in_chunks(
    fit: Callable[[slice], np.ndarray], series: int, size: int, axis: int = 1
) -> np.ndarray:
    """`fit` of `size` series at a time, side by side, joined along `axis`."""
    chunks = [slice(first, first + size) for first in range(0, series, size)]
    with threadpool_limits(1, "blas") if len(chunks) > 1 else nullcontext():
        found = in_threads(lambda chunk, _: fit(chunk), chunks, thread_share())
    return np.concatenate(found, axis)
