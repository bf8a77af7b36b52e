"""Whole commands on small and large inputs, from process start to end: python -m benchmarks.commands

Prints each one's seconds, and the peak memory of its largest process. Needs Linux or macOS.
"""

import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import scratch_folder
from outbreaklab.config.compose import compose
from outbreaklab.hubs.submissions import submission_files
from outbreaklab.jobs.job import Job

_COPIES_OF_EACH_TEAM = 10
_PEAK_BYTES = 1 if sys.platform == "darwin" else 1024
_QUESTIONS = "generation_time=[5,2] what_if={masks:{transmission:0.8}} stay=[7,4] capacity=500"
_PEOPLE = (5_000, 1_000_000)
COMMANDS = [
    "run model=baseline",
    "run",
    "forecast data=flusight tracking=none",
    "forecast data=flusight",
    "run data=flusight model=ensemble cv.start=2024-10-01 cv.end=2025-06-01",
    "benchmark suite=hubs models=[foundation]",
    "tune model=ridge data.regions=2 horizon=1 cv.folds=3 plots=false search.trials=1000",
    *(
        f"score data=hub data.path={hub} 'data.target=wk inc flu hosp'"
        for hub in ("parquet", "csv")
    ),
    *(f"run data=csv data.path=300.parquet model={name}" for name in ("baseline", "three_layer")),
    *(
        f"run data=csv data.path=3000.parquet model={name}"
        for name in ("baseline", "mlp", "hybrid")
    ),
    *(
        f"forecast data=csv data.path={size}.parquet {asked}"
        for size in (10, 3000)
        for asked in ("", _QUESTIONS)
    ),
    *(
        command
        for size in (10, 300)
        for command in (
            f"forecast data=csv data.path={size}.parquet data.signals=[tests] data.holidays=US "
            f"out=signals{size}",
            f"explain from=signals{size}",
        )
    ),
    *(
        f"forecast data=csv data.path=people{size}.csv data.aggregate=count data.parent=province"
        for size in _PEOPLE
    ),
    "forecast data=csv data.path=10.parquet model=ridge register=cases@challenger out=challenger",
    "promote data=csv data.path=10.parquet model=models:/cases@challenger cv.folds=40",
    "diff challenger signals10",
]
CALLS = [
    *(f"forecast(pd.read_parquet('{size}.parquet')).outlook" for size in (10, 3000)),
    *(f"backtest(pd.read_parquet('{size}.parquet'), ['ensemble'])" for size in (10, 300)),
]


def write_panel(series: int, days: int = 1000) -> None:
    """Noisy daily waves with a weekly cycle, and a few days without a report."""
    rng, day = np.random.default_rng(1), np.arange(days)
    size, shift, period = (rng.uniform(*own, (series, 1)) for own in ((1, 6), (0, 200), (120, 300)))
    waves = np.exp(size) * (0.15 + np.sin(np.pi * (day + shift) / period) ** 2)
    means = waves * (1 + 0.2 * np.sin(2 * np.pi * day / 7)) * rng.gamma(20, 1 / 20, waves.shape)
    values = rng.poisson(means) * (rng.random(means.shape) > 0.002)
    wide = pd.DataFrame(values.T, pd.date_range("2021-01-01", periods=days, name="date"))
    rows = wide.add_prefix("L").melt(var_name="location", ignore_index=False).reset_index()
    rows["tests"] = rng.poisson(10 * np.roll(means, -5, axis=1)).ravel()
    rows.to_parquet(f"{series}.parquet")


def write_line_list(people: int) -> None:
    """A growing outbreak in 50 districts of five provinces, whose cases are reported some days late."""
    rng, export = np.random.default_rng(1), pd.Timestamp("2025-05-31")
    onset = export - pd.to_timedelta(rng.exponential(40, people).astype(int) % 200, "D")
    district = pd.Series(rng.integers(50, size=people))
    rows = pd.DataFrame({"date": onset, "location": district.map("D{}".format)})
    rows["province"] = (district // 10).map("P{}".format)
    rows["as_of"] = onset + pd.to_timedelta(rng.poisson(3, people), "D")
    rows[rows["as_of"] <= export].to_csv(f"people{people}.csv", index=False)


def write_hubs() -> None:
    """FluSight with ten copies of each of its teams, once in each format."""
    hub = Job(compose(["data=flusight"])).source.clone_with_forecasts(())
    for suffix in ("parquet", "csv"):
        for part in ("hub-config", "target-data", "auxiliary-data"):
            shutil.copytree(hub / part, Path(suffix, part), copy_function=shutil.copyfile)
        for team, files in submission_files(hub).items():
            for file in files:
                rows = (
                    pd.read_parquet(file)
                    if file.suffix == ".parquet"
                    else pd.read_csv(file, dtype=str)
                )
                first, *others = (
                    Path(
                        suffix, "model-output", f"{team}{n}", f"{file.name[:10]}-{team}{n}.{suffix}"
                    )
                    for n in range(_COPIES_OF_EACH_TEAM)
                )
                for path in (first, *others):
                    path.parent.mkdir(parents=True, exist_ok=True)
                getattr(rows, f"to_{suffix}")(first, index=False)
                for path in others:
                    path.hardlink_to(first)


def report(label: str, *arguments: str) -> None:
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{label} failed")
    gigabytes = usage.ru_maxrss * _PEAK_BYTES / 1e9
    print(f"{time.perf_counter() - started:6.1f} s {gigabytes:4.1f} GB  {label}", flush=True)


def main() -> None:
    with scratch_folder():
        write_hubs()
        for series in (10, 300, 3000):
            write_panel(series)
        for people in _PEOPLE:
            write_line_list(people)
        report("import torch", "-c", "import torch")
        for command in COMMANDS:
            report(command, "-m", "outbreaklab", *shlex.split(command))
        for call in CALLS:
            report(call, "-c", f"import outbreaklab, pandas as pd; outbreaklab.{call}")


if __name__ == "__main__":
    main()
