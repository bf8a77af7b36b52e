"""Uploads as plain data files, and their column names as plain text. Needs no Streamlit."""

import re
from collections.abc import Mapping
from pathlib import Path

from outbreaklab.errors import UserError, listed

WORKBOOKS = ("xlsx", "xlsm", "xls", "ods")
SUFFIXES = ("csv", "tsv", "txt", *WORKBOOKS, "parquet")
Value = str | int | list[str] | None
Options = dict[str, Value]


def save_upload(name: str, content: bytes, folder: Path) -> Path:
    """Write it inside `folder`, under as much of its name as is safe in a path."""
    stem, _, suffix = re.split(r"[/\\]", name)[-1].rpartition(".")
    if suffix.lower() not in SUFFIXES:
        raise UserError(f"{name} is not a table. Upload one of: {listed(SUFFIXES)}.")
    stem = re.sub(r"[^\w ()\-]", "_", stem)[:60] or "upload"
    path = folder / f"{stem}.{suffix}"
    path.write_bytes(content)
    return path


def words(options: Mapping[str, Value]) -> list[str]:
    """Overrides whose values are read as text whatever they hold. Empty ones are left out."""
    return [f"{key}={_spelled(value)}" for key, value in options.items() if value]


def _spelled(value: Value) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_spelled, value))}]"
    if isinstance(value, str):
        return f"'{value}'" if '"' in value else f'"{value}"'
    return str(value).lower()
