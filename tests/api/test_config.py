from pathlib import Path

import pytest
from helpers import QUICK, cli, python
from hypothesis import given
from hypothesis import strategies as st

from outbreaklab import api
from outbreaklab.config.compose import compose
from outbreaklab.config.groups import choices
from outbreaklab.config.overrides import grid
from outbreaklab.errors import UserError
from outbreaklab.runs.job import Job


@given(st.text("aé1_ ,=()[]{}$\\~*:#", min_size=1))
def test_any_path_is_taken_as_typed(path):
    assert compose(["data=csv", f"data.path={path}"])["data"]["path"] == path


def test_codes_and_columns_stay_text():
    job = Job(
        compose(
            [
                "data=csv",
                "data.path=x",
                "data.locations=[01, NO,12]",
                "data.target=cas (n), ${x}",
                "out=2024_10",
            ]
        )
    )
    assert job.source.locations == ("01", "NO", "12")
    assert (job.source.target, job.settings.out) == (("cas (n), ${x}",), Path("2024_10"))


def test_a_grid_spans_groups_numbers_lists_and_paths():
    points = grid(
        [
            "model=mlp,xgboost",
            "model.hidden=[8,8],[4]",
            "seed=range(2)",
            "data.path=a (1).csv,é.csv",
            "cv.folds=3",
        ]
    )
    assert len(points) == 16
    assert list(points.values())[-1] == [
        "model=xgboost",
        "model.hidden=[4]",
        "seed=1",
        "data.path=é.csv",
        "cv.folds=3",
    ]


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("model=mpl", "no model=mpl. Choose from: .*mlp"),
        ("model.lrr=1", "no option model.lrr. Did you mean lr"),
        ("model.lr=-1", "model.lr=-1 is not allowed: it should be greater than 0"),
        ("horizn=3", "Did you mean horizon"),
        ("cv.start=soon", "cv.start=soon"),
        ("data=csv", "data.path is required"),
        ("seed=1,2", "Add -m"),
        ("model", "key=value"),
        ("cv=kfold", "train on the future"),
        ("model._target_=nowhere.Model", "cannot import"),
    ],
)
def test_mistakes_name_the_option(word, message):
    with pytest.raises(UserError, match=message):
        api.run(word)


@pytest.mark.parametrize("name", choices("experiment"))
def test_every_experiment_is_valid(name):
    job = Job(compose([f"experiment={name}"]))
    assert job.name == name
    assert len(job.parts()) == len(job.settings.parts)


def test_the_workspace_adds_to_the_packaged_configs_and_wins():
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/mlp.yaml").write_text("_target_: outbreaklab.models.mlp.MLP\nlr: 0.5\n")
    Path("conf/model/short.yaml").write_text("defaults: [baseline]\nwindow: 5\n")
    assert compose()["model"]["lr"] == 0.5
    assert set(api.run("model=short", "cv.folds=2", *QUICK).table["model_id"]) == {
        "short",
        "baseline",
    }
    assert compose(["model=short"])["model"]["name"] == "short"


def test_a_mistake_is_one_line_without_a_traceback():
    done = cli("run", "data=csv", "data.path=absent.csv")
    assert (done.returncode, done.stderr) == (
        1,
        "error: absent.csv does not exist. Check the path.\n",
    )


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--help"], ["torch", "mlflow", "pandas", "hydra"]),
        (["run", "model.lr=-1"], ["torch", "mlflow", "sklearn", "xgboost", "matplotlib"]),
        (["run", "model=baseline", "cv.folds=2"], ["torch", "xgboost"]),
    ],
)
def test_heavy_libraries_load_only_when_needed(words, unwanted):
    code = f"""
import contextlib, sys
from outbreaklab.cli import main
with contextlib.suppress(SystemExit):
    main({words})
print([name for name in {unwanted} if name in sys.modules])
"""
    assert python(code).splitlines()[-1] == "[]"
