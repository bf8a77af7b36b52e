"""Whether the commit that a run names holds the code and the data that it used."""

import hashlib
import subprocess
from collections.abc import Iterable
from pathlib import Path

_OWN_FOLDERS = ("custom", "conf")


def git_state(used: Iterable[Path]) -> dict[str, str]:
    """The tags `git_commit` and `git_dirty`, for a run that read the files or folders in `used`."""
    try:
        root = Path(_git("rev-parse", "--show-toplevel")[0]).resolve()
        status = _git("status", "--porcelain=v2", "--branch", "--untracked-files=no")
    except OSError, subprocess.CalledProcessError:
        return {"git_commit": "none"}
    inside = [path.resolve() for path in used if path.resolve().is_relative_to(root)]
    dirty = (
        any(not line.startswith("#") for line in status)
        or any("__pycache__" not in name for name in _untracked([*_OWN_FOLDERS, *inside]))
        or _ignored_and_changed(root, inside)
    )
    return {"git_commit": status[0].split()[-1], "git_dirty": str(dirty).lower()}


def _git(*words: str | Path) -> list[str]:
    command = ["git", "--no-optional-locks", "--literal-pathspecs", *words]
    done = subprocess.run(command, capture_output=True, check=True, errors="surrogateescape")
    return list(filter(None, done.stdout.split("\0" if "-z" in words else "\n")))


def _untracked(paths: Iterable[str | Path], *flags: str) -> list[str]:
    return _git("ls-files", "-z", "--others", "--exclude-standard", *flags, "--", *paths)


def _ignored_and_changed(root: Path, used: list[Path]) -> bool:
    """Code that git ignores is in no commit. Data that DVC tracks is, as it was recorded."""
    ignored = [Path(name).resolve() for name in _untracked(used, "--ignored")] if used else []
    if any(path.suffix == ".py" for path in ignored):
        return True
    here = Path.cwd().resolve()
    project = next((own for own in (here, *here.parents) if (own / ".dvc").is_dir()), None)
    inside = [path for path in ignored if project and path.is_relative_to(project)]
    return bool(project and inside and _differ_from_dvc(project, inside))


def _differ_from_dvc(project: Path, paths: list[Path]) -> bool:
    from dvc.api import DVCFileSystem
    from dvc.exceptions import DvcException

    try:
        tracked = DVCFileSystem(str(project))
        for path in paths:
            recorded = tracked.info(path.relative_to(project).as_posix()).get("dvc_info", {})
            with path.open("rb") as file:
                if recorded.get("md5") not in (None, hashlib.file_digest(file, "md5").hexdigest()):
                    return True
    except DvcException, FileNotFoundError:
        return True
    return False
