"""`format_N.tar.xz` is a workspace as a release left it: see `write_release.py`."""

import json
import re
import shutil
import tarfile
from collections import Counter
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, python

from outbreaklab import api
from outbreaklab.core import migrations, storage
from outbreaklab.core.build import locate
from outbreaklab.errors import UserError
from outbreaklab.folders import written

ARCHIVES = {number: Path(__file__).parent / f"format_{number}.tar.xz" for number in (1, 2)}
with tarfile.open(ARCHIVES[1]) as archive:
    RUNS = [
        Path(name).parent.name
        for name in archive.getnames()
        if re.fullmatch(r"\./runs/[^/]+/model", name)
    ]
since_format_2 = pytest.mark.parametrize("released", [2], indirect=True)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for number, path in ARCHIVES.items():
        with tarfile.open(path) as archive:
            archive.extractall(folder / str(number), filter="data")
    return folder


@pytest.fixture(autouse=True, params=ARCHIVES)
def released(workspace, unpacked, request):
    shutil.copytree(unpacked / str(request.param), workspace, dirs_exist_ok=True)
    return request.param


def assert_same(made, stored, rtol):
    """Earlier formats gave fractions of a case, which are now rounded."""
    atol = 0.501 if "target_end_date" in stored else 1e-6
    pd.testing.assert_frame_equal(made, stored, check_dtype=False, rtol=0, atol=np.inf)
    for column in stored.select_dtypes("number"):
        np.testing.assert_allclose(
            made[column], stored[column], rtol, atol * (column == "value") + 1e-6
        )


def assert_near(made, stored, share=0.03):
    """For what format 2 made from revised values, with a nowcast that has since been mended."""
    assert_same(made.drop(columns="value"), stored.drop(columns="value"), 0)
    assert (made["value"] - stored["value"]).abs().sum() < share * stored["value"].sum()


@pytest.mark.parametrize("name", RUNS)
def test_a_saved_model_repeats_its_answer(name, released):
    request = pd.read_csv("inputs/table.csv")[["a", "b"]] if "table" in name else pd.DataFrame()
    model, rtol = (
        mlflow.pyfunc.load_model(f"runs/{name}/model"),
        5e-3 if "ensemble" in name else 1e-4,
    )
    if "weekly" in name:
        if "ensemble" not in name:
            assert_near(model.predict(request), pd.read_parquet(f"answers/{name}.parquet"))
        request, name = clean_rows(), f"{name}-clean"
    assert_same(model.predict(request), pd.read_parquet(f"answers/{name}.parquet"), rtol)


def clean_rows():
    return pd.read_csv("inputs/clean.csv", dtype=str, keep_default_na=False)


@pytest.mark.parametrize("name", RUNS)
def test_a_saved_config_repeats_its_predictions(name, released):
    stored = pd.read_parquet(f"runs/{name}/predictions.parquet")
    api.run(f"runs/{name}/config.yaml", f"out=runs/{name}")
    made = pd.read_parquet(f"runs/{name}/predictions.parquet")
    if released == 1 and name in ("weekly-ridge", "weekly-svr", "weekly-three_layer"):
        # Their intervals come from past errors, for which format 1 used scales from later values.
        made, stored = (rows.query("output_type_id == 0.5") for rows in (made, stored))
    # XGBoost 3.4 fits quantiles by another method than the 3.2 that made these runs.
    if "weekly" in name and (released == 2 or "ensemble" in name or "xgboost" in name):
        assert_near(made, stored)
    else:
        assert_same(made, stored, 1e-2)


def test_a_study_resumes_and_its_winner_runs():
    before = pd.read_csv("study/trials.csv")
    result = api.tune("study/config.yaml", "out=study", "search.trials=4")
    assert "3 trials had finished before and were kept." in result.notes
    pd.testing.assert_series_equal(pd.read_csv("study/trials.csv")["value"][:3], before["value"])
    assert api.run("study/best.yaml", "tracking=none").metrics["wis"] == pytest.approx(
        result.metrics["wis"], rel=1e-4
    )


def test_a_study_resumes_from_the_words_that_began_it():
    words = [
        "data=csv",
        "data.path=inputs/weekly.csv",
        "horizon=2",
        "plots=false",
        "executor.workers=1",
        "cv.folds=8",
    ]
    small = ["model=mlp", "model.steps=20", "model.members=2", "model.hidden=[8]"]
    result = api.tune(*words, *small, "search.trials=3", "out=study", "tracking=none")
    assert "3 trials had finished before and were kept." in result.notes


