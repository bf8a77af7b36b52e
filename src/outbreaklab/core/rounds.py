"""The calendar of a forecast hub."""

from dataclasses import dataclass

import numpy as np

from outbreaklab.core.storage import Storable


@dataclass(frozen=True, eq=False, kw_only=True)
class Rounds(Storable):
    """When a hub asks for forecasts, and of what.

    Args:
        column: The hub's name for the round date, such as `reference_date` or `origin_date`.
        cutoffs: For each of `dates`, the last day of publication that the round may use.
        deadlines: The same as `tasks.json` has it, which is earlier where a release came late.
        lag: Days from the newest value that a round normally has to the round date.
        offset: A target date is the round date + `offset` days + `horizon` steps.
    """

    column: str
    dates: np.ndarray
    cutoffs: np.ndarray
    deadlines: np.ndarray | None = None
    lag: int
    offset: int
    horizons: tuple[int, ...]
    levels: tuple[float, ...]
