"""Runs every benchmark beside its peer: python -m benchmarks [NAME ...]"""

import importlib
import sys

import pandas as pd

import outbreaklab.tracking  # noqa: F401  (turns MLflow's telemetry off for the peers too)
from benchmarks.timing import scratch_folder

CASES = ("folds", "backtest", "scoring", "sweep", "search", "networks")


def main() -> None:
    rows = []
    for name in sys.argv[1:] or CASES:
        module = importlib.import_module(f"benchmarks.{name}")
        print(f"Running {name}...", file=sys.stderr, flush=True)
        with scratch_folder():
            rows += module.measure()
    table = pd.DataFrame(rows)
    table.insert(4, "speed_up", table["peer_seconds"] / table["ours_seconds"])
    print(table.assign(met=table["speed_up"] >= table["target"]).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
