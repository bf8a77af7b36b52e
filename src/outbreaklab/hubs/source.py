"""Hubverse hubs: any local clone, or a named hub fetched from its repository."""

import datetime as dt
from contextlib import suppress
from dataclasses import field, replace
from pathlib import Path, PurePosixPath
from typing import Any, Self
from urllib.parse import quote

import numpy as np
from tqdm.auto import tqdm

from outbreaklab.core import Panel
from outbreaklab.data.sources.base import PanelSource
from outbreaklab.data.sources.download import GITHUB, Published, Unavailable, fetch
from outbreaklab.errors import UserError
from outbreaklab.files import read_json
from outbreaklab.hubs.config import FORMATS, file_formats, model_output_dir, round_named
from outbreaklab.hubs.rounds import read_rounds
from outbreaklab.hubs.target_data import read_target_data
from outbreaklab.hubs.target_files import parts_of
from outbreaklab.hubs.tasks import Tasks, forecastable_targets, read_tasks
from outbreaklab.options import Names, options

_GITHUB_API = "https://api.github.com"


@options
class Hub(PanelSource):
    """A hub's target data and calendar.

    Args:
        signals: Other targets of the hub to use as inputs; by default all that have data.
        horizon_offset: Days from a round date to horizon 0, if the hub's files do not show it.
        target_file: The observations, where they are not in `target-data/time-series`.
        filter: Keeps the observations whose column has the given value, such as one age group.
    """

    name: str = "hub"
    path: Path
    target: str | None = None
    signals: Names | None = None
    horizon_offset: int | None = None
    target_file: Path | None = None
    filter: dict[str, Names] = field(default_factory=dict)

    def clone(self) -> Path:
        return self.path.expanduser()

    def clone_with_forecasts(self, models: tuple[str, ...]) -> Path:
        return self.clone()

    def read(self) -> Panel:
        hub = self.clone()
        tasks = read_tasks(hub, self.target)
        panel = self._observations(tasks, self.signals)
        rounds = read_rounds(hub, tasks, panel, self.horizon_offset)
        return replace(panel, name=self._label(), rounds=rounds, ceiling=tasks.maximum)

    def _observations(self, tasks: Tasks, signals: Names | None) -> Panel:
        return read_target_data(self.clone(), tasks, signals, self.target_file, self.filter)

    def known_offset(self) -> int | None:
        """The days from a round date to horizon 0, if the hub has the data to tell."""
        hub = self.clone()
        for target in [self.target] if self.target else forecastable_targets(hub):
            with suppress(UserError):
                tasks = read_tasks(hub, target)
                return read_rounds(
                    hub, tasks, self._observations(tasks, ()), self.horizon_offset
                ).offset
        return self.horizon_offset

    def _label(self) -> str:
        return self.clone().resolve().name


