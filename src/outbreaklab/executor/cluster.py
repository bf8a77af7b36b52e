"""Workers on a running Ray cluster, which need not share a disk with this machine."""

import logging
import os
import pickle
import socket
import sys
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from outbreaklab.core.workspace import install_sources, workspace_sources
from outbreaklab.errors import UserError, missing_extra
from outbreaklab.executor.local import THREAD_VARIABLES
from outbreaklab.executor.pools import Lost, Pool

_RETRIES = 3
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_contexts: dict[str, Any] = {}


class RayPool(Pool):
    shares_disk = False

    def __init__(
        self, context: Any, address: str | None, workers: int | None, gpus: float | Literal["auto"]
    ) -> None:
        self.ray, self.own_connection = _connected(address or os.environ.get("RAY_ADDRESS"))
        self.workers = workers
        resources = self.ray.cluster_resources()
        gpus = min(1, resources.get("GPU", 0)) if gpus == "auto" else gpus
        if gpus > resources.get("GPU", 0):
            if self.own_connection:
                self.ray.shutdown()
            raise UserError(
                "The Ray cluster has no GPU for these tasks. Set model.accelerator=cpu or auto."
            )
        self.size = workers or max(
            1, int(resources["GPU"] / gpus if gpus else resources.get("CPU", 1))
        )
        self.token = uuid.uuid4().hex
        self.packed = self.ray.put((workspace_sources(list(sys.modules)), pickle.dumps(context)))
        # Ray reruns a task whose worker or node died, but not one that raised.
        self.call = self.ray.remote(num_cpus=1, num_gpus=gpus, max_retries=_RETRIES)(_call)
        self.running: dict[Any, int] = {}

    def map[T, R](
        self, function: Callable[[Any, T], R], tasks: Sequence[T]
    ) -> Iterator[tuple[int, R | Lost]]:
        waiting = deque(enumerate(tasks))
        self._start(function, waiting)
        return self._collect(function, waiting)

    def _start[T, R](self, function: Callable[[Any, T], R], waiting: deque[tuple[int, T]]) -> None:
        while waiting and not (self.workers and len(self.running) >= self.workers):
            index, task = waiting.popleft()
            # Inside a list, the context is fetched only by workers that do not have it yet.
            work = pickle.dumps((function, task))
            self.running[self.call.remote(self.token, [self.packed], work)] = index

    def _collect[T, R](
        self, function: Callable[[Any, T], R], waiting: deque[tuple[int, T]]
    ) -> Iterator[tuple[int, R | Lost]]:
        errors = self.ray.exceptions
        while self.running:
            (done,), _ = self.ray.wait(list(self.running))
            index = self.running.pop(done)
            self._start(function, waiting)
            try:
                result = self.ray.get(done)
            except errors.RayTaskError as error:
                raise error.cause from error
            except errors.WorkerCrashedError, errors.NodeDiedError, errors.OutOfMemoryError:
                result = Lost()
            except errors.RayError as error:
                raise UserError(
                    f"The Ray cluster failed ({type(error).__name__}). Once it is up, run the same "
                    "command to resume."
                ) from error
            yield index, result

    def close(self) -> None:
        for task in self.running:
            self.ray.cancel(task, force=True)
        if self.own_connection:
            self.ray.shutdown()


def _connected(address: str | None) -> tuple[Any, bool]:
    """Ray, and whether the connection is new. A cluster is never started from here."""
    host, _, port = (address or "").rpartition(":")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if host.strip("[]") in _LOOPBACK:
        # Otherwise Ray swaps loopback for the address that routes to a public name server.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    try:
        import ray
    except ImportError as error:
        raise missing_extra("executor=ray", "ray") from error
    if ray.is_initialized():
        return ray, False
    if not (host and port.isdigit()):
        raise UserError(
            "executor=ray needs a running cluster. Add executor.address=HOST:PORT, or set RAY_ADDRESS."
        )
    try:
        # Ray itself would keep trying for minutes.
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, OverflowError, RuntimeError, ray.exceptions.RayError) as error:
        reason = " ".join(str(error).split())[:200]
        raise UserError(
            f"Cannot join the Ray cluster at {address}: {reason}. Check executor.address, and that "
            "this machine is one of its nodes."
        ) from error
    return ray, True


def _call(token: str, packed: list[Any], work: bytes) -> Any:
    if token not in _contexts:
        import ray
        from threadpoolctl import threadpool_limits

        os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
        threadpool_limits(1)
        modules, context = ray.get(packed[0])
        install_sources(modules)
        _contexts.clear()
        _contexts[token] = pickle.loads(context)
    function, task = pickle.loads(work)
    return function(_contexts[token], task)
