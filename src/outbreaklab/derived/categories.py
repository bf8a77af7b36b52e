"""Ordered categories of change, as probabilities that follow from a quantile forecast."""

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat

from outbreaklab.core import Panel
from outbreaklab.core.forecast import TASK_KEYS, Forecast
from outbreaklab.derived.probabilities import probability_above
from outbreaklab.errors import UserError, listed
from outbreaklab.options import options


@options
class RateChange:
    """Five categories of the change in a count since its newest value.

    Args:
        names: From the largest fall to the largest rise.
        limits: By horizon, the changes per 100,000 people that are no longer stable, and large.
        stable_count: Smaller changes in the count are stable, whatever the rate.
    """

    names: tuple[str, str, str, str, str]
    limits: dict[int, tuple[float, float]]
    stable_count: NonNegativeFloat = 0

    def bounds(self, tasks: pd.DataFrame, population: np.ndarray) -> np.ndarray:
        """The changes at which one category gives way to the next, shape (4, tasks)."""
        rates = np.array([self.limits[horizon] for horizon in tasks["horizon"]]).reshape(-1, 2)
        # Counts are whole, so a category begins half a count before its first one.
        stable, large = (
            np.ceil(np.maximum(rates * population[:, None] / 1e5, self.stable_count)).T - 0.5
        )
        return np.array([-large, -stable, stable, large])

    def rows(self, target: str, forecasts: Forecast, known: Panel) -> pd.DataFrame:
        """Hubverse rows of output type `pmf`."""
        forecasts = forecasts.take(forecasts.tasks["horizon"].isin(self.limits))
        series = known.rows_of(forecasts.tasks)
        population = known.series["population"].to_numpy()[series]
        if np.isnan(population).any():
            places = forecasts.tasks["location"][np.isnan(population)].unique()
            raise UserError(
                f"{target!r} needs the population of {listed(places)}, in the hub's locations.csv."
            )
        above = [
            probability_above(forecasts, known.last_value()[series] + change)
            for change in self.bounds(forecasts.tasks, population)
        ]
        chances = np.minimum.accumulate([np.ones(len(series)), *above, np.zeros(len(series))])
        tasks = forecasts.tasks[TASK_KEYS].take(np.arange(len(series)).repeat(len(self.names)))
        return tasks.assign(
            target=target,
            output_type="pmf",
            output_type_id=np.tile(self.names, len(series)),
            value=np.abs(np.diff(chances, axis=0)).T.ravel(),
        )
