"""Forecast files in the hubverse format."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from outbreaklab.data.reading import Sheet, parse_dates, parse_numbers, read_sheet
from outbreaklab.files import write_csv
from outbreaklab.hubs.checks.column_types import arrow_type, column_types
from outbreaklab.hubs.config import (
    FORMATS,
    allowed,
    file_formats,
    model_output_dir,
    read_config,
    round_named,
    target_keys,
)
from outbreaklab.hubs.tasks import target_name
from outbreaklab.hubs.wording import with_remedy

_SUFFIXES = (".csv", ".parquet", ".arrow", ".csv.gz")


def submission_files(hub: Path) -> dict[str, list[Path]]:
    """Each model's files, oldest first."""
    found = {
        folder.name: sorted(
            path
            for path in folder.iterdir()
            if path.name.endswith(_SUFFIXES) and path.name[0] != "."
        )
        for folder in sorted((hub / model_output_dir(hub)).glob("*/"))
    }
    return {model: files for model, files in found.items() if files}


def submission_path(hub: Path, model: str, date: str) -> str:
    """Where the hub wants a model's file for a round, as CSV if it takes that."""
    taken = file_formats(hub, round_named(hub, date) or {})
    suffix = next((own for own in FORMATS if own in taken), FORMATS[0])
    return f"{model_output_dir(hub)}/{model}/{date}-{model}.{suffix}"


def with_task_ids(
    rows: pd.DataFrame, hub: Path, date: str, chosen: Mapping[str, tuple[str, ...]]
) -> pd.DataFrame:
    """The rows with the round's other task ids, where the target, `chosen` or the hub leaves one value."""
    rows, own = rows.copy(), set(rows)
    for task in (round_named(hub, date) or {}).get("model_tasks", ()):
        choices = {name: allowed(ids) for name, ids in task["task_ids"].items() if name not in own}
        for about in task["target_metadata"]:
            keys = target_keys(about)
            for name, values in choices.items():
                values = [keys[name]] if name in keys else list(chosen.get(name, values))
                if len(values) == 1:
                    rows.loc[(rows["target"] == target_name(about)).to_numpy(), name] = str(
                        values[0]
                    )
    return rows


def write_rows(rows: pd.DataFrame, path: Path, hub: Path) -> None:
    """Write a submission in the format of its suffix, with the hub's column types."""
    if path.suffix == ".csv":
        write_csv(rows, path, digits=None)
        return
    import pyarrow as pa
    from pyarrow import feather, parquet

    types, columns = column_types(read_config(hub)), {}
    for name, cells in rows.items():
        numeric = types[name] in ("double", "integer")
        cells = pd.to_numeric(cells) if numeric else cells.astype("str")
        columns[name] = pa.array(cells).cast(arrow_type(types[name]))
    write = parquet.write_table if path.suffix == ".parquet" else feather.write_feather
    write(pa.table(columns), path)


def read_submission(path: Path, round_column: str, target: str) -> pd.DataFrame:
    """A file's quantile rows for one target."""
    sheet = open_submission(path, round_column)
    own = outputs_in(sheet, target).get(
        (target, "quantile"), sheet.take(np.zeros(len(sheet), bool))
    )
    return submitted_rows(own, round_column, target)


@with_remedy("Correct the file.")
def open_submission(path: Path, round_column: str) -> Sheet:
    return read_sheet(path, [round_column, "output_type", "output_type_id", "value"])


@with_remedy("Correct the file.")
def outputs_in(sheet: Sheet, usual_target: str) -> dict[tuple[str, str], Sheet]:
    """A file's rows by target and output type. If it names no target, all are of the usual one."""
    kinds = sheet.labels(sheet.require("output_type"))
    header = sheet.find("target") or _column_that_names(sheet, usual_target)
    targets = sheet.labels(header) if header else pd.Categorical([usual_target]).repeat(len(sheet))
    pair = targets.codes.astype(int) * len(kinds.categories) + kinds.codes
    firsts = np.flatnonzero(~pd.Index(pair).duplicated())
    return {(targets[row], kinds[row]): sheet.take(pair == pair[row]) for row in firsts}


@with_remedy("Correct the file.")
def submitted_rows(
    sheet: Sheet, round_column: str, target: str, output_type: str = "quantile"
) -> pd.DataFrame:
    """One of `outputs_in` as typed columns. The round date is always `reference_date` here."""
    location = sheet.find("location")
    round_header = sheet.find(round_column, "reference_date") or sheet.require(round_column)
    rows = pd.DataFrame(
        {
            "reference_date": parse_dates(sheet, round_header),
            "target": pd.Categorical([target]).repeat(len(sheet)),
            "location": sheet.labels(location) if location else "all",
        }
    )
    for name in ("horizon", "value"):
        rows[name] = parse_numbers(sheet, sheet.require(name), "point").values
    ids = sheet.require("output_type_id")
    rows["output_type_id"] = (
        parse_numbers(sheet, ids, "point").values
        if output_type == "quantile"
        else sheet.labels(ids)
    )
    # A target without horizons, such as a peak, has no dates either.
    if (header := sheet.find("target_end_date")) and not (
        len(rows) and rows["horizon"].isna().all()
    ):
        rows["target_end_date"] = parse_dates(sheet, header)
    for name in filter(None, (sheet.find("model_id"), sheet.find("seed"))):
        rows[name] = sheet.labels(name).astype(str)
    return rows


def _column_that_names(sheet: Sheet, target: str) -> str | None:
    """A hub may call its column of targets anything."""
    others = (name for name in sheet.cells if name not in ("value", "output_type_id"))
    return next((name for name in others if target in sheet.labels(name).categories), None)
