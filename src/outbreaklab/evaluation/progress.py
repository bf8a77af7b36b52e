"""Telling whoever watches, such as the web page, how far a run has come."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Watcher = Callable[[float], object]
"""Called with the share of the work that is done. It may stop the run by raising."""

_WATCHER: ContextVar[Watcher] = ContextVar("watcher", default=lambda share: None)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    token = _WATCHER.set(watcher)
    try:
        watcher(0)
        yield
    finally:
        _WATCHER.reset(token)


def _within(whole: Watcher, number: int, count: int) -> Watcher:
    return lambda share: whole((number + share) / count)


def part(number: int, count: int) -> AbstractContextManager[None]:
    """A block that is one of `count` equal parts of the present work, numbered from 0."""
    return watched_by(_within(_WATCHER.get(), number, count))


def announced[T](steps: Collection[T]) -> Iterator[T]:
    """Each step as an equal part of the present work."""
    # Not `part`: after a fault, an abandoned generator would restore the watcher much too late.
    whole = _WATCHER.get()
    for number, step in enumerate(steps):
        _WATCHER.set(_within(whole, number, len(steps)))
        whole(number / len(steps))
        yield step
    _WATCHER.set(whole)
