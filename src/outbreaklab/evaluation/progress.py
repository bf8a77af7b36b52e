"""Telling whoever watches, such as the web page, which model a run has reached."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Watcher = Callable[[str, float], object]
"""Called with the name of the step that begins, and the share of steps that are done."""

_WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    token = _WATCHER.set(watcher)
    try:
        yield
    finally:
        _WATCHER.reset(token)


def announced(steps: Mapping[str, T]) -> Iterator[tuple[str, T]]:
    """The items of `steps`, each announced as it begins."""
    for done, (name, step) in enumerate(steps.items()):
        if watcher := _WATCHER.get():
            watcher(name, done / len(steps))
        yield name, step
