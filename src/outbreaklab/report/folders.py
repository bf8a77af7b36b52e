"""What an output folder holds that may be shown: never a model, nor a record of a person."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from outbreaklab.core.names import with_names
from outbreaklab.core.privacy import Shared, shared
from outbreaklab.data.reading.frames import IN_MEMORY
from outbreaklab.errors import UserError, command_line
from outbreaklab.files import read_csv, read_json
from outbreaklab.folders import written
from outbreaklab.report.labels import differences

_INCIDENTAL = re.compile(r"(name|out|plots|command|register|tracking|executor|search|analyses)\b")
_LABEL_COLUMNS = ("model_id", "location", "state", "target", "node", "country", "alternative")


@dataclass(frozen=True, eq=False)
class Folder:
    path: Path

    @cached_property
    def record(self) -> dict[str, Any]:
        try:
            return read_json(self.path / "run.json")
        except ValueError as error:
            raise UserError(
                f"{self.path / 'run.json'} is damaged. Repeat or remove that run."
            ) from error

    @property
    def name(self) -> str:
        return self.record["name"]

    @property
    def tags(self) -> dict[str, Any]:
        return self.record["tags"]

    @property
    def subject(self) -> str:
        """Its data, in words: a user's file has its own name."""
        path = self.shared.parameters.get("data.path")
        return Path(path).name if path else str(self.tags["data"]).replace("_", " ")

    @property
    def place(self) -> str:
        """The path as it would be typed in the working directory."""
        inside = Path(os.path.normpath(self.path.absolute()))
        return (
            inside.relative_to(Path.cwd()) if inside.is_relative_to(Path.cwd()) else inside
        ).as_posix()

    @cached_property
    def children(self) -> list[Folder]:
        inner = (
            self.path / name for name in self.record["children"] if ".." not in Path(name).parts
        )
        return [Folder(path) for path in inner if "run.json" in written(path)]

    def family(self) -> list[Folder]:
        """Itself and its parts. A search's trials are left out: they saw only the early folds."""
        searches = self.tags["command"] in ("tune", "compare")
        parts = [c for c in self.children if not searches or "scores.parquet" in written(c.path)]
        return [self, *(folder for part in parts for folder in part.family())]

    @cached_property
    def shared(self) -> Shared:
        return shared(self.record, written(self.path))

    @property
    def public(self) -> list[str]:
        return self.shared.files

    def table_names(self) -> list[str]:
        return [
            name.removesuffix(".csv") for name in self.public if re.fullmatch(r"[^/]+\.csv", name)
        ]

    def table(self, name: str) -> pd.DataFrame:
        return with_names(read_table(self.path / f"{name}.csv"), self.location_names)

    @property
    def location_names(self) -> dict[str, str]:
        return self.record.get("location_names", {})

    def span(self) -> str:
        """What the run was scored on, in words."""
        folds = self.table("folds")
        if "reference_date" not in folds:
            return f"all {folds['fold'].nunique()} folds"
        origins = folds["reference_date"]
        return f"all {origins.nunique()} origins, {origins.min()} to {origins.max()}"

    def options(self, model: str | None = None) -> dict[str, Any]:
        """The flat options that bear on the scores of `model`, or on any. The model's come first."""
        flat = {k: v for k, v in self.shared.parameters.items() if not _INCIDENTAL.match(k)}
        prefix = "model." if model in (None, "control", self.tags["model"]) else f"rivals.{model}."
        own = {
            f"model.{k.removeprefix(prefix)}": v for k, v in flat.items() if k.startswith(prefix)
        }
        others = ("model.", "rivals") if model else ("model.",)
        for key in ("model._target_", "model.name") if model else ("model._target_",):
            own.pop(key, None)
        return own | {k: v for k, v in flat.items() if not k.startswith(others)}

    def plots(self) -> list[Path]:
        return [self.path / name for name in self.public if re.fullmatch(r"plots/.+\.png", name)]

    def config(self) -> str:
        if "config.yaml" not in self.public:
            return "It may name people, so it is only in the output folder."
        return (self.path / "config.yaml").read_text("utf-8")

    def commands(self) -> list[str]:
        """What repeats this run."""
        command = self.tags["command"]
        in_parts = any(key.startswith("parts.") for key in self.record["parameters"])
        if command == "run" and self.children and not in_parts:
            return [line for child in self.children for line in child.commands()[:1]]
        stage = re.fullmatch(r"experiments/([\w.\-]+)/output", self.place)
        in_memory = self.record["parameters"].get("data.path") == IN_MEMORY
        file = ["data.path=FILE"] if in_memory else []
        direct = command_line(command, f"{self.place}/config.yaml", *file)
        return [direct, *([f"dvc repro run@{stage[1]}"] if stage else [])]


def read_table(path: Path) -> pd.DataFrame:
    try:
        return read_csv(path, _LABEL_COLUMNS)
    except pd.errors.EmptyDataError:
        return pd.DataFrame()


def told_apart(runs: Sequence[Folder], model: str | None = None) -> list[str]:
    """For each run, the options in which it differs; failing that its name, or else its folder."""
    varied = differences([run.options(model) for run in runs])
    names = [run.name for run in runs]
    return [
        own if varied.count(own) == 1 else run.name if names.count(run.name) == 1 else run.place
        for run, own in zip(runs, varied, strict=True)
    ]


def labelled(runs: Sequence[Folder], by: str = "name") -> dict[Path, str]:
    """Each run's `name` or `title`, and with it what differs if others have that one too."""
    namesakes = defaultdict(list)
    for run in runs:
        namesakes[run.record[by]].append(run)
    return {
        run.path: f"{name} ({own})" if len(group) > 1 else name
        for name, group in namesakes.items()
        for run, own in zip(group, told_apart(group), strict=True)
    }
