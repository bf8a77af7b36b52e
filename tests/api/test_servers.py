"""Against MLflow's own servers, on loopback."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import requests
from helpers import cases, free_port, python, wait_for
from mlflow import MlflowClient

from outbreaklab import api

OWN = ("data=csv", "data.path=cases.csv", "model=stf", "plots=false", "executor.workers=1")


@contextmanager
def mlflow_server(*words, folder="."):
    port, programs = free_port(), Path(sys.executable).parent
    quiet = {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "PATH": f"{programs}:{os.environ['PATH']}",
    }
    command = [
        programs / "mlflow",
        *words,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    with subprocess.Popen(
        command, cwd=folder, env=os.environ | quiet, start_new_session=True
    ) as server:
        try:
            wait_for(f"http://127.0.0.1:{port}/health", server)
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def test_a_remote_server_gets_runs_trials_files_and_a_model_that_loads():
    cases().to_csv("cases.csv", index=False)
    Path("remote").mkdir()
    with mlflow_server(
        "server", "--backend-store-uri", "sqlite:///store.db", folder="remote"
    ) as url:
        made = api.forecast(*OWN, f"tracking.uri={url}", "register=flu north")
        tuned = api.tune(*OWN, f"tracking.uri={url}", "search.trials=2")
        client = MlflowClient(url)
        files = {own.path for own in client.list_artifacts(made.run_id)}
        trials = client.search_runs(["1"], f"tags.mlflow.parentRunId = '{tuned.run_id}'")
        python(
            f"import mlflow, pandas; mlflow.set_tracking_uri('{url}');"
            "mlflow.pyfunc.load_model('models:/flu north/1').predict(pandas.DataFrame()).to_parquet('again')"
        )
    assert {"forecast.csv", "brief.html"} <= files and len(trials) == 2
    np.testing.assert_allclose(pd.read_parquet("again")["value"], made.tables["forecast"]["value"])
    assert not [*Path().glob("ml*")]


def test_a_served_model_answers_the_request_or_refuses_it():
    newer = cases()
    newer[newer["date"] < "2024"].to_csv("cases.csv", index=False)
    made = api.forecast(*OWN, "tracking=none")

    def answer(rows, kind="csv", **more):
        if kind == "json":
            request = {"dataframe_records": rows.astype(str).to_dict("records")} | more
            return requests.post(f"{url}/invocations", json=request, timeout=60)
        headers = {"Content-Type": "text/csv"}
        return requests.post(
            f"{url}/invocations", rows.to_csv(index=False), headers=headers, timeout=60
        )

    with mlflow_server(
        "models", "serve", "-m", made.out / "model", "--env-manager", "local"
    ) as url:
        plain = answer(newer).json()["predictions"]
        for kind in ("csv", "json"):
            assert answer(newer.rename(columns=str.upper), kind).json()["predictions"] == plain
            for columns in (
                ["when", "where", "n"],
                ["date", "where", "value"],
                ["date", "location", "n"],
            ):
                refused = answer(newer.set_axis(columns, axis=1), kind)
                assert refused.status_code == 400 and "The input has" in refused.text
        assert answer(newer[:0]).status_code == 400
        near = answer(newer, "json", params={"horizon": 2}).json()["predictions"]
        assert near == [row for row in plain if row["horizon"] <= 2]
        for horizon in (0, 5, "soon"):
            refused = answer(newer, "json", params={"horizon": horizon})
            assert refused.status_code == 400 and "horizon" in refused.text
        lone = answer(newer.query("location == '01'")).json()["predictions"]
    assert {(row["reference_date"], row["location"]) for row in plain} == {
        ("2024-02-24", place) for place in ("01", "NA", "NO")
    }
    assert {row["location"] for row in lone} == {"01"}