@options
class PublishedHub(Hub, Published):
    """A hub on GitHub, of which only the files that are needed are fetched.

    Args:
        path: The hub's folder within a mirror.
        revision: A commit. Forecasts use `branch` instead, and fetch it afresh.
        checksums: SHA-256 by file name, which hold for `revision`.
        models: The submitted models that `score` fetches unless `score.models` names others.
        snapshots: For a hub without a time-series file, its folders of dated copies. One is
            looked for in every week from `first_snapshot` on.
    """

    url: str = GITHUB
    repository: str
    revision: str
    branch: str = "main"
    checksums: dict[str, str] = field(default_factory=dict)
    models: Names = ()
    snapshots: Names = ()
    first_snapshot: dt.date | None = None

    def newest(self) -> Self:
        return replace(self, revision=self.branch, checksums={})

    def mirror_folder(self) -> str:
        return str(self.path)

    def address(self) -> str:
        return f"{self.url}/{self.repository}/{self.revision}"

    def clone(self) -> Path:
        return self.locate()

    def _label(self) -> str:
        return self.name

    def _fetch(self, folder: Path, name: str, *, optional: bool = True) -> bool:
        return fetch(
            f"{self.address()}/{quote(name, safe='/=')}",
            folder / name,
            sha256=self.checksums.get(Path(name).name),
            refresh=self.revision == self.branch,
            optional=optional,
        )

    def download(self, folder: Path) -> None:
        self._fetch(folder, "hub-config/tasks.json", optional=False)
        self._fetch(folder, "auxiliary-data/locations.csv")
        self._fetch(folder, "hub-config/model-metadata-schema.json")
        # A cache that is whole without these files still works offline.
        with suppress(*([Unavailable] if self.at_hand() else [])):
            for name in ("admin.json", "target-data.json", "validations.yml"):
                self._fetch(folder, f"hub-config/{name}")
        if self.target_file:
            self._fetch(folder, self.target_file.as_posix(), optional=False)
        elif self.snapshots:
            self._fetch_snapshots(folder)
        elif not any(self._fetch_dataset(folder, own) for own in ("time-series", "oracle-output")):
            raise Unavailable(
                f"{self.address()}/target-data has no time-series or oracle-output. Name the file "
                "of observations with data.target_file=PATH."
            )

    def _fetch_dataset(self, folder: Path, name: str) -> bool:
        """A file of target data, or the folder of parts that it has become."""
        if any(self._fetch(folder, f"target-data/{name}.{own}") for own in ("parquet", "csv")):
            return True
        parts = [f"target-data/{name}/{part}" for part in self._parts(folder, name)]
        for dropped in set(parts_of(folder / "target-data" / name)) - {
            folder / own for own in parts
        }:
            dropped.unlink()
        for part in tqdm(parts, name, disable=None, leave=False, delay=1):
            self._fetch(folder, part, optional=False)
        return bool(parts)

    def _parts(self, folder: Path, name: str) -> list[str]:
        """The files in a folder of `target-data`, which only GitHub's API can list."""
        api = f"{_GITHUB_API if self.url == GITHUB else self.url}/repos/{self.repository}"

        def listing(address: str, file: str) -> Any:
            refresh = self.revision == self.branch
            found = fetch(f"{api}/{address}", folder / file, refresh=refresh, optional=True)
            return read_json(folder / file) if found else []

        try:
            for entry in listing(f"contents/target-data?ref={self.revision}", ".target-data.json"):
                if (entry["name"], entry["type"]) == (name, "dir"):
                    tree = listing(f"git/trees/{entry['sha']}?recursive=1", f".{name}.json")
                    if tree["truncated"]:
                        raise Unavailable(
                            f"{name} has too many parts. Clone the hub, and use data=hub."
                        )
                    paths = [PurePosixPath(own["path"]) for own in tree["tree"]]
                    inside = [
                        own for own in paths if not own.is_absolute() and ".." not in own.parts
                    ]
                    return [str(own) for own in inside if own.suffix[1:] in FORMATS]
        except (KeyError, TypeError, ValueError) as error:
            raise Unavailable(
                f"{api} gave no list of files. Clone the hub, and use data=hub."
            ) from error
        return []

    def _fetch_snapshots(self, folder: Path) -> None:
        days = np.arange(
            np.datetime64(self.first_snapshot), np.datetime64(self.until or "today") + 1, 7
        )
        for day in tqdm(days, "snapshots", disable=None, leave=False, delay=1):
            for provider in self.snapshots:
                name = f"target-data/{provider}/snapshots/{day}-{str(self.target).replace(' ', '_')}.csv"
                if not (folder / name).is_file():
                    self._fetch(folder, name)

    def clone_with_forecasts(self, models: tuple[str, ...]) -> Path:
        folder = self.locate()
        if self.mirrored():
            return folder
        # Only scores of probabilities need it, and they say so if it is not there.
        with suppress(Unavailable):
            self._fetch_dataset(folder, "oracle-output")
        last = np.datetime64(self.until or "today")
        dates = [date for date in read_tasks(folder, self.target).deadlines if date <= last]
        for model in models or self.models:
            found = [
                self._fetch_submission(folder, model, str(date))
                for date in tqdm(dates, desc=model, disable=None, leave=False)
            ]
            if not any(found):
                raise Unavailable(f"score.models: {self.repository} has no model {model!r}.")
        return folder

    def _fetch_submission(self, folder: Path, model: str, date: str) -> bool:
        stem = f"{model_output_dir(folder)}/{model}/{date}-{model}"
        taken = file_formats(folder, round_named(folder, date) or {})
        return any(
            self._fetch(folder, f"{stem}.{own}") for own in dict.fromkeys([*FORMATS[:2], *taken])
        )
