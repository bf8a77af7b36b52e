import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, TINY_MLP, cases, cli, make_hub, python

from outbreaklab import api
from outbreaklab.errors import UserError
from outbreaklab.tracking.runs import finished_runs
from outbreaklab.tracking.saved_model import load_model

HUB_COLUMNS = [
    "reference_date",
    "target",
    "horizon",
    "target_end_date",
    "location",
    "output_type",
    "output_type_id",
    "value",
]
OWN_FILE = ("data=csv", "data.path=données (1).csv")


@pytest.fixture(autouse=True)
def own_file(workspace):
    cases().to_csv("données (1).csv", index=False)


def test_a_run_writes_what_its_metrics_can_be_recomputed_from():
    result = api.run(
        *OWN_FILE,
        *TINY_MLP,
        "transfer=simulated",
        "transfer.steps=20",
        "cv.folds=16",
        "tracking=none",
    )
    rows = pd.read_parquet(result.out / "predictions.parquet")
    assert list(rows) == ["model_id", *HUB_COLUMNS]
    assert set(rows["model_id"]) == {"mlp", "control", "baseline"}
    truth = (
        cases()
        .assign(target_end_date=lambda r: r["date"].dt.date)
        .rename(columns={"value": "observed"})
    )
    rows = rows.merge(truth, on=["location", "target_end_date"])
    error, level = rows["observed"] - rows["value"], rows["output_type_id"]
    wis = (2 * np.maximum(level * error, (level - 1) * error)).groupby(rows["model_id"]).mean()
    metrics = json.loads((result.out / "metrics.json").read_text())
    assert metrics["wis"] == pytest.approx(wis["mlp"])
    assert metrics["relative_wis"] == pytest.approx(wis["mlp"] / wis["baseline"])
    assert metrics["transfer_wis_difference"] == pytest.approx(wis["mlp"] - wis["control"])
    assert metrics["transfer_wis_difference_low"] < metrics["transfer_wis_difference_high"]
    assert (result.out / "plots/fan_chart.png").read_bytes().startswith(b"\x89PNG")
    assert any("revisions were not replayed" in note for note in result.notes)


def test_the_same_seed_gives_the_same_metrics_in_a_new_process():
    api.run(*OWN_FILE, *TINY_MLP, "cv.folds=5", "out=first", *QUICK)
    assert cli("run", "first/config.yaml", "out=again").returncode == 0
    api.run("first/config.yaml", "seed=1", "out=other")
    first, again, other = (
        Path(name, "metrics.json").read_bytes() for name in ("first", "again", "other")
    )
    assert first == again != other


def test_a_forecast_of_a_past_round_equals_the_replay_that_refits_there():
    words = ["data=hub", f"data.path={make_hub('hub')}", *TINY_MLP, *QUICK]
    replay = pd.read_parquet(api.run(*words, "cv.refit_every=1").out / "predictions.parquet")
    made = pd.read_csv(
        api.forecast(*words, "round=2024-02-03").out / "forecast.csv",
        dtype={"location": str},
        na_filter=False,
    )
    replay = replay[
        (replay["model_id"] == "mlp") & (replay["reference_date"].astype(str) == "2024-02-03")
    ]
    assert list(made) == HUB_COLUMNS
    assert list(made["location"]) == list(replay["location"])
    np.testing.assert_allclose(made["value"], replay["value"], rtol=1e-4)


def test_a_saved_model_forecasts_from_newer_data_without_refitting():
    result = api.run(*OWN_FILE, *TINY_MLP, "cv.folds=2", "out=both", *QUICK)
    api.run("both/config.yaml", "cv.folds=1", "cv.end=2024-01-20", "out=first")
    newer = load_model(Path("first/model")).predict(cases().query("date <= '2024-01-27'"))
    replay = pd.read_parquet(result.out / "predictions.parquet").query("model_id == 'mlp'")
    pd.testing.assert_frame_equal(
        newer, replay[HUB_COLUMNS].tail(len(newer)).reset_index(drop=True)
    )


def test_a_forecast_starts_after_the_last_date_and_keeps_formulas_inert():
    cases(locations=["=1+1"]).to_csv("one.csv", index=False)
    out = api.forecast(
        "data=csv", "data.path=one.csv", "model=baseline", "horizon=2", "tracking=none"
    ).out
    summary = pd.read_csv(out / "summary.csv")
    assert summary[
        ["reference_date", "horizon", "target_end_date", "location"]
    ].values.tolist() == [
        ["2024-02-24", 1, "2024-03-02", "'=1+1"],
        ["2024-02-24", 2, "2024-03-09", "'=1+1"],
    ]
    assert (
        summary[["lower_95", "lower_50", "median", "upper_50", "upper_95"]].diff(axis=1).iloc[:, 1:]
        > 0
    ).all(axis=None)


