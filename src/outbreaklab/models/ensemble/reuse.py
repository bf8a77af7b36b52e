"""Sharing members' fits and forecasts between ensembles that only pool them differently.

A search over weights and calibration then costs one fit in all, and not one for each trial.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
_KEPT: ContextVar[dict[Hashable, Any] | None] = ContextVar("kept", default=None)


@contextmanager
def reusing(kept: dict[Hashable, Any]) -> Iterator[None]:
    """Within this block, ensembles look up their costly steps in `kept`, and add to it."""
    token = _KEPT.set(kept)
    try:
        yield
    finally:
        _KEPT.reset(token)


def reused(work: Callable[[], T], key: Callable[[], Hashable]) -> T:
    kept = _KEPT.get()
    if kept is None:
        return work()
    if (name := key()) not in kept:
        kept[name] = work()
    return kept[name]
