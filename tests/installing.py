"""The package as a user gets it, apart from this checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from helpers import ROOT

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


def installed(folder, origin="wheel"):
    """Install into `folder`/site from a wheel or from git. Returns an environment that finds it."""
    source, site = folder / "source", folder / "site"
    for name in ("src", "conf"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    if origin == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, source], cwd=folder, check=True)
        requirement = next(folder.glob("*.whl"))
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add all"]):
            subprocess.run([*git, *words], check=True)
        requirement = f"git+{source.as_uri()}"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, requirement], check=True)
    shutil.rmtree(source)
    programs = [str(site / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
    return os.environ | {"PYTHONPATH": str(site), "PATH": os.pathsep.join(programs)}
