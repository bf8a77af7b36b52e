"""A grid of 20 configs in two sizes, from the start of the process to its end."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

from benchmarks import plain_stack
from benchmarks.folds import our_words, table_for
from benchmarks.plain_stack import Settings
from benchmarks.timing import row, scratch_folder, shared_out, timed

GRID = {"lr": "0.0005,0.001,0.002,0.004,0.008", "weight_decay": "0.0,0.01,0.1,1.0"}
SIZES = [Settings(folds=5, seeds=1, epochs=15), Settings(seeds=1)]


def _run(*words: str) -> str:
    return subprocess.run(
        [sys.executable, *words], check=True, capture_output=True, text=True
    ).stdout


def ours(settings: Settings) -> float:
    grid = [f"model.{name}={values}" for name, values in GRID.items()]
    _run("-m", "outbreaklab", "run", "-m", *our_words(settings), *grid, "out=sweep")
    return pd.read_csv("sweep/leaderboard.csv").query("model_id == 'mlp'")["mae"].min()


def plain(settings: Settings) -> float:
    fixed = [f"{name}={getattr(settings, name)}" for name in ("folds", "seeds", "epochs")]

    def part(number: int, grid: list[str]) -> str:
        # A store for each process, since two that create one at once corrupt it.
        own = [f"store=plain{number}.db", f"hydra.sweep.dir=multirun{number}"]
        return _run(plain_stack.__file__, "-m", *fixed, *own, *grid)

    with ThreadPoolExecutor(len(grids := shared_out(GRID))) as threads:
        printed = "".join(threads.map(part, range(len(grids)), grids))
    return min(map(float, re.findall(r"^mae (.+)$", printed, re.MULTILINE)))


def measure() -> list[dict]:
    rows = []
    for settings in SIZES:
        with scratch_folder():
            table_for(settings, 25)
            case = f"20-config sweep, {settings.folds} folds, {settings.epochs} epochs"
            timings = timed(ours, settings), timed(plain, settings)
        rows.append(row(case, "Hydra multirun, plain stack, a process per core", 4, *timings))
    return rows
