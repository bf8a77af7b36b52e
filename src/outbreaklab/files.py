"""Tables and JSON as files, in which no user's text becomes a live formula."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

# Text that already looks escaped is escaped again, so that reading gives it back.
_FORMULA = r"'*[=+\-@\t\r]"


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
    return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell


def unescaped(texts: Any) -> Any:
    """A Series or an Index of text as it was before `write_csv` wrote it."""
    return texts.str.replace(f"^'({_FORMULA})", r"\1", regex=True)


def read_csv(path: Path, labels: Iterable[str] = ()) -> pd.DataFrame:
    """What `write_csv` wrote. The columns in `labels` are text, even if they look like numbers."""
    # Only an empty cell is missing: NA is Namibia.
    table = pd.read_csv(
        path, dtype=dict.fromkeys(labels, str), keep_default_na=False, na_values=[""]
    )
    for name in table.select_dtypes("str"):
        table[name] = unescaped(table[name])
    return table.set_axis(unescaped(table.columns), axis=1)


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
