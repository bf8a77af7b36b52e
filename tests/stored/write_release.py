"""Fills the working directory with all that a user can store, using whichever release is installed.

Run it in an empty folder with the release's own code, then pack the folder as format_N.tar.xz.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from outbreaklab import api

CUSTOM = """
import numpy as np

from outbreaklab.models.point import PointForecaster
from outbreaklab.models.roots import fill_forward
from outbreaklab.options import options


@options
class Damped(PointForecaster):
    damping: float = 0.8

    def points(self, panel, times, steps):
        now = np.take_along_axis(fill_forward(panel.values), times, axis=1)
        return now[..., None] * self.damping ** np.arange(steps)
"""
SMALL = ["model.steps=20", "model.members=2"]
SERIES_MODELS = {
    "baseline": [],
    "seasonal_naive": [],
    "stf": [],
    "ltf": [],
    "hybrid": [],
    "ridge": [],
    "svr": [],
    "mlp": [
        *SMALL,
        "model.hidden=[8]",
        "transfer=csv",
        "transfer.donors.csv.path=inputs/donor.csv",
        "transfer.steps=20",
    ],
    "lstm": [*SMALL, "model.hidden=4"],
    "tdnn": [*SMALL, "model.hidden=4"],
    "xgboost": ["model.trees=2", "model.depth=2"],
    "lstm_paper": ["model.network.hidden=4", "model.network.steps=6"],
    "tdnn_paper": ["model.network.members=1", "model.network.steps=6"],
    "three_layer": [
        "model.selection_trials=4",
        "model.tuning_trials=2",
        "model.trees=2",
        "model.max_rows=60",
    ],
    "small_ensemble": [],
    "damped": [],
}
TABLE_MODELS = {
    "baseline": ["data.target=kind"],
    "logistic": ["data.target=kind"],
    "mlp": ["data.target=kind", *SMALL, "model.hidden=[8]"],
    "xgboost": ["data.target=size", "model.trees=2"],
    "three_layer": ["data.target=size", *SERIES_MODELS["three_layer"]],
    "variant_paper_mlp": [
        "data.target=size",
        "model.network.steps=5",
        "model.network.hidden=[4,4,4,4]",
    ],
    "tan": ["data.target=kind"],
    "hill_climb": ["data.target=kind"],
    "neural_naive_bayes": ["data.target=kind", "model.neural.steps=10", "model.neural.members=2"],
}
QUICK = ["plots=false", "executor.workers=1"]


def write_inputs():
    rng = np.random.default_rng(0)
    for name in ("inputs", "custom", "conf/model", "conf/experiment"):
        Path(name).mkdir(parents=True)
    for name, freq, length in (
        ("weekly", "W-SAT", 70),
        ("donor", "W-SAT", 60),
        ("daily", "D", 130),
    ):
        dates = pd.date_range("2023-01-07", periods=length, freq=freq)
        wave = 1.5 + np.sin(np.arange(length) / 5)
        rows = pd.concat(
            pd.DataFrame({"date": dates, "location": place, "value": rng.poisson(size * wave)})
            for place, size in (("01", 400), ("NA", 90))
        )
        if name == "weekly":
            early = rows.assign(
                value=rows["value"] * 4 // 5, as_of=rows["date"] + pd.Timedelta(days=4)
            )
            rows = pd.concat([early, rows.assign(as_of=rows["date"] + pd.Timedelta(days=11))])
        rows.to_csv(f"inputs/{name}.csv", index=False)
    table = pd.DataFrame({"a": rng.normal(size=60).round(2), "b": rng.choice(["x", "y"], 60)})
    table["size"] = (table["a"] + rng.normal(0, 0.5, 60)).round(2)
    table["kind"] = np.where(table["a"] + rng.normal(0, 1, 60) > 0, "high", "low")
    table.to_csv("inputs/table.csv", index=False)
    Path("custom/damped.py").write_text(CUSTOM)
    Path("conf/model/damped.yaml").write_text("_target_: custom.damped.Damped\n")
    member = {"_target_": "outbreaklab.models.mlp.MLP", "members": 1, "steps": 20, "hidden": [4]}
    donor = {
        "_target_": "outbreaklab.data.sources.simulated.Simulated",
        "length": 40,
        "last_date": "1999-12-25",
    }
    ensemble = {
        "_target_": "outbreaklab.models.ensemble.pool.Ensemble",
        "donors": {"simulated": donor},
        "pretraining": {"steps": 20},
        "memory": 3,
        "models": {"long": member, "short": member | {"window": 4}},
    }
    Path("conf/model/small_ensemble.yaml").write_text(yaml.safe_dump(ensemble))


def keep_answer(result, request):
    import mlflow

    answer = mlflow.pyfunc.load_model(str(result.out / "model")).predict(request)
    answer.to_parquet(Path("answers", f"{result.out.name}.parquet"))


def keep_answers_on_clean_data():
    """The weekly models' forecasts from values that were never revised."""
    import mlflow

    rows = pd.read_csv("inputs/weekly.csv", dtype=str, keep_default_na=False)
    rows = rows.drop_duplicates(["date", "location"], keep="last").drop(columns="as_of")
    rows.to_csv("inputs/clean.csv", index=False)
    for folder in (*Path("runs").glob("weekly-*"), *Path().glob("issued/weekly"), Path("forecast")):
        answer = mlflow.pyfunc.load_model(str(folder / "model")).predict(rows)
        answer.to_parquet(Path("answers", f"{folder.name}-clean.parquet"))


