"""A fault ends the command early, with a line that names it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cases
from safetensors import safe_open
from safetensors.numpy import save_file

import outbreaklab
from outbreaklab import api
from outbreaklab.errors import UserError
from outbreaklab.models.foundation import shipped
from outbreaklab.models.foundation.pretrained_weights import PretrainedWeights
from outbreaklab.tracking.saved_model import load_model

ROWS = cases()
OWN = ("data=csv", "data.path=cases.csv")


@pytest.fixture(autouse=True)
def own_file(workspace):
    ROWS.to_csv("cases.csv", index=False)


@pytest.mark.parametrize(
    "name", ["a/b", "flu:north", "flu@two words", "flu@latest", "''", "x" * 300]
)
def test_a_bad_name_is_refused_before_the_data_is_read(name):
    with pytest.raises(UserError, match=r"cannot name (a model|an alias)"):
        api.forecast("data=csv", "data.path=absent.csv", f"register={name}")


def test_a_sweep_has_no_model_to_register():
    with pytest.raises(UserError, match="needs one model"):
        api.run(*OWN, "model=stf,ridge", "register=flu", multirun=True)
    assert not Path("outputs").exists()


def test_a_model_that_cannot_be_written_fails_the_command(monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("mlflow.pyfunc.save_model", full)
    with pytest.raises(OSError, match="No space"):
        api.forecast(*OWN, "model=baseline", *QUICK, "out=made")
    assert not Path("made").exists()


FRAMES = {
    "empty": ROWS[:0],
    "no columns": pd.DataFrame(),
    "two of a name": pd.concat([ROWS, ROWS["value"]], axis=1),
    "two dates": pd.concat([ROWS, ROWS["date"]], axis=1),
    "levels": ROWS.pivot(index="date", columns="location"),
    "lists": ROWS.assign(value=[[1, 2]] * len(ROWS)),
    "mappings": ROWS.assign(date=[{"day": 1}] * len(ROWS)),
    "complex": ROWS.assign(value=ROWS["value"] + 1j),
    "durations": ROWS.assign(date=ROWS["date"] - ROWS["date"].min()),
    "dates as values": ROWS.assign(value=ROWS["date"]),
    "no dates": ROWS.assign(date=pd.NaT),
    "no values": ROWS.assign(value=None),
    "no locations": ROWS.assign(location=None),
    "infinite": ROWS.assign(value=np.inf),
    "numbered columns": pd.DataFrame(ROWS.to_numpy()),
    "one row": ROWS[:1],
}


@pytest.mark.parametrize("name", FRAMES)
@pytest.mark.parametrize("function", [outbreaklab.forecast, outbreaklab.backtest])
def test_a_bad_frame_gets_a_message(function, name):
    with pytest.raises(UserError, match="DataFrame"):
        function(FRAMES[name], model="baseline")


@pytest.mark.parametrize(
    "frame",
    [
        ROWS.astype({"location": "category", "value": "Int64"}),
        ROWS.astype(object),
        ROWS.convert_dtypes(dtype_backend="pyarrow"),
        ROWS.assign(date=ROWS["date"].dt.date),
        ROWS.set_index(["location", "date"]),
        ROWS.set_axis([0] * len(ROWS)).assign(extra=[[1]] * len(ROWS)),
    ],
)
def test_a_frames_types_and_index_do_not_matter(frame):
    pd.testing.assert_frame_equal(
        *(outbreaklab.forecast(own, model="baseline").summary for own in (frame, ROWS))
    )


@pytest.mark.parametrize(
    "fault", ["cut", "shape", "missing", "nan", "architecture", "metadata", "date"]
)
def test_corrupt_weights_get_a_message(fault):
    with safe_open(
        Path(shipped.__file__).with_name("weights") / "simulated.safetensors", "numpy"
    ) as file:
        about = json.loads(file.metadata()["outbreaklab"])
        tensors = {name: file.get_tensor(name) for name in sorted(file.keys())}
    first = next(iter(tensors))
    tensors |= {"shape": {first: tensors[first][:1]}, "nan": {first: tensors[first] * np.nan}}.get(
        fault, {}
    )
    about |= {"architecture": {"architectures": ["other"]}, "date": {"last_date": "soon"}}.get(
        fault, {}
    )
    tensors.pop(first if fault == "missing" else None, None)
    about.pop("width" if fault == "metadata" else None, None)
    save_file(tensors, path := Path("own.safetensors"), {"outbreaklab": json.dumps(about)})
    path.write_bytes(path.read_bytes()[: 5000 if fault == "cut" else None])
    with pytest.raises(UserError, match=r"own\.safetensors"):
        api.forecast(*OWN, "model=foundation", f"model.weights={path}", *QUICK)


def test_weights_that_changed_after_they_were_written_are_refused():
    source = Path(shipped.__file__).with_name("weights") / "simulated.safetensors"
    PretrainedWeights.read(source).write(path := Path("own.safetensors"))
    assert (
        PretrainedWeights.read(path).fingerprint() == PretrainedWeights.read(source).fingerprint()
    )
    path.write_bytes(path.read_bytes()[:-2000] + bytes(2000))
    with pytest.raises(UserError, match="is damaged"):
        PretrainedWeights.read(path)


@pytest.mark.parametrize("model", [["stf"], None, 3])
def test_what_is_no_model_gets_a_message(model):
    with pytest.raises(UserError, match="is not a model"):
        outbreaklab.forecast(ROWS, model=model)


def test_no_folds_are_not_taken_for_the_default():
    with pytest.raises(UserError, match="folds"):
        outbreaklab.backtest(ROWS, "stf", folds=0)


@pytest.mark.parametrize("lacking", ["Week", "County", "Admissions"])
def test_a_saved_model_names_the_column_that_a_request_lacks(lacking):
    rows = cases(30, ["a", "b"])[["date", "location", "value"]]
    rows = rows.set_axis(["Week", "County", "Admissions"], axis=1)
    columns = {"date": "Week", "location": "County", "target": "Admissions"}
    made = outbreaklab.forecast(rows, model="stf", out="out", plots=False, **columns)
    with pytest.raises(UserError, match=f"has no column {lacking}\\."):
        load_model(made.out / "model").predict(rows.drop(columns=lacking))


@pytest.mark.parametrize("name", ["state.json", "tensors.safetensors", "part-1.parquet"])
def test_a_damaged_saved_model_gets_a_message(name):
    folder = api.forecast(*OWN, "model=stf", *QUICK).out / "model"
    (folder / "data/fitted" / name).write_bytes(b"{cut")
    with pytest.raises(UserError, match=f"{name} is missing or damaged"):
        load_model(folder)


CORPORA = {
    "is not a number": ROWS.astype({"value": str}).replace(
        {"value": {str(ROWS["value"][9]): "many"}}
    ),
    "'inf' is not a number": ROWS.assign(value=np.inf),
    "no series": ROWS.assign(value=np.nan),
    "not all zero": ROWS.assign(value=0),
    "is negative": ROWS.assign(value=-ROWS["value"]),
    "far from all": ROWS.assign(
        date=ROWS["date"].mask(ROWS.index == 5, pd.Timestamp("1923-02-11"))
    ),
    "'date'": ROWS.assign(date=ROWS["date"].mask(ROWS.index == 5)),
    "is empty": ROWS.assign(location=ROWS["location"].mask(ROWS.index == 5)),
    "another value": pd.concat([ROWS, ROWS[:1]]).assign(as_of="2024-03-01"),
    "days apart": ROWS[::2],
}


@pytest.mark.parametrize("fault", CORPORA)
def test_one_broken_file_stops_pretraining(fault):
    Path("corpus").mkdir()
    ROWS.to_csv("corpus/whole.csv", index=False)
    CORPORA[fault].to_csv("corpus/broken.csv", index=False)
    with pytest.raises(UserError, match=f"broken.csv.*{fault}"):
        api.pretrain("corpus=corpus")


def test_a_dataset_that_the_index_lists_must_exist():
    Path("corpus").mkdir()
    ROWS.to_csv("corpus/whole.csv.gz", index=False)
    Path("corpus/index.csv").write_text("name,use\nwhole,train\nlost,Train\n")
    with pytest.raises(UserError, match="lists lost for training"):
        api.pretrain("corpus=corpus")