def test_a_constant_series_gives_strict_json():
    cases().assign(value=0).to_csv("zero.csv", index=False)
    out = api.run("data=csv", "data.path=zero.csv", "model=baseline", *QUICK).out
    metrics = json.loads((out / "metrics.json").read_text(), parse_constant=pytest.fail)
    assert (metrics["wis"], metrics["relative_wis"], metrics["mape"]) == (0, 1, None)


def test_a_failed_write_keeps_the_earlier_results_and_the_users_files(monkeypatch):
    words = [*OWN_FILE, "model=baseline", "out=results", *QUICK]
    api.run(*words)
    Path("results/mine.txt").write_text("keep")
    before = Path("results/metrics.json").read_bytes()

    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(pd.DataFrame, "to_csv", full_disk)
        api.run(*words, "cv.folds=2")
    assert Path("results/metrics.json").read_bytes() == before
    assert finished_runs(Path("results")) == [Path("results")]
    api.run(*words, "cv.folds=2")
    assert Path("results/metrics.json").read_bytes() != before
    assert Path("results/mine.txt").read_text() == "keep"


@pytest.mark.parametrize("model", ["mlp", "xgboost"])
@pytest.mark.parametrize("score", ["relative_mae", "relative_log_loss"])
def test_table_models_beat_the_baseline_on_a_real_signal(model, score):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=300), "kind": rng.choice(["a", "b"], 300)})
    outcome = 1000 + 50 * rows["x"] + 100 * (rows["kind"] == "a")
    rows["y"] = outcome if score == "relative_mae" else np.where(outcome > 1050, "yes", "no")
    rows.to_csv("table.csv", index=False)
    words = ["data=table", "data.path=table.csv", "data.target=y", f"model={model}", "cv.folds=3"]
    result = api.run(
        *words, *(["model.steps=150", "model.members=1"] if model == "mlp" else []), *QUICK
    )
    assert result.metrics[score] < 0.5
    assert len(load_model(result.out / "model").predict(rows)) == 300


def test_a_model_that_breaks_the_contract_is_not_scored():
    Path("broken_model.py").write_text(
        "import numpy as np\nfrom outbreaklab.evaluation import Forecaster\n"
        "class Broken(Forecaster):\n"
        "    def predict(self, view, dates):\n"
        "        return np.full((len(view.panel), len(dates), len(view.levels)), np.nan)\n"
    )
    with pytest.raises(UserError, match="Broken gave no finite forecast"):
        api.run(*OWN_FILE, "model=baseline", "model._target_=broken_model.Broken")


def test_a_run_on_local_data_opens_no_connection():
    code = f"""
import sys
opened = []
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        opened.append(event)
        raise OSError("no network in this test")
sys.addaudithook(watch)
from outbreaklab.cli import main
main(["run", *{TINY_MLP}, "cv.folds=2", "rivals={{xgboost:{{trees:2}}}}"])
from mlflow.telemetry import get_telemetry_client
print(opened, get_telemetry_client())
"""
    # MLflow turns its telemetry off by itself under pytest and CI, which would hide a fault.
    plain = {name: os.environ[name] for name in ("PATH", "HOME", "OMP_NUM_THREADS")}
    assert python(code, env=plain).splitlines()[-1] == "[] None"


def test_transfer_beats_the_baseline_on_flusight_in_both_seasons(real_data):
    from outbreaklab.config.compose import compose
    from outbreaklab.evaluation.loop import cross_validate
    from outbreaklab.jobs.job import Job
    from outbreaklab.scoring.summary import compare

    job = Job(compose(["data=flusight", "model=mlp", "transfer=ilinet"]))
    models = job.contestants()
    scored = pd.concat(
        cross_validate(job.problem, models[name], name).scored for name in ("mlp", "baseline")
    )
    seasons = compare(scored, ["season"], "baseline").query("model_id == 'mlp'")
    assert list(seasons["tasks"]) == [6442, 4992]
    assert (seasons["relative_wis"] < 0.8).all()


def test_a_sweep_that_shares_its_folds_scores_each_run_as_alone():
    words = ["model=mlp", "model.steps=5", "cv.folds=2", "executor.workers=1", *QUICK]
    swept = api.run(*words, "horizon=1,2", "model.lr=0.01,0.02", multirun=True).table
    alone = [
        api.run(*words, f"model.lr={lr}", f"horizon={steps}").metrics["wis"]
        for lr in (0.01, 0.02)
        for steps in (1, 2)
    ]
    assert sorted(swept.query("model_id == 'mlp'")["wis"]) == pytest.approx(sorted(alone))
