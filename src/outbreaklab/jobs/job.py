"""A configuration turned into sources, models and folds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import pandas as pd

from outbreaklab.config import Config
from outbreaklab.config.nested import merged
from outbreaklab.config.references import whole_transfer
from outbreaklab.config.settings import Settings
from outbreaklab.core import Dataset, Panel
from outbreaklab.core.build import (
    REFERENCE,
    construct,
    described_config,
    instantiate,
    with_defaults,
)
from outbreaklab.data.reading import Sheet
from outbreaklab.data.reading.frames import IN_MEMORY, sheet_of
from outbreaklab.data.sources.base import Source
from outbreaklab.data.sources.beds import beds_in_use
from outbreaklab.data.sources.counting import load_on
from outbreaklab.data.sources.csv import CsvSource
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Model
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.evaluation.folds import CrossValidation
from outbreaklab.evaluation.kfold import KFold
from outbreaklab.evaluation.loop import Problem
from outbreaklab.evaluation.truth import Scope
from outbreaklab.executor import Executor
from outbreaklab.jobs.contestants import build_models
from outbreaklab.jobs.donors import brought, chained, donor_sources, suited
from outbreaklab.jobs.key import Key
from outbreaklab.models.baseline import Baseline
from outbreaklab.models.wrapping import as_model
from outbreaklab.options import option_fields
from outbreaklab.tracking.registry import require_registrable
from outbreaklab.tracking.store import Tracking
from outbreaklab.training.transfer import Transfer

BASELINE, CONTROL = "baseline", "control"
_BESIDE_THE_PLAN = ("name", "pretrained", "donors", "by", "order")


@dataclass
class Datasets:
    """Loaded datasets by source, so that a sweep reads each file once."""

    loaded: dict[str, Dataset] = field(default_factory=dict)

    def load(self, source: Source, executor: Executor | None = None) -> Dataset:
        if repr(source) not in self.loaded:
            self.loaded[repr(source)] = load_on(executor or Executor(), source)
        return self.loaded[repr(source)]


class Job:
    """Constructing a job checks every option, before any data or heavy library is loaded.

    Args:
        objects: Models by name that are given ready-made, and that `config` only describes.
    """

    def __init__(
        self,
        config: Config,
        datasets: Datasets | None = None,
        objects: dict[str, Any] | None = None,
    ) -> None:
        self.config, self.datasets, self.objects = config, datasets or Datasets(), objects or {}
        settings = self.settings = Settings.of(config)
        self.source: Source = instantiate(settings.data, "data")
        self._sheet: Sheet | None = None
        self.model_name = str(settings.model["name"])
        self.model_configs = {self.model_name: settings.model} | {
            name: rival
            for name, rival in settings.rivals.items()
            if name not in (self.model_name, BASELINE)
        }
        self.rivals = build_models(self.model_configs, settings.trainer, self.objects)
        self.model = self.rivals.pop(self.model_name)
        transfer = dict(settings.transfer)
        self.transfer_name = transfer.pop("name")
        self.from_pretrained = bool(transfer.pop("pretrained", False))
        links = chained(settings.data, transfer.pop("by", None), transfer.pop("order", ()))
        self.donor_sources = donor_sources(
            (transfer.pop("donors", None) or {}) | links, "transfer.donors"
        )
        # A model may bring donors of its own, which those of a transfer replace.
        self.model_donors = {
            name: donor_sources(
                _own_transfer(own).get("donors") or own.get("donors"), "model.donors"
            )
            for name, own in self.model_configs.items()
            if not self._transfers(name)
        }
        self.transfer = construct(Transfer, transfer, "transfer")
        self.cv = construct(CrossValidation, settings.cv, "cv")
        self.scope = construct(Scope, settings.score, "score").within(self.source)
        if settings.peak_by or settings.also:
            self.scope = replace(self.scope, derived=True)
        self.tracking = construct(Tracking, settings.tracking, "tracking")
        if settings.register is not None:
            require_registrable(self.tracking, settings.register)
        self.analyses = [instantiate(entry, "analyses") for entry in settings.analyses]
        self.splitter = instantiate(settings.problem, "problem") if settings.problem else None

    @property
    def is_transfer(self) -> bool:
        return self.from_pretrained or bool(self.donor_sources)

    def _transfers(self, name: str) -> bool:
        """Whether the run's transfer applies to a model: to a rival, only if it changes that one."""
        config = self.model_configs.get(name, {})
        changes = config.get("transfer") and not _own_transfer(config)
        own = name in (self.model_name, CONTROL) or changes
        return self.is_transfer and bool(own)

    def changed(self, changes: Config) -> Job:
        return Job(merged(self.config, changes), self.datasets, self.objects)

    def parts(self) -> dict[str, Job]:
        """The jobs of an experiment that runs one config with several changes."""
        whole: Config = {k: v for k, v in self.config.items() if k not in ("parts", "analyses")}
        return {
            name: Job(merged(whole, {"name": f"{name} ({self.name})"} | changes), self.datasets)
            for name, changes in self.settings.parts.items()
        }

    @property
    def name(self) -> str:
        transfer = [self.transfer_name] if self.is_transfer else []
        return self.settings.name or "-".join([self.source.name, self.model_name, *transfer])

    @cached_property
    def dataset(self) -> Dataset:
        return self.datasets.load(
            self.source, construct(Executor, self.settings.executor, "executor")
        )

    @property
    def panel(self) -> Panel:
        if not isinstance(self.dataset, Panel):
            raise UserError(
                f"data={self.source.name} is a table with no dates to forecast. Use `run`."
            )
        return self.dataset

    def read_frame(self, frame: pd.DataFrame) -> None:
        """Take `frame` for the file of its `data=csv`."""
        source = cast(CsvSource, self.source)
        self._sheet = source.filtered(sheet_of(frame, IN_MEMORY))
        self.datasets.loaded[repr(source)] = source.narrowed(source.parse(self._sheet))

    def beds_in_use(self) -> Panel | None:
        """The file's own counts of them, if there is a length of `stay`."""
        source, column = self.source, self.settings.occupancy
        if self.settings.stay and isinstance(source, CsvSource):
            return beds_in_use(source, self._sheet, column)
        if column:
            raise UserError(
                f"occupancy={column} names a column of data=csv, and not of {source.name}."
            )
        return None

    def sources(self) -> list[Source]:
        """Its dataset's source, and those of every donor."""
        models = (source for own in self.model_donors.values() for source in own.values())
        return [self.source, *self.donor_sources.values(), *models]

    def input_files(self) -> list[Path]:
        """The user's own files and folders that it reads. A hub's clone is none: `out` may be that."""
        sources = (source for source in self.sources() if not hasattr(source, "clone"))
        parts = (part for source in sources for part in source.parts())
        return [part.expanduser() for part in parts if isinstance(part, Path)]

    @cached_property
    def _donors(self) -> dict[str, dict[str, Dataset]]:
        """Each model's donors by name."""
        own, load = self.dataset, self.datasets.load
        shared = {
            name: suited(name, source, own, load) for name, source in self.donor_sources.items()
        }
        found = {name: shared for name in (*self.model_configs, CONTROL) if self._transfers(name)}
        return found | {
            model: {name: brought(name, source, own, load) for name, source in sources.items()}
            for model, sources in self.model_donors.items()
            if sources and isinstance(own, Panel)
        }

    def donors_of(self, model: str) -> list[Any]:
        return list(self._donors.get(model, {}).values())

    @property
    def donors(self) -> list[Any]:
        return self.donors_of(self.model_name)

    @property
    def donor_notes(self) -> list[str]:
        return [
            f"{'The model' if name == self.model_name else name} learned from donors: {', '.join(donors)}."
            for name, donors in self._donors.items()
            if name in self.model_donors
        ]

    def hindsight_notes(self, origins: Sequence[Any]) -> list[str]:
        """On the models by reference whose options were tuned on some of `origins`."""
        ends = {
            name: own.get(REFERENCE, {}).get("tuned_before", "")
            for name, own in self.model_configs.items()
        }
        return [
            f"The options of {name} were tuned on origins before {end}, as {count} of these are. "
            f"On the same data that flatters it: set cv.start={end}."
            for name, end in ends.items()
            if (count := sum(str(origin) < end for origin in origins))
        ]

    def donor_hashes(self) -> dict[str, str]:
        donors = (pair for own in reversed(self._donors.values()) for pair in own.items())
        return {name: donor.fingerprint() for name, donor in donors}

    def problem_of(self, model: str) -> Problem:
        """The folds as one contestant sees them, with its own donors and no others."""
        donors = self.donors_of(model)
        return self.problem if donors == self.donors else self.problem.with_donors(donors)

    @cached_property
    def problem(self) -> Problem:
        if self.splitter:
            return self.splitter(self.dataset, cv=self.cv, donors=self.donors)
        if not isinstance(self.dataset, Panel):
            return KFold(self.dataset, cv=self.cv, donors=self.donors)
        return Backtest(
            self.dataset,
            Baseline(),
            cv=self.cv,
            scope=self.scope,
            horizon=self.settings.horizon,
            quantiles=self.settings.quantiles,
            donors=self.donors,
            nowcast=self.settings.nowcast,
        )

    def learner(self) -> Model:
        """The configured model, suited to the dataset and set up for transfer."""
        model = self._suited(self.model)
        if self.from_pretrained and not model.tags.pretrained:
            raise UserError(
                f"model={self.model_name} has no pretrained weights to start from. "
                "Set model=foundation, or choose a transfer with donors."
            )
        return self.transfer.applied(model) if self.is_transfer else model

    def contestants(self) -> dict[str, Model]:
        """The configured model first, then its control, its rivals and the baseline."""
        models = {self.model_name: self.learner()}
        if self.is_transfer:
            models[CONTROL] = self.transfer.control_for(self._suited(self.model))
        for name, rival in self.rivals.items():
            models[name] = self._suited(rival)
            if changes := self.settings.rivals[name].get("transfer"):
                whole = _own_transfer(self.settings.rivals[name]) or vars(self.transfer) | changes
                values = {key: own for key, own in whole.items() if key not in _BESIDE_THE_PLAN}
                plan = construct(Transfer, values, f"rivals.{name}.transfer")
                models[name] = plan.applied(models[name])
        models.setdefault(BASELINE, self._suited(Baseline()))
        return models

    def _suited(self, model: Any) -> Model:
        dataset, model = self.dataset, as_model(model)
        if not isinstance(dataset, Panel):
            return model.for_table(dataset.classifies) if model.tags.series else model
        if not model.tags.series:
            raise UserError(
                f"{type(model).__name__} fits tables, but data={self.source.name} holds series."
            )
        return model

    def saved_config(self) -> Config:
        """What repeats this job: every default spelled out, but no output folder or password."""
        config = merged(self.config, {"out": None, "register": None, "tracking": {"uri": None}})
        config["nowcast"] = self.settings.nowcast
        built: Config = {"data": self.source, "model": self.model, "cv": self.cv}
        if self.is_transfer:
            built["transfer"] = self.transfer
        config |= {key: with_defaults(config[key], value) for key, value in built.items()}
        return {
            key: config[key]
            for key in option_fields(Settings)
            if key in config and key != "command"
        }

    def options_without(self, *keys: str) -> Config:
        """The saved config without `keys`, and without the options that change no score."""
        ignored = (*keys, "tracking", "executor", "plots", "name")
        return {key: value for key, value in self.saved_config().items() if key not in ignored}

    def data_hash(self) -> str:
        return self.dataset.fingerprint()

    def key(self, options: dict[str, Any] | None = None) -> Key:
        """The key of this job's data and code, with `options` or else with its whole config."""
        whole = {k: v for k, v in self.saved_config().items() if k not in ("tracking", "executor")}
        rivals = (donor for name in self.rivals for donor in self.donors_of(name))
        datasets = [self.dataset, *self.donors, *(rivals if options is None else ())]
        return Key.of({"the options": whole} if options is None else options, datasets, self.config)

    def digest(self) -> str:
        return self.key().digest()

    def out(self, command: str, digest: str | None = None) -> Path:
        """The output folder. The default is new for new options or data, so nothing is lost."""
        if self.settings.out:
            return self.settings.out.expanduser()
        name = self.settings.name or self.source.name if command in ("rank", "score") else self.name
        return Path("outputs", f"{command}-{slug(name)}-{(digest or self.digest())[:8]}")

    def with_newest_data(self) -> Job:
        return self._reading(self.source.newest())

    def with_current_data(self) -> Job:
        return self._reading(self.source.current())

    def _reading(self, source: Source) -> Job:
        """The job on another release of its source, which its saved config then names."""
        before, after = described_config(self.source), described_config(source)
        changes = {name: value for name, value in after.items() if value != before[name]}
        return Job(
            self.config | {"data": self.config["data"] | changes}, self.datasets, self.objects
        )


def _own_transfer(model: Config) -> Config:
    """`whole_transfer`, if a rival can have it."""
    if (transfer := whole_transfer(model)).get("by"):
        raise UserError(
            f"{model['name']} learned along a chain of this data's parts, as only model= can. "
            "Run it alone, and compare the folders with `outbreaklab diff`."
        )
    return transfer


def slug(label: str) -> str:
    """A label as a folder name."""
    return "".join(c if c.isalnum() or c in "-_=." else "_" for c in label).strip(".")[:80]
