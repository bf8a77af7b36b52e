"""Forecast files in the hubverse format."""

from pathlib import Path

import numpy as np
import pandas as pd

from outbreaklab.data.reading import parse_dates, parse_numbers, read_sheet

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
    """A file's quantile rows for one target. The round date is always `reference_date` here."""
    sheet = read_sheet(path, [round_column, "output_type", "output_type_id", "value"])
    keep = np.asarray(sheet.labels(sheet.require("output_type")) == "quantile")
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
    for name in ("horizon", "output_type_id", "value"):
        rows[name] = parse_numbers(sheet, sheet.require(name), "point").values
    if header := sheet.find("target_end_date"):
        rows["target_end_date"] = parse_dates(sheet, header)
    for name in filter(None, (sheet.find("model_id"), sheet.find("seed"))):
        rows[name] = sheet.labels(name).astype(str)
    return rows
