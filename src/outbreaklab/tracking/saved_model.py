"""Fitted models as MLflow pyfunc models, whose data is JSON and tensors."""

import tempfile
import warnings
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from outbreaklab.core import Forecast, Panel, Table, storage
from outbreaklab.core.forecast import TASK_KEYS
from outbreaklab.data.reading import Sheet, parse_numbers
from outbreaklab.data.sources.csv import CsvSource
from outbreaklab.data.sources.table import NO, YES, answers, categories
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster, TableModel
from outbreaklab.evaluation.folds import Origin, round_column
from outbreaklab.evaluation.pipeline import Pipeline

Columns = dict[str, bool]
"""The columns of a request, and for each whether it must be read as text."""

_DATES, _VALUES = ("date", "target_end_date"), ("value", "observation")


def _is_text(labels: pd.Series) -> bool:
    """Plain whole numbers survive being read as numbers, and callers may well send them so."""
    return not labels.dropna().astype(str).str.fullmatch(r"0|[1-9]\d*").all()


def _date_columns(layout: dict[str, Any]) -> list[str]:
    date = layout.get("date", ())
    return [date] if isinstance(date, str) else list(date)


@dataclass(frozen=True, kw_only=True)
class SavedForecaster(storage.Storable):
    """A forecaster with its pipeline, and the data and origin of its last forecast."""

    model: Forecaster | None
    pipeline: Pipeline
    known: Panel
    origin: Origin
    round_column: str

    @classmethod
    def of(cls, model: Forecaster | None, pipeline: Pipeline, panel: Panel, origin: Origin) -> Self:
        known, pipeline = panel.as_of(origin.cutoff), pipeline.as_of(origin.cutoff)
        return cls(
            model=model,
            pipeline=pipeline,
            known=known,
            origin=origin,
            round_column=round_column(panel),
        )

    def forecast(self, history: Panel | None = None) -> Forecast:
        """Forecast from newer data without refitting, or repeat the last forecast."""
        panel, origin = self.known if history is None else history, self.origin
        steps = int(self.known.time_of(panel.dates[-1])) - (len(self.known.dates) - 1)
        cutoff = origin.cutoff + (panel.dates[-1] - self.known.dates[-1])
        origin = replace(
            origin,
            reference_date=panel.calendar.shift(origin.reference_date, steps),
            cutoff=cutoff if panel.releases is None else max(cutoff, panel.releases.day.max()),
            target_dates=panel.calendar.shift(origin.target_dates, steps),
        )
        return self.pipeline.forecast(self.model, self.pipeline.snapshot(panel, origin))

    def predict(self, history: pd.DataFrame | None = None, params: Any = None) -> pd.DataFrame:
        """A forecast in hubverse columns, from a history in the trained or the usual columns."""
        given = history is not None and len(history)
        forecast = self.forecast(self._panel(pd.DataFrame(history)) if given else None)
        rows = replace(forecast, tasks=forecast.tasks[TASK_KEYS]).to_long()
        for column in ("reference_date", "target_end_date"):
            rows[column] = rows[column].dt.date
        return rows.rename(columns={"reference_date": self.round_column})

    def columns(self) -> Columns:
        layout, series = self.known.layout or {}, self.known.series
        own = [*_date_columns(layout), layout.get("as_of"), layout.get("population")]
        usual = [*_DATES, *_VALUES, "as_of", "population"]
        others = [
            *filter(None, own),
            *layout.get("target", ()),
            *series["target"],
            *self.known.signals,
            *layout.get("future", ()),
            *usual,
        ]
        places = [*layout.get("location", ()), "location"]
        return dict.fromkeys(others, False) | dict.fromkeys(places, _is_text(series["location"]))

    def _panel(self, history: pd.DataFrame) -> Panel:
        known, sheet = self.known, Sheet("The input", history.reset_index(drop=True))
        targets, layout = tuple(known.series["target"].unique()), known.layout or {}
        needed = [
            *_date_columns(layout),
            *layout.get("location", ()),
            *layout.get("target", ()),
            *layout.get("future", ()),
        ]
        if layout and all(sheet.find(name) for name in needed if name):
            absent = [
                role for role in ("as_of", "population") if not sheet.find(layout.get(role) or role)
            ]
            options: dict[str, Any] = {"absent": "missing"} | layout | dict.fromkeys(absent)
            names = layout.get("target") or targets
        else:
            names = targets if len(targets) > 1 else (sheet.find(*_VALUES, *targets) or "value",)
            options = {
                "date": sheet.find(*_DATES) or "date",
                "target": names,
                "frequency": known.calendar.frequency,
                "absent": layout.get("absent", "missing"),
            }
        place = sheet.find(*options.get("location", ()), "location")
        if place and "NA" in set(known.series["location"]):
            # MLflow reads a CSV request with pandas, for which Namibia's code is a missing value.
            sheet.cells[place] = sheet.cells[place].fillna("NA")
        source = CsvSource(path=Path(), **options, signals=known.signals)
        panel = source.narrowed(source.parse(sheet))
        if panel.calendar != known.calendar:
            raise UserError(
                f"The model forecasts {known.calendar.frequency} series, "
                f"and the input is {panel.calendar.frequency}."
            )
        if panel.calendar.shift(known.start, known.time_of(panel.start)) != panel.start:
            raise UserError(f"The input's weeks must end on the same weekday as {known.start}.")
        series = panel.series.replace({"target": dict(zip(names, targets, strict=False))})
        trained = np.append(known.series["population"], np.nan)[known.rows_of(series)]
        series["population"] = series["population"].fillna(pd.Series(trained))
        return replace(
            panel,
            series=series,
            cumulative=known.cumulative,
            ceiling=known.ceiling,
            delay=known.delay,
            sums=known.sums,
            future=panel.future or known.future,
        )


