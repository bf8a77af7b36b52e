"""Uploads as plain data files, and their column names as plain text. Needs no Streamlit."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from outbreaklab.errors import UserError, listed

SUFFIXES = ("csv", "tsv", "txt", "xlsx", "xlsm", "xls", "ods", "parquet")


def save_upload(name: str, content: bytes, folder: Path) -> Path:
    """Write it inside `folder`, under as much of its name as is safe in a path."""
    stem, _, suffix = re.split(r"[/\\]", name)[-1].rpartition(".")
    if suffix.lower() not in SUFFIXES:
        raise UserError(f"{name} is not a table. Upload one of: {listed(SUFFIXES)}.")
    stem = re.sub(r"[^\w ()\-]", "_", stem)[:60] or "upload"
    path = folder / f"{stem}.{suffix}"
    path.write_bytes(content)
    return path


def words(options: Mapping[str, str | Sequence[str] | None]) -> list[str]:
    """Overrides whose values are read as text whatever they hold. Empty ones are left out."""
    return [
        f"{key}={_quoted(value) if isinstance(value, str) else _list(value)}"
        for key, value in options.items()
        if value
    ]


def _list(names: Sequence[str]) -> str:
    return f"[{','.join(map(_quoted, names))}]"


def _quoted(text: str) -> str:
    return f"'{text}'" if '"' in text else f'"{text}"'
