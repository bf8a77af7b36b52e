"""Fitted models as MLflow pyfunc models, whose data is JSON and tensors."""

import tempfile
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from outbreaklab.core import Forecast, Panel, Table, storage
from outbreaklab.core.forecast import TASK_KEYS
from outbreaklab.core.privacy import holds_counts
from outbreaklab.core.table import Answers
from outbreaklab.data.reading import Sheet, parse_numbers
from outbreaklab.data.reading.answers import NO, YES, answers
from outbreaklab.data.reading.frames import sheet_of
from outbreaklab.data.reading.wide import date_headers
from outbreaklab.data.sources.csv import CsvSource
from outbreaklab.data.sources.table import categories
from outbreaklab.data.strata import SEPARATOR
from outbreaklab.errors import UserError, listed
from outbreaklab.evaluation import Forecaster, TableModel
from outbreaklab.evaluation.folds import Origin, round_column
from outbreaklab.evaluation.pipeline import Pipeline

_DATES, _VALUES = ("date", "target_end_date"), ("value", "observation")
_FORECAST_TYPES = {
    **{"target": "string", "horizon": "long", "target_end_date": "datetime", "location": "string"},
    **{"output_type": "string", "output_type_id": "double", "value": "double"},
}


def _request(rows: Any) -> Sheet:
    try:
        return sheet_of(rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows), "The input")
    except (TypeError, ValueError) as error:
        raise UserError(f"The input is not a table: {error}.") from error


def _restore_codes(sheet: Sheet, header: str, trained: Iterable[str]) -> None:
    """MLflow reads a CSV request with pandas, for which 01 is a number and Namibia's NA is missing."""
    cells, labels = sheet.cells[header], pd.Series(list(trained), dtype=str).drop_duplicates()
    if cells.dtype.kind in "iuf":
        numbers = pd.to_numeric(labels, errors="coerce")
        if cells.isin(twins := numbers[numbers.duplicated()].dropna()).any():
            raise UserError(
                f"{sheet.name}, column {header!r}: as numbers, {listed(labels[numbers.isin(twins)])} "
                "cannot be told apart. Send them as text, in JSON."
            )
        spelled = dict(zip(numbers.dropna(), labels[numbers.notna()], strict=True))
        cells = cells.map(lambda number: spelled.get(number, f"{number:.15g}"), na_action="ignore")
    sheet.cells[header] = cells.astype(object).fillna("NA") if "NA" in set(labels) else cells


def _static_of_either(request: Panel, trained: Panel) -> pd.DataFrame | None:
    """A request need not repeat the static covariates of the locations that the model knows."""
    if request.static is None or trained.static is None:
        return trained.static
    others = ~trained.static["location"].isin(request.static["location"])
    return pd.concat([request.static, trained.static[others]], ignore_index=True)


def _date_columns(layout: dict[str, Any]) -> list[str]:
    date = layout.get("date", ())
    return [date] if isinstance(date, str) else list(date)


