"""A second process, which takes slow imports and side work off a command's own core.

Only the command line starts it. Without it, each piece of work is done in the calling process.
"""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

from outbreaklab.errors import UserError
from outbreaklab.executor.forking import can_fork, end_with
from outbreaklab.executor.pools import Lost
from outbreaklab.executor.threads import thread_share

Ts = TypeVarTuple("Ts")
R = TypeVar("R")

_SECONDS_TO_CLEAN_UP = 10


class _Helper:
    """Does its tasks in turn. It uses no thread here, so that workers can still be forked."""

    def __init__(self) -> None:
        fork = multiprocessing.get_context("fork")
        self.pipe, theirs = fork.Pipe()
        self.owner, self.sent, self.answers = os.getpid(), 0, list[Any]()
        self.prepared: list[object] = []
        self.process = fork.Process(
            target=_serve, args=(theirs, self.pipe, self.owner), daemon=True
        )
        self.process.start()
        theirs.close()

    def start(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> int:
        self.sent += 1
        with self._stopped_on_error():
            # Answers that no one has asked for would fill the pipe, and block both ends.
            while self.pipe.poll():
                self.answers.append(self.pipe.recv())
            self.pipe.send((dict(os.environ), Path.cwd(), function, arguments))
        return self.sent - 1

    def result(self, number: int) -> Any:
        with self._stopped_on_error():
            while len(self.answers) <= number:
                self.answers.append(self.pipe.recv())
        if isinstance(answer := self.answers[number], Exception):
            raise answer
        return answer

    @contextmanager
    def _stopped_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.stop()
            if isinstance(error, EOFError | OSError):
                raise UserError(f"The command stopped: {Lost().reason}.") from error
            raise

    def stop(self) -> None:
        """Interrupt any task as Ctrl-C would, and give it time to clean up."""
        if self.pipe.closed:
            return
        self.pipe.close()
        if self.sent > len(self.answers) and self.process.is_alive():
            os.kill(self.process.pid or 0, signal.SIGUSR1)
            self.process.join(_SECONDS_TO_CLEAN_UP)
        self.process.kill()
        self.process.join()


_helper: _Helper | None = None


def _serve(pipe: Connection, owners_end: Connection, owner: int) -> None:
    owners_end.close()
    with suppress(KeyboardInterrupt, EOFError, OSError):
        end_with(owner)
        while True:
            # Users' own code may have set MLflow's address or credentials since the fork.
            variables, folder, function, arguments = pipe.recv()
            os.environ.update(variables)
            os.chdir(folder)
            # Between tasks, the signal just ends this process.
            signal.signal(signal.SIGUSR1, signal.default_int_handler)
            try:
                answer = function(*arguments)
            except Exception as error:
                error.add_note(f"In the background process:\n{traceback.format_exc()}")
                answer = error
            signal.signal(signal.SIGUSR1, signal.SIG_DFL)
            pipe.send(answer)


def _running() -> _Helper | None:
    """A forked worker inherits the variable, but not the helper."""
    is_own = _helper and _helper.owner == os.getpid()
    in_turn = threading.current_thread() is threading.main_thread()
    return _helper if _helper and is_own and in_turn and not _helper.pipe.closed else None


@contextmanager
def background_process() -> Iterator[None]:
    """Offer the process to the functions below, if there is a core to spare and forking is safe."""
    global _helper
    _helper = _Helper() if can_fork() and thread_share() > 1 else None
    try:
        yield
    finally:
        dismiss()


def dismiss() -> None:
    """Do all further work in this process."""
    if helper := _running():
        helper.stop()


def prepare(function: Callable[[*Ts], object], *arguments: *Ts) -> None:
    """Start, once, work that only makes later work quicker. It may not be done, and faults are dropped."""
    if (helper := _running()) and (function, arguments) not in helper.prepared:
        helper.prepared.append((function, arguments))
        helper.start(function, arguments)


def call(function: Callable[[*Ts], R], *arguments: *Ts) -> R:
    """The function's result, from the process that has its libraries loaded."""
    helper = _running()
    return helper.result(helper.start(function, arguments)) if helper else function(*arguments)


@contextmanager
def meanwhile(function: Callable[[*Ts], object], *arguments: *Ts) -> Iterator[None]:
    """Run the function beside the block, which ends only once both have."""
    if not (helper := _running()):
        function(*arguments)
        yield
        return
    number = helper.start(function, arguments)
    try:
        yield
    except BaseException:
        helper.stop()
        raise
    helper.result(number)