def write_since_format_2():
    """What format 1 could not store: sums, covariates, nowcasts, the pretrained model and suites."""
    rng, weekly = np.random.default_rng(1), pd.read_csv("inputs/weekly.csv", dtype=str)
    weekly = weekly.fillna({"location": "NA"}).assign(state="S")
    weekly["closed"] = (pd.to_datetime(weekly["date"]).dt.month == 12).astype(int)
    weekly.to_csv("inputs/parts.csv", index=False)
    onset = pd.date_range("2024-01-01", periods=80).repeat(rng.poisson(12, 80))
    people = pd.DataFrame({"date": onset, "location": rng.choice(["a", "b"], len(onset))})
    people["as_of"] = onset + pd.to_timedelta(rng.poisson(2, len(onset)), "D")
    people[people["as_of"] <= onset.max()].to_csv("inputs/people.csv", index=False)
    own = ["data=csv", "horizon=2", *QUICK, "tracking=none"]
    for name, words in {
        "parts": ["data.parent=state", "data.future=[closed]", "model=ridge"],
        "people": ["data.aggregate=count", "model=stf"],
        "weekly": ["model=ensemble"],
    }.items():
        made = api.forecast(*own, f"data.path=inputs/{name}.csv", *words, f"out=issued/{name}")
        keep_answer(made, pd.DataFrame())
    Path("suite.csv").write_text("bed,dataset,options\nweekly,inputs/weekly.csv,cv.folds=8\n")
    suite = ["suite=suite.csv", "model=stf", "horizon=2", *QUICK, "tracking=none"]
    api.benchmark(*suite, "out=suite")
    api.tune(*suite, "search.trials=2", "out=suite-study")


def main():
    write_inputs()
    Path("answers").mkdir()
    untracked = [*QUICK, "tracking=none"]
    for frequency in ("weekly", "daily"):
        data = ["data=csv", f"data.path=inputs/{frequency}.csv", "horizon=2", "cv.folds=2"]
        for name, words in SERIES_MODELS.items():
            if frequency == "weekly" or name in ("baseline", "lstm", "hybrid", "small_ensemble"):
                out = f"out=runs/{frequency}-{name}"
                keep_answer(
                    api.run(*data, f"model={name}", *words, *untracked, out), pd.DataFrame()
                )
    for name, words in TABLE_MODELS.items():
        data = ["data=table", "data.path=inputs/table.csv", "data.features=[a,b]", "cv.folds=2"]
        result = api.run(*data, f"model={name}", *words, *untracked, f"out=runs/table-{name}")
        keep_answer(result, pd.read_csv("inputs/table.csv")[["a", "b"]])
    weekly = ["data=csv", "data.path=inputs/weekly.csv", "horizon=2", *QUICK]
    small = ["model=mlp", *SMALL, "model.hidden=[8]"]
    keep_answer(api.forecast(*weekly, *small, "register=weekly", "out=forecast"), pd.DataFrame())
    api.tune(*weekly, *small, "cv.folds=8", "search.trials=3", "out=study")
    api.run(*weekly, "model=stf", "model.window=3,5", "cv.folds=2", "out=sweep", multirun=True)
    Path("conf/experiment/first.yaml").write_text(
        "# @package _global_\ndefaults:\n  - override /data: csv\n  - override /model: stf\n"
        "data: {path: inputs/weekly.csv}\ncv: {folds: 2}\nplots: false\ntracking: {enabled: false}\n"
    )
    Path("params.yaml").write_text("first: {}\n")
    Path("dvc.yaml").write_text(
        "stages:\n  run: {cmd: outbreaklab stage run first, deps: [custom]}\n"
    )
    for words in (["resolve"], ["download", "first"], ["prepare", "first"]):
        api.stage(*words)
    if hasattr(api, "benchmark"):
        write_since_format_2()
    keep_answers_on_clean_data()
    shutil.rmtree("custom/__pycache__", ignore_errors=True)


if __name__ == "__main__":
    main()
