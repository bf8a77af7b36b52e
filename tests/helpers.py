"""Small data and processes that several test files need."""

import functools
import json
import os
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from outbreaklab.core.forecast import HUB_LEVELS
from outbreaklab.data.sources.csv import CsvSource
from outbreaklab.training.fitting import fit_networks

ROOT = Path(__file__).parents[1]
QUICK = ("tracking=none", "plots=false", "executor.workers=1")
TINY_MLP = ("model=mlp", "model.steps=30", "model.members=2", "model.hidden=[8]")


def cli(*words, **options):
    """Run the command line in a new process."""
    command = [sys.executable, "-m", "outbreaklab", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def python(code, **options):
    """Run code in a new process, and return what it prints."""
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def shell(*words):
    identity = {
        f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        words, capture_output=True, text=True, env=os.environ | identity | path, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def cases(length=60, locations=("01", "NA", "NO"), freq="W-SAT", seed=0):
    """Noisy waves, as rows of date, location and value."""
    rng = np.random.default_rng(seed)
    dates = pd.date_range("2023-01-07", periods=length, freq=freq)
    wave = 1.2 + np.sin(np.arange(length) / 5)
    return pd.concat(
        pd.DataFrame({"date": dates, "location": name, "value": rng.poisson(400 * (n + 1) * wave)})
        for n, name in enumerate(locations)
    ).reset_index(drop=True)


def with_vintages(rows):
    """Each value comes out 20% low four days after its date, and is corrected a week later."""
    first = rows.assign(
        value=(rows["value"] * 0.8).round(), as_of=rows["date"] + pd.Timedelta(days=4)
    )
    both = pd.concat([first, rows.assign(as_of=rows["date"] + pd.Timedelta(days=11))])
    return both[both["as_of"] <= first["as_of"].max()].reset_index(drop=True)


def panel_of(rows, name="cases.csv", **options):
    rows.to_csv(name, index=False)
    return CsvSource(path=name, **options).load()


def make_hub(folder, rows=None, rounds=8, target="wk inc cases", suffix="csv"):
    """A hub like the US ones: Saturday rounds that are due on the Wednesday before."""
    rows = with_vintages(cases()) if rows is None else rows
    last = rows["date"].max() + pd.Timedelta(weeks=1)
    dates = pd.date_range(end=last, periods=rounds, freq="W-SAT")
    ends = pd.date_range(dates[0] - pd.Timedelta(weeks=1), periods=rounds + 4, freq="W-SAT")
    ids = {
        "reference_date": list(dates.strftime("%Y-%m-%d")),
        "target": [target],
        "horizon": [-1, 0, 1, 2, 3],
        "location": sorted(set(rows["location"])),
        "target_end_date": list(ends.strftime("%Y-%m-%d")),
    }
    quantile = {
        "output_type_id": {"required": HUB_LEVELS},
        "is_required": True,
        "value": {"type": "double", "minimum": 0},
    }
    task = {
        "task_ids": {name: {"required": None, "optional": values} for name, values in ids.items()},
        "output_type": {"quantile": quantile},
        "target_metadata": [
            {"target_id": target, "target_keys": {"target": target}, "time_unit": "week"}
        ],
    }
    block = {
        "round_id_from_variable": True,
        "round_id": "reference_date",
        "model_tasks": [task],
        "submissions_due": {"relative_to": "reference_date", "start": -6, "end": -3},
    }
    folder = Path(folder)
    for name in ("hub-config", "target-data"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "hub-config/tasks.json").write_text(json.dumps({"rounds": [block]}))
    series = rows.rename(columns={"date": "target_end_date", "value": "observation"}).assign(
        target=target
    )
    getattr(series, f"to_{suffix}")(folder / f"target-data/time-series.{suffix}", index=False)
    return folder


@contextmanager
def serving(folder):
    """Serve a folder on loopback. Yields its address and the list of paths that were asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def log_error(self, *_):
            pass

    handler = functools.partial(Handler, directory=str(Path(folder).resolve()))
    with on_loopback(handler) as address:
        yield address, asked


@contextmanager
def on_loopback(handler):
    """The address at which `handler` answers."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def wait_for(url, process=None, gone=False):
    """Wait until a loopback server answers, or until it no longer does."""
    for _ in range(600):
        assert process is None or process.poll() is None, "the server has exited"
        try:
            urllib.request.urlopen(url, timeout=5).close()
        except OSError:
            if gone:
                return
        else:
            if not gone:
                return
        time.sleep(0.2)
    raise AssertionError(f"{url} {'still answers' if gone else 'never answered'}")


def train(model, datasets, *rest):
    """Fit one model's networks to each of `datasets`."""
    return fit_networks([model] * len(datasets), datasets, *rest)


def contents(folder):
    """The files of a result, without ids, times and the hash of the input file's bytes."""
    found = {}
    for path in sorted(Path(folder).rglob("[!.]*")):
        name = path.relative_to(folder).as_posix()
        if (
            path.is_dir()
            or "/." in f"/{name}"
            or path.name in ("MLmodel", "study.log")
            or path.suffix == ".skops"
        ):
            continue
        if path.suffix == ".json":
            found[name] = _timeless(json.loads(path.read_bytes()), str(folder))
        elif path.suffix == ".yaml":
            found[name] = yaml.safe_load(path.read_bytes())
        elif path.suffix == ".csv":
            rows = pd.read_csv(path, dtype=str, keep_default_na=False)
            found[name] = rows.drop(columns="seconds", errors="ignore").to_csv()
        else:
            found[name] = path.read_bytes()
    return found


def _timeless(value, folder):
    if isinstance(value, dict):
        varying = ("id", "started", "finished", "seconds", "dvc_hash")
        return {key: _timeless(own, folder) for key, own in value.items() if key not in varying}
    if isinstance(value, list):
        return [_timeless(own, folder) for own in value]
    return value.replace(f"{folder}/", "OUT/") if isinstance(value, str) else repr(value)


def differing(first, second):
    """The names of the files that two results do not share."""
    one, other = contents(first), contents(second)
    assert one
    return sorted(name for name in one.keys() | other.keys() if one.get(name) != other.get(name))
