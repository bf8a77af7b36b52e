"""A hub's `oracle-output`: what a forecaster who knew the outcome would have submitted."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from outbreaklab.data.reading import Sheet, parse_numbers
from outbreaklab.hubs.target_files import dataset_files, sheets_of

VALUE = "oracle_value"


def _sheets(hub: Path) -> Iterator[Sheet]:
    return sheets_of(hub, dataset_files(hub, "oracle-output"), [VALUE], only_expected=False)


def read_oracle(hub: Path) -> pd.DataFrame | None:
    """The file's own columns as text, empty where a Parquet cell is null, and `oracle_value` as floats."""
    parts = [
        pd.DataFrame({name: _as_text(sheet, name) for name in sheet.cells}).assign(
            **{VALUE: parse_numbers(sheet, sheet.require(VALUE), "point").values}
        )
        for sheet in _sheets(hub)
    ]
    return pd.concat(parts, ignore_index=True) if parts else None


def _as_text(sheet: Sheet, header: str) -> pd.Series:
    codes, texts = sheet.distinct(header)
    if pd.api.types.is_float_dtype(sheet.cells[header]):
        # Whole numbers with nulls among them, such as horizons, arrive as floats.
        texts = texts.str.removesuffix(".0")
    return pd.Series(texts.array.take(codes))


def observed_rows(hub: Path) -> Iterator[Sheet]:
    """The rows whose `oracle_value` is the observation itself, and not a probability."""
    for sheet in _sheets(hub):
        if header := sheet.find("output_type"):
            sheet = sheet.take(~np.asarray(sheet.labels(header).isin(["pmf", "cdf"])))
        yield sheet
