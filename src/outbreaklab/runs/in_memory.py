"""A job whose data and models are Python objects, and its results as tables and figures."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pandas as pd
from markupsafe import Markup
from omegaconf import DictConfig, OmegaConf

from outbreaklab.config import Config
from outbreaklab.config.compose import compose, model_configs, with_model
from outbreaklab.config.nested import merged
from outbreaklab.config.references import changed_label, is_reference, label_of
from outbreaklab.config.settings import Settings
from outbreaklab.core import Forecast
from outbreaklab.core.build import described_config, library_of
from outbreaklab.core.forecast import TASK_KEYS
from outbreaklab.data.reading.frames import IN_MEMORY
from outbreaklab.errors import UserError
from outbreaklab.issuing.briefing import brief_of
from outbreaklab.issuing.issued import Issued
from outbreaklab.jobs.contestants import build_models
from outbreaklab.jobs.job import Datasets, Job
from outbreaklab.options import option_fields
from outbreaklab.report.markup import html_table
from outbreaklab.runs.experiment import Evaluated, plot_backtest
from outbreaklab.runs.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_ROWS = 24


def job_for(frame: pd.DataFrame, models: Any, options: dict[str, Any]) -> Job:
    """`options` are top-level ones, or else those of `data=csv`."""
    if not isinstance(frame, pd.DataFrame):
        raise UserError(
            f"Give a pandas DataFrame, not a {type(frame).__name__}. For a file, use pandas.read_csv."
        )
    if frame.empty:
        raise UserError("The DataFrame is empty. Give a row for each date and location.")
    settings = {key: options[key] for key in options.keys() & option_fields(Settings).keys()}
    groups = [
        f"{key}={settings.pop(key)}"
        for key in ("transfer", "executor")
        if isinstance(settings.get(key), str)
    ]
    settings["tracking"] = _tracking(settings["tracking"])
    data = {key: value for key, value in options.items() if key not in option_fields(Settings)}
    configs, objects = _models(models, settings["tracking"])
    trainer = settings.get("trainer") or {}
    if trainer and objects:
        raise UserError(
            "trainer= does not reach a model that is given as an object. Give it to that model."
        )
    objects = build_models(configs, trainer, objects)
    model, *rivals = map(described_config, configs.values())
    config = merged(
        compose(["data=csv", f"data.path={IN_MEMORY}", *groups]),
        described_config(settings | {"data": data}),
    )
    job = Job(
        with_model(config, model) | {"rivals": {own["name"]: own for own in rivals}},
        Datasets(),
        objects,
    )
    job.read_frame(frame)
    return job


def _tracking(choice: Any) -> Config:
    if isinstance(choice, Mapping):
        return {"enabled": True} | dict(choice)
    if choice in (None, False, True, "none", "mlflow"):
        return {"enabled": choice in (True, "mlflow")}
    return {"enabled": True, "uri": str(choice)}


def _models(models: Any, tracking: Config) -> tuple[dict[str, Config], dict[str, Any]]:
    """Each model's config by label, and those that came ready-made."""
    if isinstance(models, Mapping) and not {"_target_", "model"} & models.keys():
        entries = list(models.items())
    else:
        entries = [
            (None, own) for own in (models if isinstance(models, list | tuple) else [models])
        ]
    if not entries:
        raise UserError("Name at least one model, as in models=['mlp'].")
    configs, objects = dict[str, Config](), {}
    for label, model in entries:
        name, config = _config_of(model, tracking)
        name = str(label or name)
        label = name if name not in configs else f"{name} {len(configs) + 1}"
        configs[label] = config | {"name": label}
        if not (isinstance(model, str | Path | Mapping) or inspect.isclass(model)):
            objects[label] = model
    # The baseline is always scored, and is nobody's rival.
    return dict(sorted(configs.items(), key=lambda entry: entry[0] == "baseline")), objects


