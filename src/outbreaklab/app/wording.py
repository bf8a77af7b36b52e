"""The commands' messages in the page's terms: its fields for options, and its tables for files."""

import re
from collections.abc import Collection
from pathlib import Path

from outbreaklab.app.uploads import SUFFIXES
from outbreaklab.report.titles import title

LABELS = {
    "data.sheet": "Worksheet",
    "data.header_row": "Header row",
    "data.encoding": "Encoding",
    "data.decimal": "Decimal mark",
    "data.date": "Date",
    "data.target": "Value to forecast",
    "data.location": "Location, if several",
    "data.as_of": "Day of publication, if revised",
    "data.aggregate": "Each row is",
    "data.frequency": "Frequency",
    "data.absent": "A blank, or a date without a row, is",
    "data.date_format": "Date format",
    "data.timezone": "Time zone",
    "data.cumulative": "Values are running totals",
    "data.difference": "Forecast the running totals' new counts",
    "data.start": "First date to use",
    "data.end": "Last date to use",
    "data.until": "Day of export",
    "data.filter": "Keep only rows by this column",
    "data.features": "From these columns",
    "horizon": "Steps ahead",
    "thresholds": "Thresholds",
    "generation_time": "Generation time in days: mean and SD",
    "what_if": "Transmission changes by, %",
    "stay": "Length of stay in days: mean and SD",
    "capacity": "Beds in each location",
}
_OPTION = re.compile(
    r"(?<![\w./])(?:'(data\.filter)\.([^=]+=[^']*)'|((?:data|cv|model|score|transfer)\.[a-z_]+"
    r"|(?:horizon|thresholds|generation_time|stay)(?==))(?:=(\[[^\]]*\]|[^\s)]*[^\s.,;:)]))?)"
)
_NO_VALUE = (None, "true", "COLUMN", "NAME", "DATE", "N", "[MEAN,SD]")
_REWORDED = {
    r"cv\.min_history=\d+ with horizon=\d+ needs (\d+)\. Add data, or lower those options": (
        rf"a backtest needs \1. Add data, or lower “{LABELS['horizon']}”"
    ),
    r"what_if needs": "A change in transmission needs",
    r"capacity and occupancy need the length of ": f"“{LABELS['capacity']}” needs ",
    r"remove the as_of column": f"set “{LABELS['data.as_of']}” to (none)",
}


def in_page_terms(message: str, folder: Path, tables: Collection[str] = ()) -> str:
    """`folder` holds the visit's files, and `tables` names those that the page shows."""
    message = re.sub(re.escape(str(folder)) + r"[/\\](upload-\w+[/\\])?", "", message)
    for pattern, replacement in _REWORDED.items():
        message = re.sub(pattern, replacement, message)
    for name in tables:
        message = re.sub(rf"\b{re.escape(name)}\.csv\b", f"“{table_title(name)}”", message)
    return _OPTION.sub(_as_field, message)


def table_title(name: str) -> str:
    return f"Table: {title(name)}"


def _as_field(match: re.Match[str]) -> str:
    option, value = match[1] or match[3], match[2] or match[4]
    if option in LABELS:
        return f"“{LABELS[option]}”" + ("" if value in _NO_VALUE else f" = {value}")
    is_file = option.rpartition(".")[2] in SUFFIXES
    return match[0] if is_file else f"{match[0]} (on the command line)"
