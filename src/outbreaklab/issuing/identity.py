"""What a forecast is of and what made it, read from the folder that keeps it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outbreaklab.config import Config
from outbreaklab.config.nested import flatten, read_config
from outbreaklab.core import Panel
from outbreaklab.core.build import REFERENCE
from outbreaklab.core.migrations import as_format_1, upgraded_config
from outbreaklab.data.reading.frames import IN_MEMORY
from outbreaklab.data.reading.sheet import plain
from outbreaklab.evaluation.derived_truth import DerivedTruth
from outbreaklab.files import read_json
from outbreaklab.folders import ISSUED
from outbreaklab.tracking.runs import RECORD
from outbreaklab.tracking.saved_model import SavedForecaster, load_model

OBSERVED = "observed.parquet"
_OBSERVED_STEPS = 52
_BACKTEST, _FORECAST = ("predictions.parquet",), ("forecast.csv", "samples.parquet")
_INPUTS = ("signals", "future", "static", "holidays")
# These say which part of the series is read and what goes with it, and not what it counts.
_BESIDE_THE_SERIES = (
    *("name", "until", "start", "end", "locations", "totals", "parent"),
    *_INPUTS,
    *("as_of", "population", "delay", "individuals", "revision", "replay_revision", "checksums"),
)


def observed_rows(known: Panel) -> pd.DataFrame:
    """The newest values that a forecast was made from."""
    recent = known.between(known.dates[-_OBSERVED_STEPS:][0])
    return recent.to_frame()[["location", "target", "date", "value"]].dropna()


def model_options(config: Config, name: str | None = None) -> dict[str, Any]:
    """The flat options that make a model the same one: the config's own, or its rival `name`."""
    model: Config = (config.get("rivals") or {}).get(name) or config["model"]
    options = {
        "model": {key: value for key, value in model.items() if key not in ("space", REFERENCE)},
        "data": {key: config["data"].get(key) for key in _INPUTS},
        "cv": {"window": config["cv"].get("window")},
    } | {key: config.get(key) for key in ("transfer", "trainer", "nowcast", "seed")}
    flat = flatten(as_format_1(options))
    return {key: value for key, value in flat.items() if value not in (None, [], {})}


def _series_options(config: Config) -> dict[str, Any]:
    data = as_format_1(config["data"])
    own = {key: value for key, value in data.items() if value and key not in _BESIDE_THE_SERIES}
    own["filter"] = {
        plain(column): {
            plain(str(one)) for one in (values if isinstance(values, list) else [values])
        }
        for column, values in own.get("filter", {}).items()
    }
    return own | {"path": Path(own.get("path", "")).expanduser().resolve()}


@dataclass(frozen=True)
class Stored:
    """A backtest's or a forecast's files.

    Args:
        vouched: Whether the user named the file itself, and so takes it to be of their data.
    """

    files: tuple[Path, ...]
    vouched: bool = False

    @property
    def folder(self) -> Path:
        return self.files[0].parent

    @property
    def is_backtest(self) -> bool:
        return self.files[0].name in _BACKTEST

    @cached_property
    def config(self) -> Config | None:
        """None for a file that no command of ours wrote."""
        path = self.folder / "config.yaml"
        ours = self.files[0].name in (*_BACKTEST, *_FORECAST) and (self.folder / RECORD).is_file()
        return upgraded_config(read_config(path)) if ours and path.is_file() else None

    @property
    def model_name(self) -> str:
        if self.config:
            return str(self.config["model"]["name"])
        return re.sub(r"^\d{4}-\d\d-\d\d-", "", self.files[0].stem)

    @cached_property
    def order(self) -> tuple[float, str]:
        """Of two forecasts by one model from one origin, the later in this order stands."""
        finished = read_json(self.folder / RECORD)["finished"] if self.config else 0.0
        return finished, str(self.files[0].resolve())

    def is_of(self, config: Config, panel: Panel) -> bool:
        """Whether it forecast the data of `config`, which is `panel`.

        A newer export may have another name. It is known by having most of the same values. And
        other data may be saved under the old name: no revision halves or doubles most values.
        """
        if self.vouched or self.config is None:
            return True
        theirs, ours = _series_options(self.config), _series_options(config)
        same_file = theirs["path"] == ours["path"] and config["data"].get("path") != IN_MEMORY
        if same_file and theirs["filter"] != ours["filter"]:
            return False
        then = self.observed()
        dates = then["date"].to_numpy("datetime64[D]")[:, None]
        pairs = np.array([then["value"].to_numpy(float), DerivedTruth(panel).at(then, dates)[:, 0]])
        # Any two rare diseases agree on their zeros.
        pairs = pairs[:, np.isfinite(pairs).all(axis=0) & pairs.any(axis=0)]
        if same_file and theirs == ours:
            return bool(2 * (pairs.max(axis=0) > 2 * pairs.min(axis=0)).sum() <= pairs.shape[1])
        return bool(2 * np.isclose(*pairs).sum() > pairs.shape[1])

    def observed(self) -> pd.DataFrame:
        if self.is_backtest:
            scored = pd.read_parquet(self.folder / "scores.parquet")
            return scored.rename(columns={"target_end_date": "date", "observed": "value"})
        if (self.folder / OBSERVED).is_file():
            return pd.read_parquet(self.folder / OBSERVED)
        # Up to format 2, only the model kept them.
        saved = load_model(self.folder / "model") if (self.folder / "model").is_dir() else None
        if isinstance(saved, SavedForecaster):
            return observed_rows(saved.known)
        return pd.DataFrame(columns=["location", "target", "date", "value"])


def stored_in(path: Path) -> Iterator[Stored]:
    """A file itself, a run's predictions, or a folder's forecasts with those issued before."""
    if not path.is_dir():
        yield Stored((path,), vouched=True)
    elif (path / _BACKTEST[0]).is_file():
        yield Stored((path / _BACKTEST[0],))
    else:
        for folder in (path, *path.glob("forecast-*/")):
            for place in (folder, *folder.glob(f"{ISSUED}/*/")):
                if files := tuple(place / name for name in _FORECAST if (place / name).is_file()):
                    yield Stored(files)
