"""Hubverse hubs: any local clone, or a named hub fetched from its repository."""

import datetime as dt
from contextlib import suppress
from dataclasses import field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from tqdm.auto import tqdm

from outbreaklab.core import Panel
from outbreaklab.core.calendar import DAY
from outbreaklab.data.sources.base import PanelSource
from outbreaklab.data.sources.download import GITHUB, Published, Unavailable
from outbreaklab.errors import UserError
from outbreaklab.hubs.config import FORMATS, file_formats, model_output_dir, round_named
from outbreaklab.hubs.repository import Repository
from outbreaklab.hubs.rounds import read_rounds
from outbreaklab.hubs.target_data import read_target_data
from outbreaklab.hubs.target_files import parts_of, snapshot_day
from outbreaklab.hubs.tasks import Tasks, forecastable_targets, read_tasks
from outbreaklab.options import Names, options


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
        return read_target_data(
            self.clone(), tasks, signals, self.target_file, self.filter, self.until
        )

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
        revision: A commit that pins the hub for every command but `forecast`, or else `branch`.
        replay_revision: The commit that backtests read unless `revision` is set.
        checksums: SHA-256 by file name, which hold for `replay_revision`, or else `revision`.
        models: The submitted models that `score` fetches unless `score.models` names others.
        snapshots: For a hub without a time-series file, its folders of dated copies, from
            `first_snapshot` on. Where GitHub lists no files, one is looked for in every week.
    """

    url: str = GITHUB
    repository: str
    revision: str | None = None
    replay_revision: str | None = None
    branch: str = "main"
    checksums: dict[str, str] = field(default_factory=dict)
    models: Names = ()
    snapshots: Names = ()
    first_snapshot: dt.date | None = None

    def newest(self) -> Self:
        return replace(self, revision=self.branch)

    def current(self) -> Self:
        return self if self.revision else self.newest()

    @property
    def _revision(self) -> str:
        return self.revision or self.replay_revision or self.branch

    def mirror_folder(self) -> str:
        return str(self.path)

    def address(self) -> str:
        return f"{self.url}/{self.repository}/{self._revision}"

    def clone(self) -> Path:
        return self.locate()

    def _label(self) -> str:
        return self.name

    def read(self) -> Panel:
        panel = super().read()
        if self.revision or self.until or not self.replay_revision or self.mirrored():
            return panel
        return panel.noting(
            f"This is the hub at commit {self.replay_revision[:7]}, whose data ends on "
            f"{panel.dates[-1]}. For the hub as it is now, add data.revision={self.branch}."
        )

    @cached_property
    def _repository(self) -> Repository:
        moves = self._revision == self.branch
        checked = not moves and self.replay_revision in (None, self._revision)
        return Repository(
            url=self.url,
            name=self.repository,
            revision=self._revision,
            moves=moves,
            checksums=self.checksums if checked else {},
            folder=self.cache_folder(),
        )

    def download(self, folder: Path) -> None:
        fetch = self._repository.fetch
        fetch("hub-config/tasks.json", optional=False)
        fetch("auxiliary-data/locations.csv")
        fetch("hub-config/model-metadata-schema.json")
        # A cache that is whole without these files still works offline.
        with suppress(*([Unavailable] if self.at_hand() else [])):
            for name in ("admin.json", "target-data.json", "validations.yml"):
                fetch(f"hub-config/{name}")
        if self.target_file:
            fetch(self.target_file.as_posix(), optional=False)
        elif self.snapshots:
            for name in tqdm(
                self._snapshots(folder), "snapshots", disable=None, leave=False, delay=1
            ):
                fetch(name)
        elif not any(self._fetch_dataset(folder, own) for own in ("time-series", "oracle-output")):
            raise Unavailable(
                f"{self.address()}/target-data has no time-series or oracle-output. Name the file "
                "of observations with data.target_file=PATH."
            )

    def _fetch_dataset(self, folder: Path, name: str) -> bool:
        """A file of target data, or the folder of parts that it has become."""
        repository, place = self._repository, f"target-data/{name}"
        if any(repository.fetch(f"{place}.{own}") for own in ("parquet", "csv")):
            return True
        parts = [own for own in repository.files_under(place) if Path(own).suffix[1:] in FORMATS]
        for dropped in set(parts_of(folder / place)) - {folder / own for own in parts}:
            dropped.unlink()
        for part in tqdm(parts, name, disable=None, leave=False, delay=1):
            repository.fetch(part, optional=False)
        return bool(parts)

    def _snapshots(self, folder: Path) -> list[str]:
        """Those that may exist, with any that are cached and may have been withdrawn."""
        first, last = np.datetime64(self.first_snapshot), np.datetime64(self.until or "today")
        listing, days = self._repository.listing, np.arange(first, last + DAY, 7 * DAY).astype(str)
        if listing is not None:
            names = (*map(Path, listing), *folder.glob("target-data/*/snapshots/*"))
            found = {day for name in names if (day := snapshot_day(name))}
            days = np.array(sorted(day for day in found if str(first) <= day <= str(last)))
        target = str(self.target).replace(" ", "_")
        return [
            f"target-data/{provider}/snapshots/{day}-{target}.csv"
            for day in days
            for provider in self.snapshots
        ]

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
            self._repository.fetch(f"{stem}.{own}") for own in dict.fromkeys([*FORMATS[:2], *taken])
        )
