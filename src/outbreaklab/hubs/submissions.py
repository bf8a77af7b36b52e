"""Forecast files in the hubverse format."""

from pathlib import Path

import numpy as np
import pandas as pd

from outbreaklab.data.reading import Sheet, parse_dates, parse_numbers, read_sheet

_SUFFIXES = (".csv", ".parquet", ".csv.gz")


def submission_files(hub: Path) -> dict[str, list[Path]]:
    """Each model's files under `model-output`, oldest first."""
    found = {
        folder.name: sorted(
            path
            for path in folder.iterdir()
            if path.name.endswith(_SUFFIXES) and path.name[0] != "."
        )
        for folder in sorted((hub / "model-output").glob("*/"))
    }
    return {model: files for model, files in found.items() if files}


def read_submission(path: Path, round_column: str, target: str) -> pd.DataFrame:
    """A file's quantile rows for one target."""
    return submitted_rows(open_submission(path, round_column), round_column, target)


def open_submission(path: Path, round_column: str) -> Sheet:
    return read_sheet(path, [round_column, "output_type", "output_type_id", "value"])


def outputs_in(sheet: Sheet, default_target: str) -> list[tuple[str, str]]:
    """The pairs of target and output type that a file holds."""
    kinds, header = sheet.labels(sheet.require("output_type")), sheet.find("target")
    targets = sheet.labels(header) if header else [default_target] * len(sheet)
    return list(pd.MultiIndex.from_arrays([targets, kinds]).unique())


def submitted_rows(
    sheet: Sheet, round_column: str, target: str, output_type: str = "quantile"
) -> pd.DataFrame:
    """The rows of one target and output type. The round date is always `reference_date` here."""
    keep = np.asarray(sheet.labels(sheet.require("output_type")) == output_type)
    if header := sheet.find("target"):
        keep = keep & (sheet.labels(header) == target)
    sheet = sheet.take(keep)
    location = sheet.find("location")
    round_header = sheet.find(round_column, "reference_date") or sheet.require(round_column)
    rows = pd.DataFrame(
        {
            "reference_date": parse_dates(sheet, round_header),
            "target": target,
            "location": sheet.labels(location).astype(str) if location else "all",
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
