"""Output folders. A command replaces only what the same command wrote there, and nobody changed."""

import glob
import hashlib
import itertools
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath
from typing import Self

from filelock import FileLock, Timeout

from outbreaklab.errors import UserError, listed
from outbreaklab.files import read_json, write_json

MANIFEST, ISSUED = ".written.json", "issued"
_LOCK, _SCRATCH = ".lock", ".writing-"
# A hub's clone holds other teams' files, and ours from earlier rounds.
# Its folder of submissions may have any name.
_LASTING = re.compile(r"model-output|model-metadata|.+/([^/]+)/[^/]+-\1\.(csv|parquet|arrow)$")
_IDENTITY = ("config.yaml", "forecast.csv")
_SECONDS_TO_COPY = 60
_CLAIMED: ContextVar[frozenset[Path]] = ContextVar("claimed", default=frozenset())


@dataclass(frozen=True)
class Manifest:
    """What a command wrote into a folder.

    Args:
        files: The newest result's files. There are none while it is being replaced.
        hashes: For these and for lasting files of earlier results, the SHA-256 that they may have.
        origin: For a forecast, the date that it was made from.
    """

    command: str | None = None
    files: list[str] = field(default_factory=list)
    hashes: dict[str, list[str]] = field(default_factory=dict)
    origin: str | None = None

    @classmethod
    def of(cls, folder: Path) -> Self:
        if not (folder / MANIFEST).is_file():
            return cls()
        try:
            stored = read_json(folder / MANIFEST)
            manifest = (
                cls(**stored) if "hashes" in stored else cls._of_format_1(folder, stored["names"])
            )
        except (ValueError, TypeError, KeyError) as error:
            raise UserError(
                f"{folder / MANIFEST} is damaged. Choose another out=, or remove that folder."
            ) from error
        hashes = {name: own for name, own in manifest.hashes.items() if _is_inside(name)}
        return cls(
            manifest.command, list(filter(_is_inside, manifest.files)), hashes, manifest.origin
        )

    @classmethod
    def _of_format_1(cls, folder: Path, names: list[str]) -> Self:
        """It lists only top-level names, so a file counts as unchanged if it is no newer than that list."""
        record = folder / "run.json"
        command = (
            read_json(record)["tags"]["command"]
            if "run.json" in names and record.is_file()
            else None
        )
        own = [name for name in files_under(folder, names) if not _LASTING.match(name)]
        latest = (folder / MANIFEST).stat().st_mtime + _SECONDS_TO_COPY
        hashes: dict[str, list[str]] = {
            name: [] for name in own if (folder / name).stat().st_mtime <= latest
        }
        command = command or ("report" if names == ["report.html"] else "data")
        return cls(command, own, hashes, "earlier" if command == "forecast" else None)

    def owns(self, folder: Path, name: str) -> bool:
        """Whether the file was written by the command, and is unchanged since."""
        path, known = folder / name, self.hashes.get(name)
        return known is not None and path.is_file() and (not known or _sha256(path) in known)

    def write(self, folder: Path) -> None:
        write_json(asdict(self), draft := folder / f"{MANIFEST}.new")
        draft.replace(folder / MANIFEST)


def _is_inside(name: str) -> bool:
    return not PurePosixPath(name).is_absolute() and ".." not in Path(name).parts


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_under(folder: Path, patterns: Collection[str] = ("*",)) -> list[str]:
    """The files that match `patterns` or lie within a match, relative to `folder`."""
    matches = (path for pattern in patterns for path in folder.glob(pattern))
    paths = (path for match in matches for path in (match, *match.rglob("*")) if not path.is_dir())
    return sorted({path.relative_to(folder).as_posix() for path in paths})


def written(folder: Path) -> list[str]:
    """The files of the folder's newest result, relative to it; none if it did not finish."""
    return Manifest.of(folder).files