def _config_of(model: Any, tracking: Config) -> tuple[str, Config]:
    if isinstance(model, DictConfig):
        model = OmegaConf.to_container(model, resolve=True)
    if isinstance(model, Path) and model.exists() and not is_reference(str(model)):
        # A folder may have a config's name.
        model = f"./{model}"
    if isinstance(model, str | Path):
        model = {"model": str(model), "name": label_of(str(model))}
    if inspect.isclass(model):
        is_network = hasattr(model, "forward")
        model = (
            {"model": "torch", "network": model, "name": model.__name__}
            if is_network
            else {"_target_": model}
        )
    if not isinstance(model, Mapping):
        if hasattr(model, "forward") and not library_of(model):
            raise UserError(
                f"Give the class {type(model).__name__}, not an instance: each fit builds its own."
            )
        if not hasattr(model, "fit"):
            raise UserError(
                f"{type(model).__name__} is not a model. Give a name such as 'ridge', a config, "
                "a forecaster or a scikit-learn regressor."
            )
        return type(model).__name__.lower(), described_config(model)
    entry = dict(model)
    if inspect.isclass(entry.get("network")):
        entry["network"] = {"_target_": entry["network"]}
    if "name" not in entry and is_reference(reference := entry.get("model")):
        entry["name"] = (changed_label if len(entry) > 1 else label_of)(str(reference))
    name = (
        entry.get("name")
        or entry.get("model")
        or described_config(entry)["_target_"].rpartition(".")[2].lower()
    )
    return name, model_configs({name: entry}, "model", tracking)[name]


def _as_html(result: Result) -> str:
    lines = [*result.findings, *(f"Note: {note}" for note in result.notes)]
    table = html_table(cast(pd.DataFrame, result.table), _SHOWN_ROWS)
    paragraphs = Markup().join(Markup("<p>{}</p>").format(line) for line in lines)
    return Markup("<p><b>{}</b></p>{}{}").format(result.title, table, paragraphs)


class _Shown:
    result: Result

    def __getattr__(self, name: str) -> Any:
        """`notes`, `findings`, `metrics`, `tables`, `out` and `run_id` are the result's."""
        return getattr(object.__getattribute__(self, "result"), name)

    def __repr__(self) -> str:
        table = cast(pd.DataFrame, self.result.table).to_string(
            index=False, max_rows=_SHOWN_ROWS, float_format="{:.3f}".format
        )
        return "\n".join([self.result.title, table, *self.result.findings, *self.result.notes])

    def _repr_html_(self) -> str:
        return str(_as_html(self.result))


@dataclass(repr=False)
class ForecastResult(_Shown):
    """What `outbreaklab.forecast` returns. It also has the attributes of a command's result."""

    result: Result
    issued: list[Issued]

    @property
    def summary(self) -> pd.DataFrame:
        """The median, the 50% and 95% intervals, and the chance of a rise."""
        return self.result.tables["summary"]

    @property
    def quantiles(self) -> pd.DataFrame:
        """Every quantile, in hubverse columns."""
        return self.result.tables["forecast"]

    @property
    def outlook(self) -> pd.DataFrame:
        """For each series its growth, total, alarm and intensity, and any thresholds, beds and peak."""
        return self.result.tables["outlook"]

    @property
    def nowcast(self) -> pd.DataFrame:
        """Quantiles of the newest values once complete. It is empty where nothing was ever revised."""
        return self.result.tables.get("nowcast", self.quantiles[:0])

    def samples(self, count: int) -> pd.DataFrame:
        """Joint paths, in hubverse columns. One `output_type_id` runs through all dates and series."""
        return self.issued[0].samples(count)

    def brief(self) -> str:
        """The page of `brief.html`."""
        return brief_of(self.issued[0], self.result)

    @property
    def model(self) -> Any:
        """The fitted model, whose `predict(frame)` forecasts from a newer history."""
        return self.issued[0].saved

    def plot(self, chart: str | None = None) -> Figure:
        """Fan charts of the largest series, or the chart `reproduction`, `what_if` or `occupancy`."""
        first = self.issued[0]
        return first.answer_chart(chart) if chart else first.fan_chart(self.result.title)


class BacktestResult(_Shown):
    """What `outbreaklab.backtest` returns. It also has the attributes of a command's result."""

    def __init__(self, job: Job, run: Evaluated) -> None:
        self.job, self.run, self.result = job, run, run.result

    @property
    def leaderboard(self) -> pd.DataFrame:
        """Each model's scores, best first."""
        return self.result.tables["leaderboard"].reset_index(drop=True)

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each model and task."""
        return self.run.scored

    @property
    def predictions(self) -> pd.DataFrame:
        """Every model's quantiles, in hubverse columns."""
        made = Forecast.concat([outcome.predictions for outcome in self.run.outcomes.values()])
        seed = ["seed"] if self.job.settings.repeats > 1 else []
        return replace(made, tasks=made.tasks[["model_id", *seed, *TASK_KEYS]]).to_long()

    def plot(self, model: str | None = None) -> Figure:
        """One model's past forecasts over what was observed; by default the first model's."""
        if model not in (None, *self.run.outcomes):
            raise UserError(
                f"There is no model {model!r}. Choose from: {', '.join(self.run.outcomes)}."
            )
        return plot_backtest(self.job, self.run, model or self.job.model_name)
