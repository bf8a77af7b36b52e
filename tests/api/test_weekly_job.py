import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import (
    QUICK,
    TINY_MLP,
    cases,
    cli,
    free_port,
    make_hub,
    serving,
    wait_for,
    with_vintages,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from outbreaklab import api
from outbreaklab.config.compose import compose
from outbreaklab.core.forecast import HUB_LEVELS, Forecast
from outbreaklab.derived.probabilities import probability_above
from outbreaklab.errors import UserError
from outbreaklab.evaluation.next_origin import next_origin
from outbreaklab.hubs.source import Hub
from outbreaklab.jobs.job import Job

NAME = "2024-03-02-us-ours.csv"


@pytest.fixture
def submission():
    hub = make_hub("hub")
    (hub / "auxiliary-data").mkdir()
    (hub / "auxiliary-data/locations.csv").write_text(
        "location,population\n01,100000\nNA,100000\nNO,100000\n"
    )
    config = hub / "hub-config/tasks.json"
    config.write_text(
        config.read_text().replace('"time_unit"', '"target_units": "count", "time_unit"')
    )
    dates = {"t0_colname": "reference_date", "t1_colname": "target_end_date"}
    checks = {
        "dates": {"fn": "opt_check_tbl_horizon_timediff", "args": dates},
        "counts": {"fn": "opt_check_tbl_counts_lt_popn"},
    }
    (hub / "hub-config/validations.yml").write_text(
        yaml.safe_dump({"default": {"validate_model_data": checks}})
    )
    team = ["team.team_abbr=us", "team.model_abbr=ours", "team.methods=Last value, widened"]
    result = api.forecast("data=hub", "data.path=hub", "model=baseline", *team, *QUICK)
    assert (
        yaml.safe_load((result.out / "model-metadata/us-ours.yml").read_text())["methods"]
        == "Last value, widened"
    )
    return pd.read_csv(result.out / "model-output/us-ours" / NAME, dtype=str, na_filter=False)


def faults(rows, name=NAME):
    rows.to_csv(name, index=False)
    return " ".join(api.validate(name, "data.path=hub").findings)


def test_our_submission_is_valid_and_each_fault_is_named(submission):
    def changed(column, value):
        return submission.assign(**{column: submission[column].mask(submission.index == 30, value)})

    assert submission["value"].str.isdigit().all()
    assert faults(submission) == ""
    broken = {
        "Columns are missing: horizon": submission.drop(columns="horizon"),
        "Columns are not allowed: note": submission.assign(note="x"),
        "lacks quantile 0.3.": submission.drop(30),
        "Row 278: reference_date 2024-03-02, target wk inc cases, horizon 0, location 01": pd.concat(
            [submission, submission[:1]]
        ),
        "Row 32: location '1' is not allowed": changed("location", "1"),
        "Row 32: value '-1' is below the minimum": changed("value", "-1"),
        "Row 32: value 'NA' is not a number": changed("value", "NA"),
        "they must ascend": changed("value", "0"),
        "not below the location's population": changed("value", "100000"),
        "output_type_id '0.33' is not one": changed("output_type_id", "0.33"),
        "output_type 'mean' is not allowed": changed("output_type", "mean"),
        "target 'deaths' is not one": changed("target", "deaths"),
        "differs from the file's round": changed("reference_date", "2024-02-24"),
        "is not reference_date + 7 days x horizon": submission.assign(
            horizon=submission["horizon"].astype(int) - 1
        ),
    }
    for message, rows in broken.items():
        assert message in faults(rows)
    assert "named for 2024-02-24" in faults(submission, "2024-02-24-us-ours.csv")
    config = json.loads(Path("hub/hub-config/tasks.json").read_text())
    config["rounds"][0]["model_tasks"][0]["task_ids"]["location"]["required"] = ["NA"]
    Path("hub/hub-config/tasks.json").write_text(json.dumps(config))
    assert "Required values of location are missing" in faults(submission.query("location != 'NA'"))
    assert cli("validate", NAME, "data.path=hub").returncode == 1


def test_optional_checks_are_only_notes_where_the_hub_does_not_ask_for_them(submission):
    Path("hub/hub-config/validations.yml").unlink()
    assert faults(submission.assign(value="100000")) == ""
    assert "population. The hub does not" in api.validate(NAME, "data.path=hub").notes[0]


def test_the_hubs_real_submissions_are_accepted(real_data):
    files = sorted(real_data.glob("hubs/*/auxiliary-data/example-submissions/*"))
    assert len(files) == 6
    assert [api.validate(str(file), f"data.path={file.parents[2]}").findings for file in files] == [
        []
    ] * 6


def test_a_round_whose_newest_week_is_missing_is_refused():
    rows = with_vintages(cases())
    panel = Hub(path=make_hub("hub", rows)).load()
    assert (
        str(next_origin(panel, None, None, np.datetime64("2024-02-28"))[0].reference_date)
        == "2024-03-02"
    )
    rows.loc[rows["date"] == rows["date"].max(), "value"] = np.nan
    with pytest.raises(UserError, match="needs the week of 2024-02-24"):
        next_origin(
            Hub(path=make_hub("late", rows)).load(), None, None, np.datetime64("2024-02-28")
        )


@given(st.floats(0, 200))
def test_probabilities_are_those_of_the_forecast_distribution(limit):
    forecasts = Forecast(
        pd.DataFrame({"horizon": [1]}), stats.norm.ppf([HUB_LEVELS], 100, 20), HUB_LEVELS
    )
    assert probability_above(forecasts, np.array([limit])) == pytest.approx(
        stats.norm.sf(limit, 100, 20)
    )


def test_the_summary_gives_the_chance_of_a_rise_and_of_passing_a_threshold():
    cases().to_csv("cases.csv", index=False)
    summary = api.forecast(
        "data=csv", "data.path=cases.csv", "model=baseline", "thresholds=[1,99999]", *QUICK
    ).tables["summary"]
    # A half, less half the chance that the count stays exactly the same.
    assert summary["p_rise"].between(0.495, 0.4995).all()
    assert set(summary["p_above_99999"]) == {0}
    assert summary["p_above_1"].min() > 0.8


def test_rate_change_categories_follow_the_counts_in_a_valid_file(real_data):
    result = api.forecast(
        "data=flusight", "model=stf", "round=2025-01-04", "also=wk flu hosp rate change", *QUICK
    )
    assert "(valid)" in result.findings[0]
    rows = result.tables["forecast"].query("location == 'US' and horizon == 3")
    chances = rows[rows["output_type"] == "pmf"].set_index("output_type_id")["value"]
    quantiles = rows[rows["output_type"] == "quantile"].set_index("output_type_id")["value"]
    newest = (
        Hub(path=real_data / "hubs/flusight", target="wk inc flu hosp")
        .load()
        .as_of("2025-01-02")
        .values[-1, -1]
    )
    # 5 per 100,000 of the US population is 17,006 admissions.
    assert chances["large_increase"] == pytest.approx(
        1 - np.interp(newest + 17_006, quantiles, list(quantiles.index)), abs=0.01
    )


def test_one_file_holds_two_quantile_targets(real_data):
    result = api.forecast(
        "data=covidhub", "model=baseline", "also=[wk inc covid prop ed visits]", *QUICK
    )
    assert "(valid)" in result.findings[0]
    highest = result.tables["forecast"].groupby("target")["value"].max()
    assert highest["wk inc covid prop ed visits"] < 1 < highest["wk inc covid hosp"]


@pytest.mark.parametrize("name", ["ili", "covid"])
def test_dated_snapshots_download_from_the_publishers_layout(real_data, monkeypatch, name):
    words = [f"data=respicast_{name}", "data.until=2025-09-30"]
    config, mirrored = compose(words)["data"], Job(compose(words)).dataset
    site = Path("site", config["repository"], config["replay_revision"])
    site.parent.mkdir(parents=True)
    site.symlink_to(real_data / f"hubs/respicast-{name}")
    monkeypatch.delenv("OUTBREAKLAB_DATA")
    with serving("site") as (url, _):
        assert (
            Job(compose([*words, f"data.url={url}"])).dataset.fingerprint()
            == mirrored.fingerprint()
        )


def test_a_registered_model_answers_a_real_request():
    rows = cases()
    rows.to_csv("cases.csv", index=False)
    made = api.forecast(
        "data=csv", "data.path=cases.csv", *TINY_MLP, "register=weekly", "plots=false"
    )
    port = free_port()
    serve = [
        "mlflow",
        "models",
        "serve",
        "-m",
        "models:/weekly/1",
        "--env-manager",
        "local",
        "--port",
        str(port),
    ]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "MLFLOW_TRACKING_URI": "sqlite:///mlflow.db"}
    with subprocess.Popen(serve, env=env, start_new_session=True) as server:
        try:
            wait_for(f"http://127.0.0.1:{port}/ping", server)
            body = json.dumps({"dataframe_records": rows.astype({"date": str}).to_dict("records")})
            request = urllib.request.Request(
                f"http://127.0.0.1:{port}/invocations",
                body.encode(),
                {"Content-Type": "application/json"},
            )
            with urllib.request.urlopen(request) as response:
                answer = pd.DataFrame(json.load(response)["predictions"])
        finally:
            os.killpg(server.pid, 15)
    assert list(answer["location"]) == list(made.tables["forecast"]["location"])
    np.testing.assert_allclose(answer["value"], made.tables["forecast"]["value"])
