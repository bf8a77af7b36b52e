import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, python

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_with_its_packaged_configs(origin, workspace):
    source = workspace / "source"
    for folder in ("src", "conf"):
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    if origin == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, source], check=True)
        requirement = next(workspace.glob("*.whl"))
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add all"]):
            subprocess.run([*git, *words], check=True)
        requirement = f"git+{source.as_uri()}"
    subprocess.run(
        [*PIP, "install", *OFFLINE, "--no-compile", "--target", "site", requirement], check=True
    )
    shutil.rmtree(source)
    installed = os.environ | {"PYTHONPATH": str(workspace / "site")}
    found = python("from outbreaklab.config.groups import PACKAGED; print(PACKAGED)", env=installed)
    assert Path(found.strip()) == workspace / "site/outbreaklab/conf"
    assert (
        workspace / "site/outbreaklab/runs/workspace_template/conf/experiment/first.yaml"
    ).is_file()
    words = ["run", "model=seasonal_naive", "cv.folds=2", "tracking=none", "plots=false", "out=run"]
    subprocess.run(["site/bin/outbreaklab", *words], env=installed, check=True)
    assert Path("run/metrics.json").is_file()
