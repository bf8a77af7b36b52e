"""The default forecaster a year ahead, in onsets and at Christmas.

    OUTBREAKLAB_DATA=MIRROR python -m benchmarks.seasons [PART ...]

The mirror needs `hubs/`, `contests/` and `corpus/`. Each part writes `experiments/PART.csv`.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.parts import write_parts
from outbreaklab.config.compose import compose
from outbreaklab.core.calendar import days_from_christmas
from outbreaklab.jobs.job import Job
from outbreaklab.runs.experiment import evaluate
from outbreaklab.suites.suite import read_suites

RIVALS = ["seasonal_naive", "climatology"]
# Sets that no weights saw, each with five years or more before its first origin.
SEASONAL_SETS = [
    ("fr_sentinelles", "ILI incidence", "2010-01-01", "2018-09-30"),
    ("hu_chickenpox", "chickenpox cases", "2010-03-01", "2014-01-01"),
    ("de_noro_rota", "norovirus cases", "2016-01-01", "2016-12-24"),
    ("ca_rvdss", "rsv % positive", "2018-09-01", "2019-03-01"),
    ("br_dengue_weekly", "dengue cases", "2016-01-01", "2023-06-01"),
    ("dk_pertussis_1900_1937", "pertussis cases", "1925-01-01", "1936-12-01"),
    ("de_nrw_2001_2013", "influenza cases", "2010-06-01", "2012-05-01"),
    ("lk_dengue", "dengue cases", "2021-01-01", "2024-09-01"),
]


def year_ahead():
    for name, target, start, end in SEASONAL_SETS:
        weeks = (pd.Timestamp(end) - pd.Timestamp(start)).days // 7
        words = [
            *("data=csv", f"data.filter.target={target}", "model=ensemble", "horizon=52"),
            f"data.path={Path(os.environ['OUTBREAKLAB_DATA'], 'corpus', name)}.parquet",
            *(f"cv.start={start}", f"cv.end={end}", f"cv.stride={weeks // 10 | 1}"),
            f"score.horizons={list(range(13, 53))}",
            f"rivals=[{','.join(RIVALS)}]",
        ]
        board = evaluate(Job(compose(words))).result.tables["leaderboard"].set_index("model_id")
        ratios = (
            board.loc["ensemble", ["wis", "log_wis"]] / board.loc[RIVALS, ["wis", "log_wis"]].min()
        )
        yield {"dataset": name, "better_rival": board.loc[RIVALS, "wis"].idxmin()} | dict(
            ratios.add_prefix("relative_"), **board.loc["ensemble", ["tasks", "coverage_95"]]
        )


def coverage():
    for bed in read_suites(["hubs", "contests"]):
        scored = evaluate(Job(compose([*bed.words(), "model=ensemble"]))).scored
        own = scored[scored["model_id"] == "ensemble"]
        days = days_from_christmas(own["target_end_date"].to_numpy("datetime64[D]").astype(int))
        weeks = {"all": np.ones(len(own), bool), "christmas": (days >= 0) & (days < 14)}
        for name, chosen in (weeks | {"onset": own["phase"] == "onset"}).items():
            covered = own.loc[chosen, "coverage_95"]
            yield {
                "bed": bed.bed,
                "weeks": name,
                "tasks": len(covered),
                "coverage_95": covered.mean(),
            }


if __name__ == "__main__":
    write_parts(year_ahead, coverage)
