"""A configuration turned into sources, models and folds."""

import hashlib
import json
from collections import ChainMap
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from outbreaklab.api.donors import chained, donor_sources, obtainable, suited
from outbreaklab.config import Config
from outbreaklab.config.build import construct, instantiate, with_defaults
from outbreaklab.config.compose import merged
from outbreaklab.config.settings import Settings
from outbreaklab.data import Dataset, Panel
from outbreaklab.data.sources.base import Source
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster, Model, TableModel
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.evaluation.counting import load_on
from outbreaklab.evaluation.folds import CrossValidation
from outbreaklab.evaluation.kfold import KFold
from outbreaklab.evaluation.loop import Problem
from outbreaklab.evaluation.truth import Scope
from outbreaklab.executor import Executor
from outbreaklab.models.baseline import Baseline
from outbreaklab.models.transfer import Transfer
from outbreaklab.tracking.store import Tracking

BASELINE, CONTROL = "baseline", "control"
_NOT_MODEL_OPTIONS = ("name", "space", "transfer", "donors")


@dataclass
class Datasets:
    """Loaded datasets by source, so that a sweep reads each file once."""

    loaded: dict[str, Dataset] = field(default_factory=dict)

    def load(self, source: Source, executor: Executor | None = None) -> Dataset:
        if repr(source) not in self.loaded:
            self.loaded[repr(source)] = load_on(executor or Executor(), source)
        return self.loaded[repr(source)]


class Job:
    """Constructing a job checks every option, before any data or heavy library is loaded."""

    def __init__(self, config: Config, datasets: Datasets | None = None) -> None:
        self.config, self.datasets = config, datasets or Datasets()
        settings = self.settings = Settings.of(config)
        self.source: Source = instantiate(settings.data, "data")
        self.model_name = str(settings.model["name"])
        self.model = instantiate(settings.model, "model", _NOT_MODEL_OPTIONS)
        self.rivals = {
            name: instantiate(rival, f"rivals.{name}", _NOT_MODEL_OPTIONS)
            for name, rival in settings.rivals.items()
            if name not in (self.model_name, BASELINE)
        }
        transfer = dict(settings.transfer)
        self.transfer_name = transfer.pop("name")
        links = chained(settings.data, transfer.pop("by", None), transfer.pop("order", ()))
        self.donor_sources = donor_sources(
            (transfer.pop("donors", None) or {}) | links, "transfer.donors"
        )
        # A model may bring donors of its own, which those of a transfer replace.
        brought = [
            model.get("donors") or {} for model in (*settings.rivals.values(), settings.model)
        ]
        self.model_donors = (
            {}
            if self.donor_sources
            else donor_sources(dict(ChainMap(*brought[::-1])), "model.donors")
        )
        self.transfer = construct(Transfer, transfer, "transfer")
        self.cv = construct(CrossValidation, settings.cv, "cv")
        self.scope = construct(Scope, settings.score, "score")
        self.tracking = construct(Tracking, settings.tracking, "tracking")
        if settings.register and not self.tracking.enabled:
            raise UserError("register= needs MLflow. Remove tracking=none.")
        self.analyses = [instantiate(entry, "analyses") for entry in settings.analyses]
        self.splitter = instantiate(settings.problem, "problem") if settings.problem else None

    def changed(self, changes: Config) -> "Job":
        return Job(merged(self.config, changes), self.datasets)

    def parts(self) -> dict[str, "Job"]:
        """The jobs of an experiment that runs one config with several changes."""
        whole: Config = self.config | {"parts": {}, "analyses": []}
        return {
            name: Job(merged(whole, {"name": f"{self.name} {name}"} | changes), self.datasets)
            for name, changes in self.settings.parts.items()
        }

    @property
    def name(self) -> str:
        transfer = [self.transfer_name] if self.donor_sources else []
        return self.settings.name or "-".join([self.source.name, self.model_name, *transfer])

    @cached_property
    def dataset(self) -> Dataset:
        return self.datasets.load(
            self.source, construct(Executor, self.settings.executor, "executor")
        )

    @cached_property
    def _donors(self) -> tuple[dict[str, Dataset], list[str]]:
        own, load = self.dataset, self.datasets.load
        if self.model_donors:
            return obtainable(self.model_donors, own, load)
        return {
            name: suited(name, source, own, load) for name, source in self.donor_sources.items()
        }, []

    @property
    def donors(self) -> list[Any]:
        return list(self._donors[0].values())

    @property
    def donor_notes(self) -> list[str]:
        return self._donors[1]

    def donor_hashes(self) -> dict[str, str]:
        return {name: donor.fingerprint() for name, donor in self._donors[0].items()}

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
        )

    def learner(self) -> Model:
        """The configured model, suited to the dataset and set up for transfer."""
        model = self._suited(self.model)
        return self.transfer.applied(model) if self.donor_sources else model

    def contestants(self) -> dict[str, Model]:
        """The configured model first, then its control, its rivals and the baseline."""
        models = {self.model_name: self.learner()}
        if self.donor_sources:
            models[CONTROL] = self.transfer.control_for(self._suited(self.model))
        for name, rival in self.rivals.items():
            models[name] = self._suited(rival)
            if changes := self.settings.rivals[name].get("transfer"):
                plan = construct(Transfer, vars(self.transfer) | changes, f"rivals.{name}.transfer")
                models[name] = plan.applied(models[name])
        models.setdefault(BASELINE, self._suited(Baseline()))
        return models

    def _suited(self, model: Any) -> Model:
        dataset, name = self.dataset, type(model).__name__
        if isinstance(model, Forecaster):
            return model if isinstance(dataset, Panel) else model.for_table(dataset.classifies)
        if isinstance(model, TableModel):
            if isinstance(dataset, Panel):
                raise UserError(f"{name} fits tables, but data={self.source.name} holds series.")
            return model
        if not hasattr(model, "get_params"):
            raise UserError(
                f"{name} is not a model. Subclass outbreaklab.evaluation.Forecaster, or name a "
                "scikit-learn estimator."
            )
        from outbreaklab.models.regression import Regression

        wrapped = Regression(estimator=model)
        return wrapped if isinstance(dataset, Panel) else wrapped.for_table(dataset.classifies)

    def saved_config(self) -> Config:
        """What repeats this job: every default spelled out, but no output folder or password."""
        config = merged(self.config, {"out": None, "register": None, "tracking": {"uri": None}})
        built: Config = {"data": self.source, "model": self.model, "cv": self.cv}
        if self.donor_sources:
            built["transfer"] = self.transfer
        return config | {key: with_defaults(config[key], value) for key, value in built.items()}

    def data_hash(self) -> str:
        return self.dataset.fingerprint()

    def digest(self) -> str:
        """Changes whenever the options or the data do."""
        options = {
            k: v for k, v in self.saved_config().items() if k not in ("tracking", "executor")
        }
        data = [dataset.fingerprint() for dataset in (self.dataset, *self.donors)]
        return hashlib.sha256(json.dumps([options, data], sort_keys=True).encode()).hexdigest()

    def out(self, command: str, digest: str | None = None) -> Path:
        """The output folder. The default is new for new options or data, so nothing is lost."""
        if self.settings.out:
            return self.settings.out.expanduser()
        return Path("outputs", f"{command}-{slug(self.name)}-{(digest or self.digest())[:8]}")

    def with_newest_data(self) -> "Job":
        job = Job(self.config, self.datasets)
        job.source = job.source.newest()
        return job


def slug(label: str) -> str:
    """A label as a folder name."""
    return "".join(c if c.isalnum() or c in "-_=." else "_" for c in label).strip(".")[:80]
