"""Epidemic forecasting experiments.

`forecast` and `backtest` work on a DataFrame. The commands are functions in `outbreaklab.api`.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from outbreaklab.api.frames import backtest, forecast

__all__ = ["backtest", "forecast"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("outbreaklab.api.frames"), name)
