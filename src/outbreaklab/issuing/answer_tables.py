"""The tables of an issued forecast's answers, with the keys of its summary."""

from dataclasses import replace

import numpy as np
import pandas as pd

from outbreaklab.core import Forecast
from outbreaklab.core.forecast import TASK_KEYS
from outbreaklab.derived.outlook import Outlook
from outbreaklab.derived.paths import quantiles_of
from outbreaklab.issuing.issued import Issued

_ASSUMPTION = (
    "what_if.csv and averted.csv hold assumptions and no forecasts. They leave out the immunity "
    "that averted cases would have given, so they suit weeks and not seasons."
)


def answer_tables(issued: Issued) -> dict[str, pd.DataFrame]:
    """By file name, those that were asked for or that the data allows."""
    answers, keys = issued.answers, issued.distribution.tasks[TASK_KEYS]
    by_task = {"intensity": answers.bands(), "occupancy": answers.beds()}
    tables = {name: keys.merge(own) for name, own in by_task.items() if own is not None}
    if answers.reproduction is not None:
        tables["reproduction"] = answers.reproduction
    if answers.averted is not None:
        scenarios = scenario_forecasts(issued).items()
        summaries = (issued.summary(*own).assign(scenario=name) for name, own in scenarios)
        tables |= {"what_if": pd.concat(summaries), "averted": answers.averted}
    return tables


def answer_notes(issued: Issued) -> list[str]:
    answers, names = issued.answers, np.array(issued.outlook.completed.titles)
    assumed = [_ASSUMPTION] if answers.scenarios else []
    return [*answers.season_notes(names), *answers.bed_notes(names), *assumed]


def scenario_forecasts(issued: Issued) -> dict[str, tuple[Forecast, Outlook]]:
    """Each scenario's quantiles, and its paths.

    The forecast's own quantiles are exact, and those of paths are not. So the former are moved as the
    latter are, and a scenario that changes nothing gives the forecast itself.
    """
    forecast, outlook, known = issued.distribution, issued.outlook, issued.snapshot.known
    rows, steps = outlook.cells_of(forecast.tasks)
    drawn = (rows >= 0) & (steps >= 0)

    def of_paths(own: Outlook) -> np.ndarray:
        return quantiles_of(own.as_reported(), forecast.levels)[rows[drawn], steps[drawn]]

    plain, made = of_paths(outlook), {}
    for name, (_, changed) in issued.answers.scenarios.items():
        own, quantiles = of_paths(changed), forecast.quantiles.copy()
        ratio = np.divide(own, plain, out=np.ones_like(own), where=plain > 0)
        quantiles[drawn] = own + (quantiles[drawn] - plain) * np.minimum(ratio, 1)
        quantiles = known.bounded(np.sort(quantiles), known.rows_of(forecast.tasks))
        made[name] = replace(forecast, quantiles=quantiles), changed
    return made
