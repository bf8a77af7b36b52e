"""The files of a hub's repository on GitHub, of which only those that are needed are fetched."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from outbreaklab.data.sources.download import GITHUB, Unavailable, fetch
from outbreaklab.files import read_json

_GITHUB_API = "https://api.github.com"


@dataclass(frozen=True, kw_only=True)
class Repository:
    """One revision of a repository, and the `folder` that caches it.

    Args:
        moves: Whether the revision is a branch, whose files may have changed since they were cached.
        checksums: SHA-256 by file name.
    """

    url: str
    name: str
    revision: str
    moves: bool
    checksums: dict[str, str]
    folder: Path

    @cached_property
    def listing(self) -> dict[str, str] | None:
        """Each file's git hash. None if the API gives no whole list, as when its quota is spent."""
        try:
            return self._files(self._asked(f"git/trees/{self.revision}?recursive=1", ".files.json"))
        except Unavailable, KeyError, TypeError, ValueError:
            return None

    def _asked(self, question: str, file: str) -> Any:
        api = f"{_GITHUB_API if self.url == GITHUB else self.url}/repos/{self.name}"
        found = fetch(f"{api}/{question}", self.folder / file, refresh=self.moves, optional=True)
        return read_json(self.folder / file) if found else []

    @staticmethod
    def _files(tree: Any) -> dict[str, str]:
        if tree["truncated"]:
            raise Unavailable("The hub has too many files to list. Clone it, and use data=hub.")
        paths = (
            (PurePosixPath(own["path"]), own) for own in tree["tree"] if own.get("type") != "tree"
        )
        return {
            str(path): own.get("sha")
            for path, own in paths
            if not path.is_absolute() and ".." not in path.parts
        }

    def files_under(self, folder: str) -> list[str]:
        """The files in a folder within a top-level one."""
        if self.listing is not None:
            return [name for name in self.listing if name.startswith(f"{folder}/")]
        parent, _, name = folder.rpartition("/")
        try:
            for entry in self._asked(f"contents/{parent}?ref={self.revision}", f".{parent}.json"):
                if (entry["name"], entry["type"]) == (name, "dir"):
                    tree = self._asked(f"git/trees/{entry['sha']}?recursive=1", f".{name}.json")
                    return [f"{folder}/{path}" for path in self._files(tree)]
        except (KeyError, TypeError, ValueError) as error:
            raise Unavailable(
                f"{self.name} gave no list of files. Clone the hub, and use data=hub."
            ) from error
        return []

    def fetch(self, name: str, *, optional: bool = True) -> bool:
        """Bring the cached file up to date. Returns False if an `optional` one does not exist."""
        path, listed = self.folder / name, (self.listing or {}).get(name)
        if optional and self.listing is not None and name not in self.listing:
            path.unlink(missing_ok=True)
            return False
        return fetch(
            f"{self.url}/{self.name}/{self.revision}/{quote(name, safe='/=')}",
            path,
            sha256=self.checksums.get(path.name),
            refresh=self.moves and not (path.is_file() and _git_hash(path) == listed),
            optional=optional,
        )


def _git_hash(path: Path) -> str:
    content = path.read_bytes()
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
