import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from helpers import QUICK, cli, python
from hypothesis import given
from hypothesis import strategies as st

from outbreaklab import api
from outbreaklab.cli import main
from outbreaklab.cli.completion import offers
from outbreaklab.config.compose import compose
from outbreaklab.config.groups import choices
from outbreaklab.config.overrides import grid
from outbreaklab.errors import UserError
from outbreaklab.jobs.job import Job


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


def printed(capsys, *words):
    main(words)
    return capsys.readouterr().out


def test_hydras_flags_print_the_config_and_its_sources(capsys):
    assert printed(capsys, "run", "--cfg", "job", "--resolve") == printed(capsys, "run", "--cfg")
    assert (
        yaml.safe_load(printed(capsys, "run", "--cfg=job", "-p", "model", "model=lstm"))["cell"]
        == "lstm"
    )
    assert "model: xgboost" in cli("run", "--info", "defaults-tree", "model=xgboost").stdout


@pytest.mark.parametrize(
    "content",
    ["defaults: [config, {override model: stf}, _self_]", "defaults: [{model: stf}, _self_]"],
)
def test_another_primary_config_in_another_folder(capsys, content):
    Path("mine/cv").mkdir(parents=True)
    Path("mine/cv/few.yaml").write_text("folds: 2")
    Path("mine/study.yaml").write_text(
        content + "\nseed: 7\nmodel: {window: '${seed}'}\nname: ${hydra:runtime.choices.model}"
    )
    for words in (["--config-dir", "mine", "--config-name", "study"], ["mine/study.yaml"]):
        config = yaml.safe_load(printed(capsys, "forecast", *words, "cv=few", "--cfg"))
        assert (config["model"]["name"], config["model"]["window"], config["cv"]["folds"]) == (
            "stf",
            7,
            2,
        )


def test_interpolation_arguments_and_lists_of_mappings(monkeypatch):
    monkeypatch.setenv("PLACE", "here")
    config = compose(
        [
            "out=${oc.env:PLACE}/${model.name}-${seed}",
            "seed=4",
            "model.members=${seed}",
            "data.target=${seed}",
        ]
    )
    assert (config["out"], config["model"]["members"], config["data"]["target"]) == (
        "here/mlp-4",
        4,
        "${seed}",
    )
    steps = (
        "[{_target_:sklearn.preprocessing.StandardScaler},"
        "{_target_:sklearn.linear_model.Ridge,_args_:[3.0]}]"
    )
    words = [
        "model=ridge",
        "~model.alpha",
        "model._target_=sklearn.pipeline.make_pipeline",
        f"model._args_={steps}",
    ]
    assert Job(compose(words)).model[-1].alpha == 3


def test_hydras_launcher_names_its_counterpart():
    with pytest.raises(UserError, match="executor=local"):
        api.run("hydra/launcher=joblib", "seed=0,1", multirun=True)


def test_a_sweeps_own_folders_are_paths():
    api.run("model=ridge", "cv.folds=2", "seed=0,1", "out=a,b", *QUICK, multirun=True)
    assert api.run("a,b/1-seed=1/config.yaml", "out=again").metrics["folds"] == 2
    assert len(api.run("a,b/1-seed=1/config.yaml", "model.alpha=1,2", multirun=True).table) == 4
    for word in ("a,b/0-seed=0", "from=a,b/0-seed=0"):
        assert len(api.explain(word, "explain.rows=2").table)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("for", ["forecast"]),
        ("run model=ls", ["model=lstm", "model=lstm_paper"]),
        ("run model=xgboost model.tr", ["model.trees="]),
        ("run data=csv data.date_", ["data.date_format="]),
    ],
)
def test_the_shell_completes(line, expected):
    assert offers(f"outbreaklab {line}") == expected


def test_bash_takes_the_completion_script():
    script = (
        'eval "$(outbreaklab -sc install=bash)";'
        'COMP_LINE="outbreaklab run model=xg"; COMP_POINT=99; _outbreaklab; echo $COMPREPLY'
    )
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    assert (
        subprocess.run(
            ["bash", "-c", script], env=os.environ | path, capture_output=True, text=True
        ).stdout
        == "xgboost\n"
    )


def test_thresholds_take_locations_as_they_are_typed():
    typed = """thresholds={Île:1,Cox's Bazar:2,"Washington, DC":3.5, +65: 4,'01':5,=x:6,NA:7}"""
    names = ["Île", "Cox's Bazar", "Washington, DC", "+65", "01", "=x", "NA"]
    assert compose([typed])["thresholds"] == dict(zip(names, [1, 2, 3.5, 4, 5, 6, 7], strict=True))


def test_apostrophes_in_two_names_quote_nothing():
    typed = "data.locations=[Cox's Bazar,'a,b',St Mary's]"
    assert compose([typed])["data"]["locations"] == ["Cox's Bazar", "a,b", "St Mary's"]
