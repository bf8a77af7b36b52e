"""Hubverse hubs: any local clone, or a named hub fetched from its repository."""

import datetime as dt
from contextlib import suppress
from dataclasses import field, replace
from pathlib import Path
from typing import Self

import numpy as np
from tqdm.auto import tqdm

from outbreaklab.core import Panel
from outbreaklab.data.sources.base import PanelSource
from outbreaklab.data.sources.download import GITHUB, Published, Unavailable, fetch
from outbreaklab.errors import UserError
from outbreaklab.hubs.rounds import read_rounds
from outbreaklab.hubs.target_data import read_target_data
from outbreaklab.hubs.tasks import forecastable_targets, read_tasks
from outbreaklab.options import Names, options


@options
class Hub(PanelSource):
    """A hub's target data and calendar.

    Args:
        signals: Other targets of the hub to use as inputs; by default all that have data.
        horizon_offset: Days from a round date to horizon 0, if the hub's files do not show it.
    """

    name: str = "hub"
    path: Path
    target: str | None = None
    signals: Names | None = None
    horizon_offset: int | None = None

    def clone(self) -> Path:
        return self.path.expanduser()

    def clone_with_forecasts(self, models: tuple[str, ...]) -> Path:
        return self.clone()

    def read(self) -> Panel:
        hub = self.clone()
        tasks = read_tasks(hub, self.target)
        panel = read_target_data(hub, tasks, self.signals)
        rounds = read_rounds(hub, tasks, panel, self.horizon_offset)
        return replace(panel, name=self._label(), rounds=rounds, ceiling=tasks.maximum)

    def known_offset(self) -> int | None:
        """The days from a round date to horizon 0, if the hub has the data to tell."""
        hub = self.clone()
        for target in [self.target] if self.target else forecastable_targets(hub):
            with suppress(UserError):
                tasks = read_tasks(hub, target)
                return read_rounds(
                    hub, tasks, read_target_data(hub, tasks, ()), self.horizon_offset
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
            f"{self.address()}/{name}",
            folder / name,
            sha256=self.checksums.get(Path(name).name),
            refresh=self.revision == self.branch,
            optional=optional,
        )

    def download(self, folder: Path) -> None:
        self._fetch(folder, "hub-config/tasks.json", optional=False)
        self._fetch(folder, "auxiliary-data/locations.csv")
        self._fetch(folder, "hub-config/model-metadata-schema.json")
        if self.snapshots:
            self._fetch_snapshots(folder)
        elif not self._fetch(folder, "target-data/time-series.parquet"):
            self._fetch(folder, "target-data/time-series.csv", optional=False)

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
        last = np.datetime64(self.until or "today")
        dates = [date for date in read_tasks(folder, self.target).deadlines if date <= last]
        for model in models or self.models:
            stems = [f"model-output/{model}/{date}-{model}" for date in dates]
            found = [
                self._fetch(folder, f"{stem}.csv") or self._fetch(folder, f"{stem}.parquet")
                for stem in tqdm(stems, desc=model, disable=None, leave=False)
            ]
            if not any(found):
                raise Unavailable(f"score.models: {self.repository} has no model {model!r}.")
        return folder
