"""Searches and sweeps against the plain scripts in search_peers.py, from process start to end.

python -m benchmarks.search         a 50-trial, 5-fold MLP search against Optuna + Lightning + MLflow
python -m benchmarks.search sweep   a 20-config, 5-fold sweep against a Hydra multirun
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.timing import row, shared_out
from outbreaklab.config.compose import compose
from outbreaklab.data.sources.download import Unavailable
from outbreaklab.executor.local import THREAD_VARIABLES, cores
from outbreaklab.jobs.job import Job

OURS = [sys.executable, "-m", "outbreaklab"]
PEERS = [sys.executable, str(Path(__file__).with_name("search_peers.py").resolve())]
TRIALS, SEEDS = 50, (0, 1, 2)
ONE_NETWORK = ["model=mlp", "model.members=1", "cv.refit_every=1"]


def _data() -> list[str]:
    words = ["data=flusight", "data.until=2025-09-30", "cv.end=2025-04-01"]
    try:
        Job(compose(words)).data_hash()
    except Unavailable:
        return ["data=simulated", "data.regions=50"]
    return words


def _timed(commands: list[list[str]], folder: str) -> float:
    """Run the commands side by side, each library with one thread."""
    settings = (
        os.environ | dict.fromkeys(THREAD_VARIABLES, "1") | {"MLFLOW_DISABLE_TELEMETRY": "true"}
    )
    settings.pop("MLFLOW_TRACKING_URI", None)
    settings["PYTHONPATH"] = str(Path(__file__).parents[1])
    if mirror := settings.get("OUTBREAKLAB_DATA"):
        settings["OUTBREAKLAB_DATA"] = str(Path(mirror).resolve())
    started = time.perf_counter()
    processes = [
        subprocess.Popen(command, cwd=folder, env=settings, stdout=subprocess.DEVNULL)
        for command in commands
    ]
    if any([process.wait() for process in processes]):  # noqa: C419  (waits for every one)
        raise RuntimeError(f"{commands[0]} failed")
    return time.perf_counter() - started


def measure() -> list[dict]:
    return [*measure_search(), *measure_sweep()]


def measure_search() -> list[dict]:
    """Means over seeds, of the winners' WIS on five later folds. Both sides use every core, and prune."""
    means = pd.DataFrame(map(_search, SEEDS)).mean()
    return [
        row(
            f"{TRIALS}-trial, 5-fold MLP search",
            "Optuna + Lightning + MLflow, median pruning, a process per core",
            5,
            (means["seconds"], means["wis"]),
            (means["peer_seconds"], means["peer_wis"]),
        )
    ]


def _search(seed: int) -> dict[str, float]:
    words = [*_data(), *ONE_NETWORK, "cv.folds=10", "cv.stride=2", f"seed={seed}"]
    words += ["search=tpe", "search.holdout=0.5"]
    workers = [[*PEERS, "tune", *map(str, (n, cores(), TRIALS)), *words] for n in range(cores())]
    with tempfile.TemporaryDirectory() as folder:
        measured = {
            "seconds": _timed(
                [[*OURS, "tune", *words, f"search.trials={TRIALS}", "out=ours"]], folder
            ),
            "wis": json.loads(Path(folder, "ours/metrics.json").read_text())["wis"],
            "peer_seconds": _timed(workers, folder),
            "peer_wis": json.loads(Path(folder, "score.json").read_text()),
        }
    print(f"seed {seed}: {measured}", file=sys.stderr, flush=True)
    return measured


def measure_sweep() -> list[dict]:
    """Scores are the mean WIS of the configs."""
    words = [*_data(), *ONE_NETWORK, "cv.folds=5", "cv.stride=2"]
    grid = {"lr": "0.0005,0.001,0.002,0.004,0.008", "weight_decay": "0.001,0.01,0.1,1.0"}
    with tempfile.TemporaryDirectory() as folder:
        ours = _timed(
            [
                [
                    *OURS,
                    "run",
                    "-m",
                    *words,
                    *(f"model.{k}={v}" for k, v in grid.items()),
                    "out=ours",
                ]
            ],
            folder,
        )
        Path(folder, "sweep.yaml").write_text("lr: 0\nweight_decay: 0\n")
        Path(folder, "words.json").write_text(json.dumps(words))
        peer = _timed(
            [
                [*PEERS, "-m", f"hydra.sweep.dir=multirun{n}", *part]
                for n, part in enumerate(shared_out(grid))
            ],
            folder,
        )
        board = pd.read_csv(Path(folder, "ours/leaderboard.csv"))
        ours_wis = board["wis"][board["model_id"] == "mlp"].mean()
        peer_wis = pd.read_csv(Path(folder, "scores.txt"), header=None)[0].mean()
    name = "Hydra multirun + Lightning + MLflow, a process per core"
    return [row("20-config, 5-fold MLP sweep", name, 4, (ours, ours_wis), (peer, peer_wis))]


if __name__ == "__main__":
    cases = {"search": measure_search, "sweep": measure_sweep}
    for result in cases[sys.argv[1] if len(sys.argv) > 1 else "search"]():
        print(json.dumps(result, indent=2))
