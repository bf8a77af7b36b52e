"""Mean WIS from a long table of a million tasks and 23 quantiles."""

import numpy as np
import pandas as pd
import scoringrules

from benchmarks.timing import row, timed
from outbreaklab.core.forecast import HUB_LEVELS, TASK_KEYS, Forecast
from outbreaklab.scoring.quantile import wis

TASKS = ["location", "reference_date", "horizon"]


def ours(rows: pd.DataFrame, truth: pd.Series) -> float:
    forecasts = Forecast.from_long(rows, TASK_KEYS)
    observed = forecasts.tasks.join(truth, TASKS)["observed"].to_numpy()
    return wis(observed, forecasts.quantiles, np.array(forecasts.levels)).mean()


def pivot(rows: pd.DataFrame, truth: pd.Series) -> float:
    wide = rows.pivot(index=TASK_KEYS, columns="output_type_id", values="value")
    observed = wide.index.to_frame(index=False).join(truth, TASKS)["observed"].to_numpy()
    return scoringrules.crps_quantile(
        observed, wide.to_numpy(), wide.columns.to_numpy(), backend="numpy"
    ).mean()


def measure() -> list[dict]:
    rng = np.random.default_rng(0)
    axes = [
        [f"{n:04}" for n in range(1000)],
        pd.date_range("2020-01-04", periods=250, freq="7D"),
        range(4),
    ]
    index = pd.MultiIndex.from_product(axes, names=TASKS)
    tasks = index.to_frame(index=False).assign(target="cases")
    tasks["target_end_date"] = tasks["reference_date"] + pd.to_timedelta(7 * tasks["horizon"], "D")
    rows = Forecast(tasks, np.sort(rng.gamma(9, 10, (len(tasks), 23))), HUB_LEVELS).to_long()
    truth = pd.Series(rng.gamma(9, 10, len(tasks)), index, name="observed")
    timings = timed(ours, rows, truth), timed(pivot, rows, truth)
    return [row("WIS of 23 million rows", "pandas pivot, scoringrules", 5, *timings)]
