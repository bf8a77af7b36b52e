import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, TINY_MLP, cases, free_port, python, wait_for
from mlflow import MlflowClient

from outbreaklab import api
from outbreaklab.errors import UserError
from outbreaklab.tracking.runs import finished_runs
from outbreaklab.tracking.store import Tracking


def client(folder="."):
    return MlflowClient(f"sqlite:///{Path(folder).resolve()}/mlflow.db")


def test_mlflow_holds_every_fold_and_a_model_that_repeats_its_forecast():
    result = api.run(*TINY_MLP, "cv.folds=5", "out=run")
    run = client().get_run(result.run_id)
    assert (run.info.status, run.info.run_name) == ("FINISHED", "simulated-mlp")
    assert (run.data.params["model.lr"], run.data.metrics["baseline_wis"]) == (
        "0.003",
        result.metrics["baseline_wis"],
    )
    assert {"protocol", "data_hash", "git_commit", "version.torch"} <= set(run.data.tags)
    plain = ["baseline_wis", "coverage_50", "coverage_95", "mae", "relative_wis", "wis"]
    assert (
        sorted(run.data.metrics)[:6] == plain == sorted(k for k in run.data.metrics if "/" not in k)
    )
    logged = {key.rpartition("/")[2]: value for key, value in run.data.metrics.items()}
    assert logged.items() >= {k: v for k, v in result.metrics.items() if np.isfinite(v)}.items()
    history = sorted(
        client().get_metric_history(result.run_id, "z_curves/fold_wis"),
        key=lambda point: point.step,
    )
    folds = result.tables["folds"].query("model_id == 'mlp'")
    assert [point.value for point in history] == pytest.approx(list(folds["wis"]), rel=1e-5)
    assert client().get_metric_history(result.run_id, "z_curves/loss_validation")
    assert {"config.yaml", "plots"} <= {
        item.path for item in client().list_artifacts(result.run_id)
    }
    python(
        "import mlflow, pandas; mlflow.set_tracking_uri('sqlite:///mlflow.db');"
        f"mlflow.pyfunc.load_model('runs:/{result.run_id}/model').predict(pandas.DataFrame()).to_parquet('again')"
    )
    again, rows = pd.read_parquet("again"), pd.read_parquet("run/predictions.parquet")
    np.testing.assert_allclose(
        again["value"], rows.query("model_id == 'mlp'")["value"].tail(len(again)), rtol=1e-6
    )
    assert not [
        path
        for path in Path("mlruns").rglob("*")
        if path.suffix in (".pkl", ".pt", ".pth", ".ckpt")
    ]


def test_a_sweep_is_a_parent_with_children_and_survives_a_move(monkeypatch, workspace):
    Path("before").mkdir()
    monkeypatch.chdir("before")
    parent = api.run(
        "model=baseline",
        "model.window=5,9",
        "executor.workers=1",
        "cv.folds=2",
        "plots=false",
        multirun=True,
    ).run_id
    children = client().search_runs(["1"], f"tags.mlflow.parentRunId = '{parent}'")
    assert sorted(child.data.params["model.window"] for child in children) == ["5", "9"]
    assert sorted(child.info.run_name for child in children) == [
        f"window={window} (simulated-baseline)" for window in (5, 9)
    ]
    assert client().get_run(parent).info.run_name == "sweep of model.window (simulated)"
    monkeypatch.chdir(workspace)
    shutil.move("before", "after")
    monkeypatch.chdir("after")
    api.run("model=baseline", "cv.folds=2", "plots=false")
    assert "metrics.json" in {
        item.path for item in client().list_artifacts(children[0].info.run_id)
    }
    assert not (workspace / "before").exists()


def test_a_ranking_is_not_named_after_a_model():
    pd.DataFrame({"id": list("abcd"), "x": [1, 5, 3, 4], "y": [3, 1, 4, 2]}).to_csv(
        "t.csv", index=False
    )
    result = api.rank("data=table", "data.path=t.csv", "data.id=id", "plots=false")
    assert client().get_run(result.run_id).info.run_name == "rank table"


def test_records_of_individuals_stay_out_of_mlflow():
    pd.DataFrame(
        {"name": [f"person{n}" for n in range(40)], "x": range(40), "y": range(40)}
    ).to_csv("t.csv", index=False)
    api.run(
        "data=table",
        "data.path=t.csv",
        "data.target=y",
        "data.id=name",
        "model=ridge",
        "plots=false",
    )
    logged = [path for path in Path("mlruns").rglob("*") if path.is_file()]
    assert "metrics.json" in {path.name for path in logged}
    assert not [
        path for path in logged if path.suffix == ".parquet" or b"person" in path.read_bytes()
    ]


def test_an_unreachable_server_loses_no_work(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{free_port()}")
    with pytest.raises(UserError, match="ui from=kept") as raised:
        api.run("model=baseline", "cv.folds=2", "plots=false", "out=kept")
    assert "secret" not in str(raised.value)
    assert finished_runs(Path("kept"))


def test_ui_loads_folders_once_and_serves_a_store_that_runs_can_log_to():
    cases().to_csv("cases.csv", index=False)
    words = ["data=csv", "data.path=cases.csv", "model=baseline", "cv.folds=2"]
    api.run(*words, "out=experiments/a/output", *QUICK)
    api.ui("from=experiments", "serve=false")
    url = f"http://127.0.0.1:{(port := free_port())}"
    with subprocess.Popen(
        [sys.executable, "-m", "outbreaklab", "ui", "from=experiments", f"port={port}"]
    ) as server:
        try:
            wait_for(f"{url}/health", server)
            assert len(MlflowClient(url).search_runs(["1"])) == 1
            remote = api.run(
                *words, "plots=false", f"tracking.uri={url}", "tracking.experiment=remote"
            )
            assert MlflowClient(url).get_run(remote.run_id).data.metrics["relative_wis"] == 1
        finally:
            server.terminate()
    wait_for(f"{url}/health", gone=True)


def test_ctrl_c_waits_until_the_local_store_is_left():
    finished, previous = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), Tracking().connect() as (client, experiment):
            signal.raise_signal(signal.SIGINT)
            finished.append(client.create_run(experiment))
        assert finished and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
