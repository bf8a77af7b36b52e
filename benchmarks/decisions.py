"""Alarms beside the improved Farrington method, and intensity bands and onsets on real seasons.

    OUTBREAKLAB_DATA=MIRROR python -m benchmarks.decisions [PART ...]

`alarms` needs `Rscript` with the package `surveillance`. Each part writes `experiments/PART.csv`.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import outbreaklab
from benchmarks.parts import write_parts
from outbreaklab.core import WEEKLY, Panel
from outbreaklab.derived.intensity import BAND_CHANCES, BANDS, THRESHOLDS
from outbreaklab.derived.unusual import Alarms

WEEKS, JUDGED, SERIES = 6 * 52, 16, 500
REAL = ("de_noro_rota", "hu_chickenpox", "lk_dengue", "sg_bulletin", "br_dengue_weekly")
SEASONS = [
    ("fr_sentinelles", "ILI incidence", "2012-11-01", "2019-03-31"),
    ("ca_rvdss", "flu % positive", "2018-10-15", "2020-02-28"),
    ("de_noro_rota", "rotavirus cases", "2016-11-01", "2017-05-31"),
]


def corpus(name):
    rows = pd.read_parquet(Path(os.environ["OUTBREAKLAB_DATA"], "corpus", f"{name}.parquet"))
    return rows.assign(date=pd.to_datetime(rows["date"]))


def planted(rng, deviation, starts):
    """Outbreaks of 2 to 10 standard deviations, spread over a few weeks as in Noufaily et al. (2013)."""
    cases = np.zeros((len(starts), WEEKS + 52))
    for row, start in enumerate(starts):
        size = rng.poisson(rng.uniform(2, 10) * deviation[row, start])
        np.add.at(cases[row], start + rng.lognormal(0, 0.5, size).astype(int), 1)
    return cases[:, :WEEKS]


def simulated(rng):
    """Counts with seasons, trends, overdispersion and four earlier outbreaks, and their deviations."""
    time, shape = np.arange(WEEKS), (SERIES, 1)
    logs = rng.uniform(-1, 5.5, shape) + rng.choice([0, 0.001, 0.0025], shape) * time
    for turns in (1, 2):
        wave = np.cos(2 * np.pi * (turns * time / 52.18 + rng.random(shape)))
        logs = logs + rng.choice([0, 0.3, 0.8], shape) / turns * wave
    mean, excess = np.exp(logs), rng.choice([1e-6, 0.5, 1, 4], shape)
    counts, deviation = (
        rng.negative_binomial(mean / excess, 1 / (1 + excess)),
        np.sqrt(mean * (1 + excess)),
    )
    earlier = (planted(rng, deviation, rng.integers(WEEKS - 52, size=SERIES)) for _ in range(4))
    return counts + sum(earlier), deviation


def real(rng):
    """Stretches of real counts, and the deviation of each week from the mean of its neighbours."""
    pieces = []
    for name in REAL:
        table = corpus(name).pivot_table("value", ["target", "location"], "date").to_numpy()
        own = np.lib.stride_tricks.sliding_window_view(table, WEEKS, axis=1)
        rows, times = np.nonzero(np.isfinite(own).all(axis=2) & (own.mean(axis=2) > 0.3))
        picks = rng.choice(len(rows), SERIES // len(REAL), replace=False)
        pieces.append(own[rows[picks], times[picks]])
    counts = np.concatenate(pieces).round()
    squares = pd.DataFrame(np.diff(counts, 2).T ** 2 / 6).rolling(27, 1, center=True).mean().T
    return counts, np.sqrt(np.pad(squares, [(0, 0), (1, 1)], "edge").clip(min=0.3))


def farrington(counts):
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "counts.csv"), Path(folder, "alarms.csv")
        pd.DataFrame(counts.T.astype(int)).to_csv(given, index=False)
        script = Path(__file__).with_name("farrington.R")
        subprocess.run(["Rscript", script, given, str(JUDGED), found], check=True)
        return pd.read_csv(found).to_numpy().T == 1


def p_values(counts):
    series = pd.DataFrame({"location": np.arange(len(counts)).astype(str), "target": "cases"})
    made = []
    for end in range(WEEKS - JUDGED + 1, WEEKS + 1):
        cube = counts[:, :end, None].astype(float)
        panel = Panel(
            name="", series=series, start=np.datetime64("2010-01-02"), calendar=WEEKLY, cube=cube
        )
        made.append(Alarms.of(panel, np.ones(cube.shape[:2]), np.zeros(cube.shape[:2])).p_value)
    return np.transpose(made)


def judged(flags, outbreak):
    """A week is in an outbreak from its first case to its last. The delay is that of those found."""
    begun = outbreak.cumsum(axis=1) > 0
    during = begun & (outbreak[:, ::-1].cumsum(axis=1)[:, ::-1] > 0)
    hits, real = flags & during, during.any(axis=1)
    found, delays = hits.any(axis=1), hits.argmax(axis=1) - begun.argmax(axis=1)
    return {
        "false_alarms": flags[~during].mean(),
        "found": found[real].mean(),
        "found_at_once": (found & (delays == 0))[real].mean(),
        "delay": delays[found].mean(),
        "outbreaks": real.sum(),
    }, during


def alarms(seed=2):
    for baselines in (simulated, real):
        counts, deviation = baselines(rng := np.random.default_rng(seed))
        outbreak = planted(rng, deviation, WEEKS - rng.integers(4, 9, len(counts)))
        counts, outbreak = counts + outbreak, outbreak[:, -JUDGED:]
        theirs, during = judged(farrington(counts), outbreak)
        ours = np.nan_to_num(p_values(counts), nan=1)
        limits = {"equal": np.quantile(ours[~during], theirs["false_alarms"]), "p < 0.01": 0.01}
        yield {"baselines": baselines.__name__, "method": "farrington"} | theirs
        for name, limit in limits.items():
            yield {"baselines": baselines.__name__, "method": name} | judged(
                ours < limit, outbreak
            )[0]


def chances_and_outcomes(rows, origin):
    """The bands' chances from one origin, with the band then, the band that came, and the onset."""
    made = outbreaklab.forecast(rows[rows["date"] <= origin], horizon=4)
    table = made.tables["intensity"].merge(made.outlook, on=["location", "target"])
    table = table.merge(rows.rename(columns={"date": "target_end_date"}))
    came = (table[["value"]].to_numpy() > table[list(THRESHOLDS)].to_numpy()).sum(axis=1)
    table = table.assign(came=came, then=table["intensity"].map(BANDS.index))
    return table.assign(began=table.groupby("location")["came"].cummax() > 0)


def bands():
    for name, target, start, end in SEASONS:
        rows = corpus(name).query(f"target == {target!r}")[["date", "location", "value"]]
        origins = pd.date_range(start, end, freq="21D")
        origins = origins[origins.month.isin([10, 11, 12, 1, 2, 3])]
        table = pd.concat(chances_and_outcomes(rows, origin) for origin in origins[-24:])
        below = table[BAND_CHANCES].cumsum(axis=1).to_numpy()
        came, then = (table[[own]].to_numpy() <= np.arange(len(BANDS)) for own in ("came", "then"))
        waiting = table[table["season_began"].isna()]
        yield {
            "dataset": name,
            "tasks": len(table),
            "rps": np.square(below - came).sum(axis=1).mean(),
            "naive_rps": (came != then).sum(axis=1).mean(),
            "onset_tasks": len(waiting),
            "onset_brier": np.square(waiting["p_begun"] - waiting["began"]).mean(),
            "naive_onset_brier": waiting["began"].mean(),
            "onset_chance": waiting["p_begun"].mean(),
        }


if __name__ == "__main__":
    write_parts(alarms, bands)
