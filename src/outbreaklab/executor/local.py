"""Worker processes on this machine."""

import os
import pickle
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from concurrent.futures.process import BrokenProcessPool
from functools import cache, partial
from itertools import islice
from typing import Any

from joblib.externals import loky
from tqdm.auto import tqdm

from outbreaklab.executor.pools import Lost, Pool

THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
    *("VECLIB_MAXIMUM_THREADS", "NUMEXPR_NUM_THREADS"),
)
_packed_context = b""


def cores() -> int:
    """The cores that this process may use, within its container's quota."""
    return loky.cpu_count()


class LocalPool(Pool):
    """Workers start afresh: a fork of a process that has used OpenMP hangs when it uses it again."""

    def __init__(self, context: Any, size: int) -> None:
        # As bytes, a worker takes it at once, and the next starts while the first one imports.
        self.size, self.packed = size, pickle.dumps(context)
        self._newest: Future[Any] | None = None
        # Loky replaces a worker that has grown, as by a late import of torch, and loses no task.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
        self.processes = self._started()

    def _started(self) -> Any:
        share = max(1, cores() // self.size)
        asked = {name: os.environ.get(name, "") for name in THREAD_VARIABLES}
        limits = {k: min(share, int(v)) if v.isdigit() else share for k, v in asked.items()}
        variables = {name: str(limit) for name, limit in limits.items()} | {"TQDM_DISABLE": "1"}
        start = partial(_start_worker, self.packed, os.getpid())
        return loky.ProcessPoolExecutor(self.size, initializer=start, env=variables)

    def _submit[T, R](self, function: Callable[[Any, T], R], task: T) -> Future[R]:
        try:
            self._newest = self.processes.submit(_call, function, task)
            return self._newest
        except BrokenProcessPool as error:
            refused: Future[R] = Future()
            refused.set_exception(error)
            return refused

    def map[T, R](
        self, function: Callable[[Any, T], R], tasks: Sequence[T]
    ) -> Iterator[tuple[int, R | Lost]]:
        return self._begun(list(range(len(tasks))), function, tasks)

    def _begun[T, R](
        self, indices: list[int], function: Callable[[Any, T], R], tasks: Sequence[T]
    ) -> Iterator[tuple[int, R | Lost]]:
        # No more at once than loky's queue of calls holds: see `close`.
        submissions = ((self._submit(function, tasks[index]), index) for index in indices)
        return self._collect(dict(islice(submissions, 2 * self.size)), submissions, function, tasks)

    def _collect[T, R](
        self,
        futures: dict[Future[R], int],
        later: Iterator[tuple[Future[R], int]],
        function: Callable[[Any, T], R],
        tasks: Sequence[T],
    ) -> Iterator[tuple[int, R | Lost]]:
        cut_short = []
        while futures:
            index = futures.pop(future := next(as_completed(futures)))
            futures.update(islice(later, 1))
            try:
                yield index, future.result()
            except BrokenProcessPool:
                cut_short.append(index)
        if not cut_short:
            return
        # One death fails every open task. Those that had begun run alone, to find the cause.
        self._restart()
        cut_short.sort()
        for index in cut_short[: self.size]:
            try:
                yield index, self._submit(function, tasks[index]).result()
            except BrokenProcessPool:
                self._restart()
                yield index, Lost()
        yield from self._begun(cut_short[self.size :], function, tasks)

    def _restart(self) -> None:
        self.close()
        self.processes = self._started()

    def close(self) -> None:
        # Loky's manager fails if it is shut down with a task that it has not yet queued.
        while self._newest and not (self._newest.running() or self._newest.done()):
            time.sleep(0.001)
        self.processes.shutdown(kill_workers=True)


def _start_worker(packed: bytes, parent: int) -> None:
    global _packed_context
    _packed_context = packed
    # tqdm's own lock is a named semaphore, which a worker that is killed would leave behind.
    tqdm.set_lock(threading.RLock())
    _end_with(parent)


def _end_with(parent: int) -> None:
    """Ctrl-C is for the parent to handle. After its `kill -9`, nothing may go on writing."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@cache
def _context() -> Any:
    return pickle.loads(_packed_context)


def _call[T, R](function: Callable[[Any, T], R], task: T) -> R:
    return function(_context(), task)
