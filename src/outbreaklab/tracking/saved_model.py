"""Fitted models as MLflow pyfunc models, whose data is JSON and tensors."""

import tempfile
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from outbreaklab import storage
from outbreaklab.data import Panel
from outbreaklab.data.reading import Sheet, parse_numbers
from outbreaklab.data.sources.csv import CsvSource
from outbreaklab.data.sources.table import categories
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster, TableModel
from outbreaklab.evaluation.folds import Origin
from outbreaklab.evaluation.forecasting import forecast_at, view_of
from outbreaklab.scoring.forecasts import TASK_KEYS, Forecasts


@dataclass(frozen=True, kw_only=True)
class SavedForecaster(storage.Storable):
    """A forecaster with the data and the origin of its last forecast."""

    model: Forecaster | None
    fallback: Forecaster
    known: Panel
    origin: Origin
    levels: tuple[float, ...]
    round_column: str

    def forecast(self, known: Panel | None = None) -> Forecasts:
        """Forecast from newer data without refitting, or repeat the last forecast."""
        known = self.known if known is None else known
        shift = known.dates[-1] - self.known.dates[-1]
        origin = replace(
            self.origin,
            reference_date=self.origin.reference_date + shift,
            cutoff=self.origin.cutoff + shift,
            target_dates=self.origin.target_dates + shift,
        )
        view = view_of(known, origin, self.levels)
        return forecast_at(self.model, self.fallback, known, view, origin)

    def predict(self, history: pd.DataFrame | None = None, params: Any = None) -> pd.DataFrame:
        """A forecast in hubverse columns, from rows of `date`, `location` and `value`."""
        given = history is not None and len(history)
        forecasts = self.forecast(self._panel(pd.DataFrame(history)) if given else None)
        rows = replace(forecasts, tasks=forecasts.tasks[TASK_KEYS]).to_long()
        for column in ("reference_date", "target_end_date"):
            rows[column] = rows[column].dt.date
        return rows.rename(columns={"reference_date": self.round_column})

    def _panel(self, history: pd.DataFrame) -> Panel:
        targets = tuple(self.known.series["target"].unique())
        sheet = Sheet("The input", history.reset_index(drop=True))
        columns = (
            targets
            if len(targets) > 1
            else (sheet.find("value", "observation", *targets) or "value",)
        )
        source = CsvSource(
            path=Path(),
            date=sheet.find("date", "target_end_date") or "date",
            target=columns,
            signals=self.known.signals,
            frequency="daily" if self.known.step == 1 else "weekly",
        )
        panel = source.parse(sheet)
        series = panel.series.replace({"target": dict(zip(columns, targets, strict=True))})
        if (panel.start - self.known.start).astype(int) % panel.step:
            raise UserError(
                f"The input's weeks must end on the same weekday as {self.known.start}."
            )
        return replace(
            panel, series=series, cumulative=self.known.cumulative, ceiling=self.known.ceiling
        )


@dataclass(frozen=True, kw_only=True)
class SavedTableModel(storage.Storable):
    """Attributes:
    numeric: For each feature, whether it holds numbers.
    """

    model: TableModel
    numeric: dict[str, bool]

    def predict(self, rows: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        sheet = Sheet("The input", pd.DataFrame(rows).reset_index(drop=True))
        inputs = {
            name: parse_numbers(sheet, sheet.require(name)).values
            if numeric
            else categories(sheet, sheet.require(name))
            for name, numeric in self.numeric.items()
        }
        return self.model.predict(pd.DataFrame(inputs))


def save_model(saved: SavedForecaster | SavedTableModel, folder: Path) -> None:
    import mlflow.pyfunc

    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        storage.save(saved, Path(scratch) / "fitted")
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=__name__,
            data_path=str(Path(scratch) / "fitted"),
            pip_requirements=[
                f"outbreaklab=={version('outbreaklab')}",
                f"mlflow=={version('mlflow')}",
            ],
        )


def load_model(folder: Path) -> SavedForecaster | SavedTableModel:
    """The model in a run's `model` folder, without MLflow."""
    return storage.load(folder / "data" / "fitted")


def _load_pyfunc(path: str) -> SavedForecaster | SavedTableModel:
    """The entry point that MLflow calls."""
    return storage.load(Path(path))
