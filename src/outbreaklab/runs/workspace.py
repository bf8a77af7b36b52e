"""Making a workspace with configs, a DVC pipeline and git."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from outbreaklab.config.overrides import Override
from outbreaklab.errors import UserError, listed
from outbreaklab.runs.result import Result

_TEMPLATE = Path(__file__).with_name("workspace_template")
_HIDDEN_FILES = {
    ".gitignore": "/.venv/\n/outputs/\n/data/\n/resolved/\n/report/\n/mlruns/\n/mlflow.db*\n"
    "/dvc_plots/\n/experiments/**/output\n__pycache__/\n",
    ".dvcignore": "__pycache__\n.lock\n",
}
_NO_TELEMETRY = {"core.analytics": "false", "core.check_update": "false"}


def make_workspace(words: Sequence[str]) -> Result:
    """Make a workspace in the working directory, or in a named folder. No file is overwritten."""
    if len(words) > 1 or any("=" in word and not word.startswith("out=") for word in words):
        raise UserError("Use: outbreaklab init [FOLDER]")
    named = Override.parse(words[0]).text if words and "=" in words[0] else "".join(words)
    folder = Path(named).expanduser()
    files = {
        path.relative_to(_TEMPLATE): path.read_text("utf-8")
        for path in _TEMPLATE.rglob("*")
        if path.is_file()
    } | {Path(name): text for name, text in _HIDDEN_FILES.items()}
    kept = sorted(name for name in files if (folder / name).exists())
    for name in files.keys() - kept:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(files[name], "utf-8")
    if not (folder / ".dvc").is_dir():
        _start_dvc(folder)
    return Result(
        title=f"Workspace ready in {folder.resolve()}",
        findings=["Edit conf/experiment/first.yaml, then run `dvc repro` there."],
        notes=[f"Left as they were: {listed(kept)}."] if kept else [],
    )


def _start_dvc(folder: Path) -> None:
    mode = "scm"
    if not shutil.which("git"):
        mode = "no_scm"
    elif subprocess.run(["git", "rev-parse"], cwd=folder, capture_output=True).returncode:
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    elif not (folder / ".git").exists():
        mode = "subdir"
    flags = [] if mode == "scm" else [f"--{mode.replace('_', '-')}"]
    dvc = [sys.executable, "-m", "dvc"]
    commands = [["init", "--quiet", *flags], *(["config", *item] for item in _NO_TELEMETRY.items())]
    for command in commands:
        # The variable covers `dvc init`, which would report before any config exists.
        quiet = os.environ | {"DVC_NO_ANALYTICS": "1"}
        done = subprocess.run(
            [*dvc, *command], cwd=folder, env=quiet, capture_output=True, text=True
        )
        if done.returncode:
            raise UserError(f"DVC could not be set up in {folder}: {done.stderr.strip()}")