@dataclass(frozen=True, kw_only=True)
class SavedForecaster(storage.Storable):
    """A forecaster with its pipeline, and the data and origin of its last forecast.

    Args:
        last: That forecast's tasks and quantiles, where the data's values were not kept.
    """

    model: Forecaster | None
    pipeline: Pipeline
    known: Panel
    origin: Origin
    round_column: str
    last: tuple[pd.DataFrame, np.ndarray] | None = None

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

    def without_people(self, last: Forecast) -> Self:
        """The model as it is saved: where its data counts people, it keeps its `last` forecast instead."""
        known, donors = self.known, self.pipeline.donors
        if not any(panel.individuals for panel in (known, *donors)):
            return self
        outline = replace(known, cube=np.full(known.cube.shape, np.nan), releases=None, future=None)
        return replace(
            self,
            known=outline if known.individuals else known,
            pipeline=replace(self.pipeline, donors=tuple(d for d in donors if not d.individuals)),
            last=(last.tasks[TASK_KEYS], last.quantiles),
        )

    def holds_rows(self) -> bool:
        return holds_counts(self)

    def outputs(self) -> dict[str, Any]:
        """The columns of an answer, with their types in MLflow."""
        return {self.round_column: "datetime"} | _FORECAST_TYPES

    def forecast(self, history: Panel | None = None) -> Forecast:
        """Forecast from newer data without refitting, or repeat the last forecast."""
        if history is None and self.last:
            return Forecast(*self.last, self.pipeline.levels)
        panel, origin = self.known if history is None else history, self.origin
        steps = int(self.known.time_of(panel.dates[-1])) - (len(self.known.dates) - 1)
        cutoff = origin.cutoff + (panel.dates[-1] - self.known.dates[-1])
        cutoff = cutoff if panel.releases is None else max(cutoff, panel.releases.day.max())
        origin = origin.shifted(panel.calendar, steps, cutoff)
        return self.pipeline.forecast(self.model, self.pipeline.snapshot(panel, origin))

    def predict(self, history: pd.DataFrame | None = None, params: Any = None) -> pd.DataFrame:
        """A forecast in hubverse columns, from a history in the trained or the usual columns."""
        sheet = _request(history)
        forecast = self.forecast(self._panel(sheet) if any(sheet.cells.shape) else None)
        forecast = forecast.take(forecast.tasks["horizon"] <= self._last_horizon(params or {}))
        rows = replace(forecast, tasks=forecast.tasks[TASK_KEYS]).to_long()
        for column in ("reference_date", "target_end_date"):
            rows[column] = rows[column].dt.date
        return rows.rename(columns={"reference_date": self.round_column})

    def parameters(self) -> dict[str, int]:
        """Those of a request, with their defaults."""
        return {"horizon": len(self.origin.horizons)}

    def _last_horizon(self, params: dict[str, Any]) -> int:
        """A hub's horizons may start at 0 or -1, so the parameter counts them."""
        horizons = self.origin.horizons
        if (count := params.get("horizon", len(horizons))) not in range(1, len(horizons) + 1):
            raise UserError(
                f"horizon={count} is not allowed: the model was fitted for 1 to {len(horizons)} "
                "steps. For more, register one with a longer horizon=."
            )
        return horizons[int(count) - 1]

    def columns(self) -> list[str]:
        """The columns that it was trained on."""
        layout, known = self.known.layout or {}, self.known
        if not layout:
            return ["date", "location", "value", *known.signals]
        named = (layout.get(role) or () for role in ("location", "target", "future", "static"))
        own = [*_date_columns(layout), *chain(*named), layout["as_of"], layout["population"]]
        return list(dict.fromkeys(filter(None, [*own, *known.signals])))

    def _panel(self, sheet: Sheet) -> Panel:
        known = self.known
        if not len(sheet):
            raise UserError("The input has columns but no rows. Send a history, or nothing at all.")
        targets, layout = tuple(known.series["target"].unique()), known.layout or {}
        needed = [
            *_date_columns(layout),
            *layout.get("location", ()),
            *layout.get("target", ()),
            *layout.get("future", ()),
        ]
        lacking = [name for name in needed if name and not sheet.find(name)]
        if layout and not lacking:
            absent = [
                role for role in ("as_of", "population") if not sheet.find(layout.get(role) or role)
            ]
            options: dict[str, Any] = {"absent": "missing"} | layout | dict.fromkeys(absent)
            options["static"] = tuple(filter(sheet.find, layout.get("static", ())))
            names = layout.get("target") or targets
        else:
            names = targets if len(targets) > 1 else (sheet.find(*_VALUES, *targets) or "value",)
            options = {
                "date": sheet.find(*_DATES) or "date",
                "target": names,
                "frequency": known.calendar.frequency,
                "absent": layout.get("absent", "missing"),
            }
        places = [
            own for name in options.get("location") or ["location"] if (own := sheet.find(name))
        ]
        usual = (
            sheet.find(*_DATES) and sheet.find(*names) and (places or not layout.get("location"))
        )
        if lacking and len(lacking) < len(needed) and not usual and date_headers(sheet) is None:
            raise UserError(
                f"The input has no column {listed(lacking)}. "
                f"The model was trained on the columns {listed(self.columns(), 20)}."
            )
        if not places and (trained := known.series["location"]).nunique() > 1:
            raise UserError(
                f"The input has no column of locations, such as {listed(trained.unique(), 3)}. "
                f"The model was trained on the columns {listed(self.columns(), 20)}."
            )
        keys = known.series["location"].str.split(SEPARATOR, n=max(len(places) - 1, 1), regex=False)
        for number, header in enumerate(places):
            _restore_codes(
                sheet,
                header,
                keys.str[number].dropna() if len(places) > 1 else known.series["location"],
            )
        if not sheet.find(*_date_columns(options)) and date_headers(sheet) is None:
            raise UserError(
                f"The input has the columns {listed(sheet.cells, 20) or '(none)'}. Give those that the "
                f"model was trained on: {listed(self.columns(), 20)}."
            )
        source = CsvSource(path=Path(), **options, signals=known.signals)
        panel = source.narrowed(source.parse(sheet)).settled()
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
            holidays=known.holidays,
            static=_static_of_either(panel, known),
        )


