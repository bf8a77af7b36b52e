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
    except (OSError, subprocess.CalledProcessError):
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
    """Code that git ignores is in no commit. Data is, if DVC recorded it as it is now."""
    ignored = [Path(name).resolve() for name in _untracked(used, "--ignored")] if used else []
    if any(path.suffix == ".py" for path in ignored):
        return True
    project = next(
        (own for own in (Path.cwd(), *Path.cwd().parents) if (own / ".dvc").is_dir()), None
    )
    return bool(project and any(_differs_from_dvc(project.resolve(), path) for path in ignored))


def _differs_from_dvc(project: Path, path: Path) -> bool:
    from dvc.api import DVCFileSystem

    if not path.is_relative_to(project):
        return False
    info = DVCFileSystem(str(project)).info(path.relative_to(project).as_posix())
    with path.open("rb") as file:
        return info.get("md5") != hashlib.file_digest(file, "md5").hexdigest()
