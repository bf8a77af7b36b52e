"""Forecasts as files in hubverse columns."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from outbreaklab.core.forecast import TASK_KEYS, Forecast

_TASKS_PER_GROUP = 40_000


def write_predictions(models: Sequence[Forecast], date_name: str, path: Path) -> None:
    """One long table of all models, written in pieces so that it never stands whole in memory."""
    repeated = models[0].tasks["seed"].nunique() > 1
    columns = ["model_id", *(["seed"] if repeated else []), *TASK_KEYS]
    pieces = (
        _long(forecasts.take(slice(start, start + _TASKS_PER_GROUP)), columns, date_name)
        for forecasts in models
        for start in range(0, len(forecasts), _TASKS_PER_GROUP)
    )
    first = next(pieces)
    coded = [name for name in first.column_names if name != "value"]
    # Without the Arrow schema, readers get plain text and not categories.
    with pq.ParquetWriter(
        path, first.schema, store_schema=False, use_dictionary=coded, write_statistics=False
    ) as writer:
        writer.write_table(first)
        for piece in pieces:
            writer.write_table(piece)


def _long(forecasts: Forecast, columns: list[str], date_name: str) -> pa.Table:
    tasks = forecasts.tasks[columns].assign(output_type="quantile")
    keys, arrays = pa.Table.from_pandas(tasks, nthreads=1), {}
    for name in tasks:
        array = keys[name].combine_chunks()
        if pa.types.is_timestamp(array.type):
            array = array.cast(pa.date32())
        elif not pa.types.is_integer(array.type):
            array = array.cast(pa.string()).dictionary_encode()
        arrays[date_name if name == "reference_date" else name] = array
    table = pa.table(arrays).take(np.arange(len(tasks)).repeat(len(forecasts.levels)))
    table = table.append_column("output_type_id", pa.array(np.tile(forecasts.levels, len(tasks))))
    return table.append_column("value", pa.array(forecasts.quantiles.ravel()))


def write_samples(rows: pd.DataFrame, path: Path) -> None:
    """With dates as days, as the hubs' own Parquet files have them."""
    table = pa.Table.from_pandas(rows, preserve_index=False)
    fields = [
        own.with_type(pa.date32()) if pa.types.is_timestamp(own.type) else own
        for own in table.schema
    ]
    pq.write_table(table.cast(pa.schema(fields)), path)