@dataclass(frozen=True, kw_only=True)
class SavedTableModel(storage.Storable):
    """A table model, with the way in which its features are read.

    Args:
        numeric: For each feature, whether it holds numbers.
        answered: The features of yes and no, which a request may spell in any way.
        codes: For the features with labels such as `01`, those labels.
        coding: How the features in `answered` were written, if the user had to say.
    """

    model: TableModel
    numeric: dict[str, bool]
    classes: tuple[str, ...] = ()
    answered: tuple[str, ...] = ()
    codes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    coding: dict[str, Answers] = field(default_factory=dict)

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
            classes=tuple(sorted(set(table.outcome))) if table.classifies else (),
            answered=tuple(name for name, own in labels.items() if own.isin([YES, NO]).all()),
            codes={
                name: tuple(own)
                for name, own in labels.items()
                if own.str.fullmatch(r"0\d+|NA").any()
            },
            coding=table.coding or {},
        )

    def columns(self) -> list[str]:
        return list(self.numeric)

    def parameters(self) -> dict[str, int]:
        return {}

    def outputs(self) -> dict[str, Any]:
        return dict.fromkeys(self.classes or ["predicted"], "double")

    def holds_rows(self) -> bool:
        return self.model.holds_rows()

    def predict(self, rows: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        sheet = _request(rows)

        def column(name: str) -> np.ndarray:
            header = sheet.require(name)
            if self.numeric[name]:
                return parse_numbers(sheet, header).values
            _restore_codes(sheet, header, self.codes.get(name, ()))
            if name in self.answered:
                return answers(sheet, header, self.coding.get(name))
            return categories(sheet, header)

        return self.model.predict(pd.DataFrame({name: column(name) for name in self.numeric}))


def _signature(saved: SavedForecaster | SavedTableModel) -> Any:
    """It has no inputs, since MLflow would drop a column that is spelled otherwise, unseen.

    The product's own reader checks the request, and names any column that it lacks.
    """
    from mlflow.models import ModelSignature
    from mlflow.types.schema import ColSpec, ParamSchema, ParamSpec, Schema

    params = [ParamSpec(name, "long", default) for name, default in saved.parameters().items()]
    outputs = Schema([ColSpec(kind, name) for name, kind in saved.outputs().items()])
    schema: Any = ParamSchema(params) if params else None
    return ModelSignature(outputs=outputs, params=schema)


def save_model(saved: SavedForecaster | SavedTableModel, folder: Path) -> None:
    import mlflow.pyfunc

    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, warnings.catch_warnings():
        storage.save(saved, fitted := Path(scratch) / "fitted")
        # An example would quote the user's data.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=__name__,
            data_path=str(fitted),
            signature=_signature(saved),
            metadata={"columns": saved.columns()},
            pip_requirements=[f"{name}=={version(name)}" for name in ("outbreaklab", "mlflow")],
        )


def load_model(folder: Path) -> SavedForecaster | SavedTableModel:
    """The model in a run's `model` folder, without MLflow."""
    return storage.load(folder / "data" / "fitted")


def _load_pyfunc(path: str) -> Any:
    """The entry point that MLflow calls."""
    from outbreaklab.tracking.served import Served

    return Served(storage.load(Path(path)))
