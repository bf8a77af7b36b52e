"""Runs the commands and code of the README and each page, with models shrunk by the workspace."""

import json
import os
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import ROOT, cases, free_port, wait_for
from installing import installed
from mlflow import MlflowClient

from outbreaklab.cli import main
from outbreaklab.config.groups import choices
from outbreaklab.config.nested import merged

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: (\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)
TUTORIAL = ROOT / "docs/tutorial.md"
SERVERS = (["ui"], ["app"])


def shrink_configs():
    changes = {
        ("model", path.stem): yaml.safe_load(path.read_text())
        for path in (ROOT / "tests/models/quick").glob("*.yaml")
    }
    changes |= {("transfer", name): {"steps": 10} for name in ("ilinet", "simulated")}
    changes |= {("executor", "local"): {"workers": 1}, ("search", "default"): {"trials": 3}}
    for (group, name), change in changes.items():
        config = merged(yaml.safe_load(choices(group)[name].read_text()), change)
        Path("conf", group).mkdir(parents=True, exist_ok=True)
        Path("conf", group, f"{name}.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


def write_example_files():
    cases().to_csv("cases.csv", index=False)
    cases().set_axis(["Week", "County", "Admissions"], axis=1).to_csv("admissions.csv", index=False)
    numbers = np.random.default_rng(0).poisson(50, (40, 4))
    pd.DataFrame(numbers, columns=["visits", "wait", "staff", "beds"]).rename_axis("clinic").to_csv(
        "clinics.csv"
    )


def runnable(page):
    blocks = [block for block in BLOCK.findall(page.read_text()) if block[1] != "no-run"]
    return (
        blocks
        if any(
            kind == "python" or re.search("^outbreaklab ", text, re.MULTILINE)
            for kind, _, text in blocks
        )
        else []
    )


@pytest.mark.docs
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if runnable(page) and page != TUTORIAL],
    ids=lambda page: page.stem,
)
def test_the_examples_run(page, real_data, monkeypatch):
    shrink_configs()
    write_example_files()
    if "outbreaklab init" in page.read_text():
        main(["init"])
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {"__name__": "__main__"}
    for kind, tag, text in runnable(page):
        if tag.startswith("file="):
            Path(tag[5:]).parent.mkdir(parents=True, exist_ok=True)
            Path(tag[5:]).write_text(text)
        elif kind == "python":
            exec(text, names)
        elif kind == "sh":
            for words in (
                shlex.split(line, comments=True) for line in text.replace("\\\n", " ").splitlines()
            ):
                if words[:1] == ["outbreaklab"] and words[1:2] not in SERVERS:
                    main(words[1:])
                elif words[:1] == ["dvc"]:
                    subprocess.run(words, check=True)


@contextmanager
def started(script, port, environment):
    with subprocess.Popen(["sh", "-ec", script], env=environment, start_new_session=True) as server:
        try:
            wait_for(f"http://127.0.0.1:{port}/ping", server)
            yield
        finally:
            os.killpg(server.pid, 15)


@pytest.mark.docs
def test_the_tutorial_leads_from_the_wheel_to_a_served_champion(tmp_path_factory):
    environment, port, printed = installed(tmp_path_factory.mktemp("wheel")), free_port(), {}
    with ExitStack() as servers:
        for _, tag, text in runnable(TUTORIAL):
            script = text.replace("5001", str(port)).replace("outbreaklab ui\n", "")
            if tag.startswith("file="):
                Path(tag[5:]).parent.mkdir(parents=True, exist_ok=True)
                Path(tag[5:]).write_text(text)
            elif tag == "server":
                servers.enter_context(started(script, port, environment))
            else:
                output = subprocess.check_output(["sh", "-ec", script], env=environment, text=True)
                printed[text.split()[0]] = output
    served = pd.DataFrame(json.loads(printed["curl"])["predictions"])
    assert len(served) == 6 * 4 * 23
    champion = MlflowClient("sqlite:///mlflow.db").get_model_version_by_alias("flu", "champion")
    assert (str(champion.version), champion.tags["promotion.replaced"]) == ("2", "1")
    assert Path("report/report.html").is_file()


@pytest.mark.docs
def test_the_notebook_runs(workspace):
    import nbformat
    from nbclient import NotebookClient

    shrink_configs()
    notebook = nbformat.read(ROOT / "examples/forecast.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": workspace}}).execute()
    kinds = [set(own.get("data", ())) for cell in notebook.cells for own in cell.get("outputs", ())]
    assert sum("image/png" in own for own in kinds) == 2
    assert sum("text/html" in own for own in kinds) >= 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_no_text_becomes_a_row_of_the_table_above_it(page):
    assert re.findall(r"^\|.*\n([^|\n].*)", page.read_text(), re.MULTILINE) == []


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "<!-- table:" in page.read_text()],
    ids=lambda page: page.stem,
)
def test_tables_of_results_are_those_of_the_experiments(page):
    filled = runpy.run_path(str(ROOT / "scripts/result_tables.py"))["filled"]
    assert page.read_text() == filled(page.read_text())
