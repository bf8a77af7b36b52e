"""Runs every benchmark beside its peer: python -m benchmarks [NAME ...]"""

import importlib
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import pandas as pd

import outbreaklab.tracking  # noqa: F401  (turns MLflow's telemetry off for the peers too)

CASES = ("folds", "backtest", "scoring", "sweep", "search", "networks")


def main() -> None:
    root = str(Path(__file__).parents[1])
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [root, os.environ.get("PYTHONPATH")]))
    if mirror := os.environ.get("OUTBREAKLAB_DATA"):
        os.environ["OUTBREAKLAB_DATA"] = str(Path(mirror).resolve())
    rows = []
    for name in sys.argv[1:] or CASES:
        module = importlib.import_module(f"benchmarks.{name}")
        print(f"Running {name}...", file=sys.stderr, flush=True)
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            rows += module.measure()
    table = pd.DataFrame(rows)
    table.insert(4, "speed_up", table["peer_seconds"] / table["ours_seconds"])
    print(table.assign(met=table["speed_up"] >= table["target"]).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
