"""Tables and JSON as files, in which no user's text becomes a live formula."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def write_csv(frame: pd.DataFrame, path: Path, *, digits: int | None = 8) -> None:
    """Write a table in which text that a spreadsheet would run as a formula gets a leading `'`."""
    columns = [_written(cells, digits) for _, cells in frame.items()]
    table = pd.DataFrame(dict(enumerate(columns)), copy=False)
    table.to_csv(path, header=[_inert(name) for name in frame], index=False, lineterminator="\n")


def _written(cells: pd.Series, digits: int | None) -> Any:
    if cells.dtype.kind == "O":
        codes, texts = pd.factorize(cells, use_na_sentinel=False)
        return pd.Series([_inert(text) for text in texts], dtype=object).to_numpy()[codes]
    if cells.dtype.kind == "f" and digits:
        # Rounded as numbers: a float format would print a million as 1e+06.
        values = cells.to_numpy(float, na_value=math.nan).tolist()
        return np.array([float(f"{value:.{digits}g}") for value in values])
    return cells.array


def _inert(cell: Any) -> Any:
    if not (isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))):
        return cell
    return f"'{cell}"


def write_json(content: Mapping[str, Any], path: Path) -> None:
    """Write strict JSON: an undefined number at the top level becomes null."""
    defined = {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in content.items()
    }
    text = json.dumps(defined, indent=2, ensure_ascii=False, default=str)
    path.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
