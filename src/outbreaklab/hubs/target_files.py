"""Finding and opening the files in a hub's `target-data` folder."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from outbreaklab.data.reading import Sheet, read_sheet
from outbreaklab.data.reading.files import NoRows
from outbreaklab.hubs.config import FORMATS

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def parts_of(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.rglob("[!._]*")) if path.suffix[1:] in FORMATS]


def dataset_files(hub: Path, name: str) -> list[Path]:
    """The file or the folder of parts that holds `time-series` or `oracle-output`."""
    for suffix in ("parquet", "csv", "arrow"):
        if (path := hub / "target-data" / f"{name}.{suffix}").is_file():
            return [path]
    return parts_of(hub / "target-data" / name)


def snapshot_files(hub: Path) -> list[Path]:
    return sorted(filter(snapshot_day, (hub / "target-data").glob("**/snapshots/*.csv*")))


def snapshot_day(path: Path) -> str | None:
    """The day of a whole copy of the data that is kept as snapshots/DATE-NAME.csv."""
    named = re.match(r"\d{4}-\d\d-\d\d", path.name)
    return named[0] if named and path.parent.name == "snapshots" else None


def sheets_of(
    hub: Path, files: Sequence[Path], columns: Sequence[str], *, only_expected: bool
) -> Iterator[Sheet]:
    """Each file that has rows, with the columns that its name and its folders stand for."""
    for path in files:
        # A provider that had nothing to report still publishes its snapshot.
        with suppress(NoRows):
            sheet = read_sheet(path, columns, only_expected=only_expected)
            if (day := snapshot_day(path)) and not sheet.find("as_of"):
                sheet.cells["as_of"] = day
            # A partitioned data set keeps some columns in folder names, as in as_of=2025-01-08/.
            for folder in path.parent.parts[len(hub.parts) :]:
                name, is_partition, value = folder.partition("=")
                if is_partition and name not in sheet.cells:
                    sheet.cells[name] = "" if value == _NULL_PARTITION else unquote(value)
            if len(sheet):
                yield sheet
