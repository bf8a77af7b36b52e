"""A search and a sweep on real parts, all on loopback: two Ray nodes, MLflow and PostgreSQL."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import optuna
import pandas as pd
import pytest
from helpers import cli, free_port

from outbreaklab import api

pytestmark = pytest.mark.cluster

# `ray start` refuses to add a node to a cluster that is held to loopback; Ray's test cluster does not.
NODES = """
import sys
from ray.cluster_utils import Cluster

node = {"num_cpus": 1, "node_ip_address": "127.0.0.1"}
alert = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
cluster = Cluster(True, head_node_args=node | {"include_dashboard": False, "_system_config": alert})
worker = cluster.add_node(**node)
print(cluster.address, flush=True)
for line in sys.stdin:
    cluster.remove_node(worker, allow_graceful=False)
    print("killed", flush=True)
cluster.shutdown()
"""


@contextmanager
def running(command, **options):
    with subprocess.Popen(
        list(map(str, command)), start_new_session=True, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            if process.stdin:
                process.stdin.close()
                process.wait(60)
            elif process.poll() is None:
                os.killpg(process.pid, signal.SIGINT)


def wait_for(condition, process):
    deadline = time.monotonic() + 180
    while not condition():
        assert process.poll() is None, f"{process.args} ended early"
        assert time.monotonic() < deadline
        time.sleep(0.05)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def postgres():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs, port, password = Path(found).resolve().parent, free_port(), secrets.token_hex(8)
    # PostgreSQL refuses to run as root.
    owner = {"user": "postgres"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, "postgres")
        Path(folder, "password").write_text(password)
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, **owner}
        create = [
            "-D",
            "db",
            "-U",
            "lab",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "-N",
        ]
        subprocess.run([programs / "initdb", *create], check=True, **options)
        serve = ["-D", "db", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        with running([programs / "postgres", *serve], **options) as server:
            ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "lab"]
            wait_for(lambda: subprocess.run(ready).returncode == 0, server)
            yield f"postgresql+psycopg://lab:{password}@127.0.0.1:{port}/postgres"


@pytest.fixture
def mlflow_server(tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("mlflow")
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port]
    command += ["--workers", "1", "--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]
    settings = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with running(command, cwd=folder, env=settings, stdout=subprocess.DEVNULL) as server:
        wait_for(lambda: listens(port), server)
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def nodes(monkeypatch):
    """The process that holds both nodes, in a folder where none of the workspace's files are."""
    with tempfile.TemporaryDirectory(prefix="ray") as home:
        # Without this file the head asks cloud metadata services where it runs, even with usage
        # statistics off. Without the last setting, Ray finds its address by routing to a public one.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        settings = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            # The head would still report that statistics are off. With no URL, it cannot.
            "RAY_USAGE_STATS_REPORT_URL": "",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with running([sys.executable, "-c", NODES], cwd=home, **pipes) as process:
            yield process


def test_work_survives_the_death_of_a_node(nodes, postgres, mlflow_server, toy, logged, workspace):
    address = nodes.stdout.readline().strip()
    assert address.startswith("127.0.0.1:")
    cluster = ("executor=ray", f"executor.address={address}", f"tracking.uri={mlflow_server}")
    search = (*toy, "search.trials=16", "plots=false")
    diary = workspace / "diary.txt"
    diary.touch()

    def fits():
        return [line.split() for line in diary.read_text().splitlines()]

    command = [sys.executable, "-m", "outbreaklab", "tune", *search, *cluster, "out=s"]
    command += [f"search.storage={postgres}", f"model.diary='{diary}'", "model.pause=0.2"]
    with running(command) as tuning:
        wait_for(lambda: len({pid for _, pid, _ in fits()[-4:]}) == 2, tuning)
        print("kill", file=nodes.stdin, flush=True)
        assert nodes.stdout.readline() == "killed\n"
        assert tuning.poll() is None
        assert tuning.wait(300) == 0
    assert not any(Path(source).is_relative_to(workspace) for *_, source in fits())

    trials = pd.read_csv("s/trials.csv")
    api.tune(*search, "executor.workers=1", "tracking=none", "out=alone")
    pd.testing.assert_frame_equal(trials.iloc[:, :5], pd.read_csv("alone/trials.csv").iloc[:, :5])
    stored = optuna.load_study(study_name=None, storage=postgres).trials
    assert [trial.state.name for trial in stored] == list(trials["state"])
    assert Counter(run.info.status for run in logged(mlflow_server)) == {"FINISHED": 17}
    password = postgres.split(":")[2].split("@")[0].encode()
    assert not [p for p in Path("s").rglob("*") if p.is_file() and password in p.read_bytes()]

    sweep = cli("run", "-m", *toy, *cluster, "model.scale=0.9,1.1", "plots=false", "out=sweep")
    assert sweep.returncode == 0, sweep.stderr
    assert len(list(Path("sweep").glob("*/model/MLmodel"))) == 2
    assert Counter(run.info.status for run in logged(mlflow_server)) == {"FINISHED": 20}
