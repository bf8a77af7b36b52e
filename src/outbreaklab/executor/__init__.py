"""Mapping work over local processes or a Ray cluster. See docs/clusters.md."""

from outbreaklab.executor.pools import Executor, Lost, Pool

__all__ = ["Executor", "Lost", "Pool"]
