"""What the benchmarks share."""

import math
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outbreaklab.executor.local import cores


@contextmanager
def scratch_folder() -> Iterator[None]:
    """Work in an empty folder, from which new processes still find the benchmarks and the data."""
    root = str(Path(__file__).parents[1])
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [root, os.environ.get("PYTHONPATH")]))
    if mirror := os.environ.get("OUTBREAKLAB_DATA"):
        os.environ["OUTBREAKLAB_DATA"] = str(Path(mirror).resolve())
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def shared_out(grid: dict[str, str]) -> list[list[str]]:
    """A Hydra grid as one part for each core, cut along the axis that divides most evenly."""
    values = {name: own.split(",") for name, own in grid.items()}
    axis = min(values, key=lambda name: math.ceil(len(values[name]) / cores()) / len(values[name]))
    parts = (",".join(values[axis][n :: cores()]) for n in range(cores()))
    return [[f"{k}={v}" for k, v in (grid | {axis: part}).items()] for part in parts if part]


def use_fastest_threads(work: Callable[..., Any], *arguments: Any) -> None:
    """Leave torch with one thread or all, whichever does a peer's trial `work` sooner."""
    import torch

    seconds = {}
    for threads in (1, cores()):
        torch.set_num_threads(threads)
        seconds[threads] = min(timed(work, *arguments)[0] for _ in range(2))
    torch.set_num_threads(min(seconds, key=seconds.__getitem__))


def row(
    case: str, peer: str, target: float, ours: tuple[float, float], theirs: tuple[float, float]
) -> dict:
    """`ours` and `theirs` are pairs of seconds and score."""
    return {
        "case": case,
        "peer": peer,
        "ours_seconds": ours[0],
        "peer_seconds": theirs[0],
        "target": target,
        "ours_score": ours[1],
        "peer_score": theirs[1],
    }


def write_table(rows: int, columns: int, path: str) -> None:
    """A noisy nonlinear target of the last three columns."""
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(rows, columns))
    target = inputs[:, -1] + np.tanh(inputs[:, -2]) - 0.5 * inputs[:, -3] + rng.normal(0, 0.3, rows)
    pd.DataFrame(inputs).add_prefix("x").assign(y=target).to_csv(path, index=False)