def require_replaceable(
    folder: Path, command: str, planned: Collection[str] = (), inputs: Collection[Path] = ()
) -> None:
    """Refuse unless `command` can write files that match `planned` and lose nothing by it."""
    manifest, remedy = Manifest.of(folder), "Move it, or choose another out=."
    if manifest.command not in (None, command):
        raise UserError(f"{folder} holds the results of `{manifest.command}`. Choose another out=.")
    earlier = (name for name in manifest.files if not _LASTING.match(name))
    touched = sorted(
        {*files_under(folder, planned), *(n for n in earlier if (folder / n).exists())}
    )
    for path in inputs:
        if path.resolve() in {(folder / name).resolve() for name in touched} | {folder.resolve()}:
            raise UserError(
                f"{path} is an input, which out={folder} would change. Choose another out=."
            )
    if others := [name for name in touched if not manifest.owns(folder, name)]:
        raise UserError(
            f"`{command}` would replace {listed(folder / name for name in others)}, which it did not "
            f"write or which was changed since. {remedy}"
        )


@contextmanager
def claimed(
    folder: Path, command: str, planned: Collection[str] = (), inputs: Collection[Path] = ()
) -> Iterator[None]:
    """Keep other commands out of `folder`, once `require_replaceable` has passed."""
    if folder.resolve() in _CLAIMED.get():
        yield
        return
    require_replaceable(folder, command, planned, inputs)
    with ExitStack() as stack:
        if not folder.exists():
            stack.callback(_remove_if_unused, folder)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            stack.enter_context(FileLock(folder / _LOCK, timeout=0))
        except Timeout as error:
            raise UserError(
                f"Another command is working in {folder}. Wait for it, or choose another out=."
            ) from error
        stack.callback(_CLAIMED.reset, _CLAIMED.set(_CLAIMED.get() | {folder.resolve()}))
        for killed in folder.glob(f"{_SCRATCH}*/"):
            shutil.rmtree(killed)
        yield


def _remove_if_unused(folder: Path) -> None:
    with suppress(OSError), FileLock(folder / _LOCK, timeout=0):
        if [path.name for path in folder.iterdir()] == [_LOCK]:
            shutil.rmtree(folder)


@contextmanager
def publishing(folder: Path, command: str, origin: str | None = None) -> Iterator[Path]:
    """Yield a scratch folder whose content becomes the result in `folder` on success.

    A forecast has an `origin`. The one before it moves to `issued/`, unless this one only repeats
    it. The manifest is written last, so it marks a whole result.
    """
    with (
        claimed(folder, command),
        tempfile.TemporaryDirectory(dir=folder, prefix=_SCRATCH) as place,
    ):
        yield (scratch := Path(place))
        new = {name: [_sha256(scratch / name)] for name in files_under(scratch)}
        require_replaceable(folder, command, [glob.escape(name) for name in new])
        for name in new:
            if blocked := [p for p in (folder / name).parents if p.is_file()]:
                raise UserError(
                    f"{blocked[0]} is in the way of {name}. Move it, or choose another out=."
                )
        before = Manifest.of(folder)
        lasting = {n: own for n, own in before.hashes.items() if _LASTING.match(n)}
        earlier = [n for n in before.hashes if n not in lasting and before.owns(folder, n)]
        if before.origin and any(before.hashes.get(name) != new.get(name) for name in _IDENTITY):
            replaced = [name for name in before.files if name in lasting and name in new]
            _keep_as_issued(folder, before, [*earlier, *replaced])
        # If the command is killed from here on, the next one knows both sets of files as its own.
        either = {n: [*before.hashes.get(n, ()), *new.get(n, ())] for n in before.hashes | new}
        Manifest(command, [], either).write(folder)
        for name in earlier:
            _remove(folder, name)
        for name in new:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).replace(folder / name)
        Manifest(command, list(new), lasting | new, origin).write(folder)


def _keep_as_issued(folder: Path, manifest: Manifest, names: list[str]) -> None:
    labels = (
        f"{manifest.origin}-{n}" if n > 1 else str(manifest.origin) for n in itertools.count(1)
    )
    archive = next(path for label in labels if not (path := folder / ISSUED / label).exists())
    for name in names:
        (archive / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(folder / name, archive / name)
    if names:
        Manifest(ISSUED, names, {n: [_sha256(archive / n)] for n in names}).write(archive)


def _remove(folder: Path, name: str) -> None:
    (folder / name).unlink()
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()
