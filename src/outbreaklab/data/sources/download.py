"""Fetching a named source's files from its publisher, or finding them in a local mirror."""

import hashlib
import logging
import os
import shutil
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from outbreaklab.errors import UserError
from outbreaklab.options import options

GITHUB = "https://raw.githubusercontent.com"
MIRROR_VARIABLE = "OUTBREAKLAB_DATA"
_WHOLE = ".whole"
_BUSY, _ATTEMPTS, _LONGEST_WAIT = (429, 502, 503, 504), 4, 120
_REFRESHED: ContextVar[set[Path] | None] = ContextVar("refreshed", default=None)


class Unavailable(UserError):
    """A named source is neither in the mirror nor within reach."""


@options
class Published(ABC):
    """A source that can be downloaded.

    Args:
        url: The publisher's address for the files. Change it to use a mirror of your own.
    """

    folder: ClassVar[str]
    """Where a mirror keeps this source."""

    url: str

    @abstractmethod
    def download(self, folder: Path) -> None:
        """Fetch whichever files `folder` still lacks."""

    def mirror_folder(self) -> str:
        return self.folder

    def address(self) -> str:
        return self.url

    def mirrored(self) -> bool:
        return bool(os.environ.get(MIRROR_VARIABLE))

    def copy_to(self, mirror: Path, also: Sequence[str] = ()) -> None:
        """Put this source's files where a mirror keeps them. `also` names folders of forecasts."""
        source = self.locate()
        for path in source.rglob("[!.]*.*"):
            relative = path.relative_to(source)
            wanted = (
                relative.parts[0] not in (".git", "model-output")
                or relative.parent.as_posix() in also
            )
            if wanted and path.is_file():
                # Not copytree: it would make the copy of a read-only mirror read-only too.
                copy = mirror / self.mirror_folder() / relative
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)

    def at_hand(self) -> bool:
        """Whether reading this source needs no download."""
        return self.mirrored() or (self.cache_folder() / _WHOLE).exists()

    def cache_folder(self) -> Path:
        import pooch

        cache = Path(os.environ.get("OUTBREAKLAB_CACHE") or pooch.os_cache("outbreaklab"))
        return (
            cache / self.mirror_folder() / hashlib.sha256(self.address().encode()).hexdigest()[:12]
        )

    def locate(self) -> Path:
        """The folder with this source's files, downloaded first unless there is a mirror."""
        if self.mirrored():
            folder = Path(os.environ[MIRROR_VARIABLE]).expanduser() / self.mirror_folder()
            if not folder.is_dir():
                raise Unavailable(
                    f"{MIRROR_VARIABLE} is set, but {folder} does not exist. Put the files there, "
                    f"or unset {MIRROR_VARIABLE} to download them."
                )
            return folder
        folder = self.cache_folder()
        # Once for each source, so that a file that is fetched afresh cannot change mid-run.
        if not vars(self).get("_fetched"):
            self.download(folder)
            (folder / _WHOLE).touch()
            self._fetched = True
        return folder


@options
class PublishedFile(Published):
    """One published file.

    Args:
        path: Its place within a mirror, where any suffix may follow the name's stem, as in
            `data_2024.csv.gz` for `data.csv`. Of several, the last by name is read.
        newest_url: Where the publisher keeps updating the file, which forecasts fetch afresh.
    """

    path: Path
    sha256: str | None = None
    newest_url: str | None = None

    def newest(self) -> PublishedFile:
        return replace(self, url=self.newest_url, sha256=None) if self.newest_url else self

    def mirror_folder(self) -> str:
        return str(self.path.parent)

    def download(self, folder: Path) -> None:
        fetch(
            self.url,
            folder / self.path.name,
            sha256=self.sha256,
            refresh=self.url == self.newest_url,
        )

    def file(self) -> Path:
        folder = self.locate()
        if not (found := sorted(folder.glob(f"{self.path.stem}*"))):
            raise Unavailable(f"{folder} has no {self.path.name}. Download it from {self.url}.")
        return found[-1]

    def copy_to(self, mirror: Path, also: Sequence[str] = ()) -> None:
        (mirror / self.mirror_folder()).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self.file(), mirror / self.mirror_folder() / self.file().name)


def local(file: Path | PublishedFile) -> Path:
    """The path of the user's own file, or of a published one once it is fetched."""
    return file.expanduser() if isinstance(file, Path) else file.file()


@contextmanager
def mirrored_at(folder: Path) -> Iterator[None]:
    """Have named sources read `folder` for a while."""
    before = os.environ.get(MIRROR_VARIABLE, "")
    os.environ[MIRROR_VARIABLE] = str(folder)
    try:
        yield
    finally:
        os.environ[MIRROR_VARIABLE] = before


@contextmanager
def fetching_once() -> Iterator[None]:
    """For a while, a file that is fetched afresh is fetched only the first time it is asked for."""
    token = _REFRESHED.set(set())
    try:
        yield
    finally:
        _REFRESHED.reset(token)


def fetch(
    url: str,
    destination: Path,
    *,
    sha256: str | None = None,
    refresh: bool = False,
    optional: bool = False,
) -> bool:
    """Download one file unless it is cached. Returns False if an `optional` file does not exist.

    A file that fails its checksum or arrives in part never replaces the cached one.
    """
    import pooch
    import requests

    pooch.get_logger().setLevel(logging.ERROR)
    if refresh and (refreshed := _REFRESHED.get()) is not None:
        refresh = destination not in refreshed
        refreshed.add(destination)
    absent = destination.with_name(f".{destination.name}.absent")
    if optional and absent.exists() and not refresh:
        return False
    name = f".{destination.name}.{os.getpid()}" if refresh else destination.name
    try:
        fetched = pooch.retrieve(url, sha256, name, destination.parent, downloader=_download)
    except requests.HTTPError as error:
        status = error.response.status_code if error.response is not None else None
        if optional and status == 404:
            absent.touch()
            destination.unlink(missing_ok=True)
            return False
        raise Unavailable(f"The publisher answered {status} for {url}. Try again later.") from error
    except requests.RequestException as error:
        raise Unavailable(
            f"Could not download {url}: you seem to be offline, or the transfer broke. Try again, "
            f"or set {MIRROR_VARIABLE} to a folder that holds the files."
        ) from error
    except ValueError as error:
        raise Unavailable(
            f"{url} does not match its pinned checksum, so it was discarded. Try again."
        ) from error
    Path(fetched).replace(destination)
    absent.unlink(missing_ok=True)
    return True


def _download(url: str, file: str, owner: Any) -> None:
    """A publisher that is busy is asked again, after as long as it says."""
    import pooch
    import requests

    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=30)
    for attempt in range(_ATTEMPTS - 1):
        try:
            return downloader(url, file, owner)
        except requests.HTTPError as error:
            response: Any = error.response
            if not ((asked := _retry_after(response)) or response.status_code in _BUSY):
                raise
            if (wait := asked or 2**attempt / 2) > _LONGEST_WAIT:
                raise Unavailable(
                    f"The publisher answered {response.status_code} for {url}, and asks for a pause. "
                    f"Try again in {wait / 60:.0f} minutes; what has arrived is kept."
                ) from error
            time.sleep(wait)
    return downloader(url, file, owner)


def _retry_after(response: Any) -> float | None:
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    with suppress(InvalidHeader):
        return Retry().get_retry_after(response)
    return None