def test_a_moved_store_gives_its_runs_and_its_registered_model(released):
    request = clean_rows() if released == 2 else pd.DataFrame()
    request.to_parquet("request")
    assert "1 runs" in api.ui("from=sweep", "serve=false").findings[0]
    python(
        "import mlflow, pandas; mlflow.set_tracking_uri('sqlite:///mlflow.db');"
        "mlflow.pyfunc.load_model('models:/weekly/1').predict(pandas.read_parquet('request'))"
        ".to_parquet('again')"
    )
    stored = "forecast-clean" if released == 2 else "forecast"
    assert_same(pd.read_parquet("again"), pd.read_parquet(f"answers/{stored}.parquet"), 1e-4)


def test_prepared_data_reports_queries_and_explanations():
    (panel,) = storage.load(Path("data/prepared/first")).values()
    assert (panel.calendar.frequency, panel.values.shape) == ("weekly", (2, 70))
    assert api.stage("run", "first").metrics["folds"] == 2
    assert f"Runs: {len(RUNS)}." in api.report("from=runs").title
    assert api.query("from=runs/table-tan", "query.given.b=x").table[
        "probability"
    ].sum() == pytest.approx(1)
    assert len(api.explain("from=runs/weekly-xgboost", "tracking=none").table)


def test_an_old_forecast_is_kept_when_a_new_one_takes_its_folder():
    before = Path("forecast/forecast.csv").read_bytes()
    api.forecast("forecast/config.yaml", "data.until=2024-03-01", "out=forecast", "tracking=none")
    assert [path.read_bytes() for path in Path("forecast/issued").glob("*/forecast.csv")] == [
        before
    ]
    assert "forecast.csv" in written(Path("forecast"))


def test_an_old_forecast_is_scored_against_a_newer_export():
    rows = pd.read_csv("inputs/weekly.csv", dtype=str, keep_default_na=False)
    newer = rows.tail(1).assign(date="2024-05-11", as_of="2024-06-01")
    pd.concat([rows, newer]).to_csv("export.csv", index=False)
    scored = api.score("data=csv", "data.path=export.csv", "score.runs=[forecast]")
    assert set(scored.table["model_id"]) == {"mlp", "baseline"}


@since_format_2
@pytest.mark.parametrize("name", ["parts", "people", "weekly"])
def test_an_issued_model_repeats_its_answer(name):
    """All start from a nowcast. The ensemble used to revise a value that was final."""
    model = mlflow.pyfunc.load_model(f"issued/{name}/model")
    if name == "weekly":
        stored = pd.read_parquet("answers/weekly-clean.parquet")
        assert_same(model.predict(clean_rows()), stored, 5e-3)
        assert_near(model.predict(pd.DataFrame()), stored, 0.1)
    else:
        stored = pd.read_parquet(f"answers/{name}.parquet")
        assert_near(model.predict(pd.DataFrame()), stored, 0.2 if name == "people" else 0.03)


@since_format_2
def test_a_suite_repeats_and_its_study_resumes():
    before = pd.read_csv("suite/beds.csv")["wis"]
    assert api.benchmark("suite/config.yaml").tables["beds"]["wis"].tolist() == pytest.approx(
        before, rel=0.01
    )
    before = pd.read_csv("suite-study/trials.csv")["value"]
    words = ["suite=suite.csv", "model=stf", "horizon=2", "plots=false", "tracking=none"]
    for start in (words, ["suite-study/config.yaml"]):
        resumed = api.tune(*start, "search.trials=3", "out=suite-study")
        assert resumed.tables["trials"]["value"][:2].tolist() == pytest.approx(before)


@since_format_2
def test_an_old_line_lists_counts_are_not_logged():
    logged = set(Path("mlruns").rglob("*"))
    api.ui("from=issued/people", "serve=false")
    names = {path.name for path in set(Path("mlruns").rglob("*")) - logged}
    assert "forecast.csv" in names and not names & {"nowcast.csv", "MLmodel"}


@pytest.mark.parametrize("target", migrations.MOVED)
def test_every_moved_target_is_found(target):
    assert locate(target, "model").__name__ == target.rpartition(".")[2]


def test_saved_names_hold_no_module_and_are_unique():
    api.forecast("forecast/config.yaml", "out=new", "tracking=none")
    assert "outbreaklab." not in Path("new/model/data/fitted/state.json").read_text()

    def descendants(cls):
        return {cls, *(own for child in cls.__subclasses__() for own in descendants(child))}

    for path in (ROOT / "src/outbreaklab/models").rglob("[!_]*.py"):
        __import__(".".join(path.relative_to(ROOT / "src").with_suffix("").parts))
    ours = [
        own for own in descendants(storage.Storable) if own.__module__.startswith("outbreaklab.")
    ]
    assert max(Counter(own.__name__ for own in ours).values()) == 1


def test_a_newer_format_is_refused():
    state = Path(shutil.copytree("forecast/model/data/fitted", "newer"), "state.json")
    state.write_text(json.dumps({"format_version": storage.FORMAT_VERSION + 1}))
    with pytest.raises(UserError, match="Upgrade"):
        storage.load(state.parent)