@dataclass(frozen=True, kw_only=True)
class SavedTableModel(storage.Storable):
    """A table model, with the way in which its features are read.

    Args:
        numeric: For each feature, whether it holds numbers.
        answered: The features of yes and no, which a request may spell in any way.
        coded: The features with labels such as `01`, which must be read as text.
    """

    model: TableModel
    numeric: dict[str, bool]
    answered: tuple[str, ...] = ()
    coded: tuple[str, ...] = ()

    @classmethod
    def of(cls, model: TableModel, table: Table) -> Self:
        numeric = {name: dtype.kind == "f" for name, dtype in table.inputs.dtypes.items()}
        labels = {
            name: pd.Series(table.frame[name].dropna().unique(), dtype=str)
            for name in numeric
            if not numeric[name]
        }
        return cls(
            model=model,
            numeric=numeric,
            answered=tuple(name for name, own in labels.items() if own.isin([YES, NO]).all()),
            coded=tuple(name for name, own in labels.items() if own.str.fullmatch(r"0\d+").any()),
        )

    def columns(self) -> Columns:
        return {name: name in self.coded for name in self.numeric}

    def predict(self, rows: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        sheet = Sheet("The input", pd.DataFrame(rows).reset_index(drop=True))

        def column(name: str) -> np.ndarray:
            if self.numeric[name]:
                return parse_numbers(sheet, sheet.require(name)).values
            return (answers if name in self.answered else categories)(sheet, sheet.require(name))

        return self.model.predict(pd.DataFrame({name: column(name) for name in self.numeric}))


def _signature(columns: Columns) -> Any:
    """Only codes get a type, since MLflow would refuse whole numbers for a column of doubles.

    The product's own reader then checks the request, and names any column that it lacks.
    """
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    specs: list[Any] = [
        ColSpec("string" if is_text else AnyType(), name, required=False)
        for name, is_text in columns.items()
    ]
    return ModelSignature(inputs=Schema(specs))


def save_model(saved: SavedForecaster | SavedTableModel, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        storage.save(saved, fitted := Path(scratch) / "fitted")
        _write_pyfunc(fitted, saved.columns(), folder)


def _write_pyfunc(fitted: Path, columns: Columns, folder: Path) -> None:
    import mlflow.pyfunc

    with warnings.catch_warnings():
        # An example would quote the user's data.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=__name__,
            data_path=str(fitted),
            signature=_signature(columns),
            pip_requirements=[f"{name}=={version(name)}" for name in ("outbreaklab", "mlflow")],
        )


def load_model(folder: Path) -> SavedForecaster | SavedTableModel:
    """The model in a run's `model` folder, without MLflow."""
    return storage.load(folder / "data" / "fitted")


def _load_pyfunc(path: str) -> SavedForecaster | SavedTableModel:
    """The entry point that MLflow calls."""
    return storage.load(Path(path))
