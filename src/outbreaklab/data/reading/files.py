"""Finding the table in a CSV, TSV, Excel, Parquet or Arrow file."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO, cast

import numpy as np
import pandas as pd

from outbreaklab.data.reading.sheet import Sheet, plain
from outbreaklab.data.reading.wide import dates_head, with_one_header
from outbreaklab.data.reading.workbooks import apply_formats, worksheets
from outbreaklab.errors import UserError, listed

MAX_BYTES = 1_000_000_000
MAX_PARQUET_CELLS = 400_000_000
_HEADER_SEARCH_ROWS = 60
_SEPARATORS = ",;\t|"
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_TYPED = (".parquet", ".arrow", ".feather")
_NUMBER = r"[\d\W]*\d[\d\W]*"
_TOTAL = re.compile(
    r"((grand\s+)?(totals?|sum|summe|gesamt)"
    r"|(\w+\s+)?(average|avg\.?|mean|median|mittelwert|durchschnitt|moyenne|promedio)"
    r"(\s+(of|for|across)\s.*|\s*\(.*\))?)\s*:?",
    re.IGNORECASE,
)


class NoRows(UserError):
    """A table has a header and nothing under it."""


def read_sheet(
    path: Path,
    expected: Sequence[str] = (),
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    only_expected: bool = False,
) -> Sheet:
    """Read a file's cells as text (Parquet and Arrow keep their types).

    The header row, the separator and the worksheet are those that match most `expected` names.
    `sheet` names a worksheet or a file in a zip archive, and `header_row` counts from 1.
    `only_expected` leaves the other columns out, which saves time and memory on wide files.
    """
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        raise UserError(f"{path} is a folder, not a file. For a hub's clone, use data=hub.")
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path)
    refuse_lfs_pointer(path)
    wanted = {plain(name) for name in expected}
    if path.suffix.lower() in _TYPED:
        return _read_typed(path, wanted if only_expected else None)
    notes: list[str] = []
    if path.suffix.lower() in _WORKBOOKS:
        grid, separator = _read_workbook(path, wanted, sheet, header_row), ""
    else:
        grid, separator = _table_in(
            path, read_text(path, encoding, member=sheet, notes=notes), wanted, header_row
        )
    found = _under_header(
        str(path), with_one_header(str(path), grid, wanted, notes), separator, notes
    )
    if only_expected and (keep := [plain(name) in wanted for name in found.cells]).count(True) > 1:
        return Sheet(found.name, found.cells.loc[:, keep], separator, found.notes)
    return found


def _too_large(path: Path) -> UserError:
    return UserError(
        f"{path} is past the size limit ({MAX_BYTES / 1e9:g} GB of text, or "
        f"{MAX_PARQUET_CELLS:,} Parquet cells). Split it, or drop columns that you do not need."
    )


def _read_typed(path: Path, wanted: set[str] | None) -> Sheet:
    import pyarrow as pa
    import pyarrow.parquet as pq
    from pyarrow import feather

    try:
        if path.suffix.lower() == ".parquet":
            with pq.ParquetFile(path) as file:
                if file.metadata.num_rows * file.metadata.num_columns > MAX_PARQUET_CELLS:
                    raise _too_large(path)
                names = [own for own in file.schema_arrow.names if wanted and plain(own) in wanted]
                table = file.read(names if len(names) > 1 else None)
        else:
            table = feather.read_table(path)
    except (pa.ArrowException, OSError) as error:
        kind = path.suffix[1:].capitalize()
        raise UserError(f"{path} is not a readable {kind} file: {error}") from error
    cells = table.to_pandas(date_as_object=False, ignore_metadata=True)
    return Sheet(str(path), cells.set_axis(pd.RangeIndex(1, len(cells) + 1)))


def refuse_lfs_pointer(path: Path) -> None:
    if path.stat().st_size < 1024 and path.read_bytes().startswith(b"version https://git-lfs"):
        raise UserError(
            f"{path} is a Git LFS pointer, and not the data. Run `git lfs pull` in its repository."
        )


def _header_rank(row: Sequence[str], wanted: set[str]) -> tuple[int, int]:
    names = {plain(cell) for cell in row} - {""}
    return len(names & wanted), len(names)


def _best_header(
    rows: Sequence[Sequence[str]], wanted: set[str], header_row: int | None
) -> tuple[tuple[int, int], int]:
    """The rank and position of the likeliest header: most expected names, then most names."""
    ranks = [_header_rank(row, wanted) for row in rows]
    if header_row:
        return ranks[header_row - 1] if header_row <= len(rows) else (0, 0), header_row - 1
    best = max(ranks, default=(0, 0))
    if best[0] == 0 and best[1]:
        # With no name to go by, the header is the first row about as full as the fullest.
        full = [n for n, rank in enumerate(ranks) if 2 * rank[1] > best[1]]
        return best, _below_titles(rows, full)
    start = ranks.index(best) if ranks else 0
    return best, start - (start > 0 and dates_head(rows[start - 1], rows[start]))


def _below_titles(rows: Sequence[Sequence[str]], candidates: list[int]) -> int:
    """A title starts in the first column, and has fewer cells than a row of words below it."""
    start = candidates[0]
    for n in candidates[1:5]:
        above, below = ([cell.strip() for cell in rows[own] if cell.strip()] for own in (start, n))
        in_words = not any(re.fullmatch(_NUMBER, cell) for cell in below)
        if in_words and len(above) < len(below) and rows[start][0].strip():
            start = n
    return start


def _require_row(path: Path, header_row: int | None, rows: int) -> None:
    if header_row and header_row > rows:
        raise UserError(f"data.header_row={header_row} is past the end of {path}.")


def _table_in(
    path: Path, text: str, wanted: set[str], header_row: int | None
) -> tuple[pd.DataFrame, str]:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    head = io.StringIO(text[:2_000_000], newline=None).readlines()
    head = head[: _HEADER_SEARCH_ROWS + (header_row or 0)]
    _require_row(path, header_row, len(head))
    try:
        split = {
            separator: [
                next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                for line in head
            ]
            for separator in _SEPARATORS
        }
        # Decimal commas split data rows, but only the real separator splits the header too.
        found = {
            separator: _best_header(rows, wanted, header_row) for separator, rows in split.items()
        }
        separator = max(found, key=lambda s: (found[s][0][0], _steadiness(split[s])))
        start = found[separator][1]
        width = max((len(row) for row in split[separator][start:]), default=0)
        grid = pd.read_csv(
            io.BytesIO(text[sum(map(len, head[:start])) :].encode()),
            sep=separator,
            header=None,
            names=range(width + 2),
            dtype=str,
            na_filter=False,
            index_col=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise UserError(
            f"{path} is not a table with one record per row (counting from its header: "
            f"{str(error).split('error: ')[-1].strip()}). Check its quotes and separators."
        ) from error
    return grid.set_axis(grid.index + start + 1), separator


def _steadiness(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """How many rows split into the commonest number of fields, and that number."""
    counts = np.bincount([len(row) for row in rows if len(row) > 1], minlength=1)
    return int(counts.max()), int(counts.argmax())


def _unpacked(path: Path, member: str | None) -> IO[bytes]:
    if path.suffix.lower() == ".gz":
        return cast(IO[bytes], gzip.open(path))
    if path.suffix.lower() != ".zip":
        return path.open("rb")
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not Path(name).name.startswith(".")]
        tables = [name for name in names if name.lower().endswith((".csv", ".tsv"))]
        tables = tables or [name for name in names if name.lower().endswith(".txt")]
        chosen = [name for name in tables if member in (None, name, Path(name).name)]
        if not tables:
            raise UserError(
                f"{path} holds no CSV file. Unpack it, and name the file with the data."
            )
        if len(chosen) != 1:
            raise UserError(f"{path} holds {listed(tables)}. Choose one with data.sheet=NAME.")
        return archive.open(chosen[0])


def read_text(
    path: Path,
    encoding: str | None,
    *,
    html: bool = False,
    member: str | None = None,
    notes: list[str] | None = None,
) -> str:
    """A text file, also gzipped or zipped. A page may declare its own encoding.

    Text that is no Unicode does not show its encoding, so `notes` gets the one that was taken.
    """
    from bs4.dammit import UnicodeDammit

    likely = ["utf-8"] if html else ["utf-8", "windows-1252"]
    try:
        with _unpacked(path, member) as file:
            raw = file.read(MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            raise _too_large(path)
        if not raw:
            raise UserError(f"{path} is empty.")
        if encoding:
            text = raw.decode(encoding).removeprefix("\ufeff")
        else:
            decoded = UnicodeDammit(raw, user_encodings=likely, is_html=html)
            text, taken = decoded.unicode_markup or "", str(decoded.original_encoding)
            if notes is not None and not taken.startswith("utf"):
                notes.append(
                    f"{path} is not UTF-8, and is read as {taken}. If names are garbled, give its "
                    "encoding, as in data.encoding=big5."
                )
    except (LookupError, UnicodeError) as error:
        raise UserError(f"{path} is not {encoding} text: {error}. Check data.encoding.") from error
    except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        raise UserError(f"{path} cannot be read: {error}.") from error
    if not text or text.isspace():
        raise UserError(f"{path} is empty.")
    if "\0" in text:
        raise UserError(
            f"{path} is not text. Save it as CSV, xlsx or Parquet, or set data.encoding."
        )
    return text


def _read_workbook(
    path: Path, wanted: set[str], chosen: str | None, header_row: int | None
) -> pd.DataFrame:
    sheets = worksheets(path, chosen)
    found = {
        name: _best_header(rows[: _HEADER_SEARCH_ROWS + (header_row or 0)], wanted, header_row)
        for name, rows in sheets.items()
        if rows
    }
    if not found:
        raise UserError(f"{path} is empty.")
    name = max(found, key=lambda sheet: found[sheet][0])
    rivals = [other for other in found if found[other][0][0] == found[name][0][0] > 0]
    if len(rivals) > 1:
        raise UserError(
            f"{path} has the expected columns on sheets {listed(rivals)}. "
            "Choose one with data.sheet=NAME."
        )
    _require_row(path, header_row, len(sheets[name]))
    apply_formats(path, name, sheets[name])
    grid = pd.DataFrame(sheets[name], dtype=str).iloc[found[name][1] :]
    return grid.set_axis(grid.index + 1)


def _blank_rows(cells: pd.DataFrame) -> np.ndarray:
    """A mask of the rows that hold only spaces. Most are ruled out by their first cell."""
    blank = np.ones(len(cells), bool)
    for column in cells:
        if blank.any():
            blank &= cells[column].str.strip().str.len().to_numpy() == 0
    return blank


def _under_header(name: str, grid: pd.DataFrame, separator: str, notes: list[str]) -> Sheet:
    header = grid.iloc[0].str.strip()
    body = grid.iloc[1:]
    named = (header != "").to_numpy()
    if not named.any():
        raise UserError(
            f"{name} has no header in row {grid.index[0]}. Add one that names the columns, or give "
            "its row as data.header_row."
        )
    width = int(np.flatnonzero(named)[-1]) + 1
    sheet = Sheet(name, body.loc[:, named].set_axis(list(header[named]), axis=1), separator, notes)
    keep = ~_blank_rows(body)
    if len(sheet.cells.columns) > 1:
        repeated = (body.iloc[:, 0] == grid.iloc[0, 0]) & (
            body.iloc[:, width - 1] == grid.iloc[0, width - 1]
        )
        keep &= ~repeated.to_numpy()
        _drop_remarks(sheet, keep)
    # An unquoted 1,234 in a comma-separated file would otherwise be read as 1.
    spilled = keep & ~_blank_rows(body.iloc[:, width:])
    if separator and spilled.any():
        raise UserError(
            f"{name}, row {body.index[spilled.argmax()]}: more cells than the header has. "
            f"Put quotes around values that contain {separator!r}. If row {grid.index[0]} is "
            "not the header, set data.header_row."
        )
    if not keep.any():
        raise NoRows(f"{name} has a header but no rows.")
    return sheet.take(keep)


def _drop_remarks(sheet: Sheet, keep: np.ndarray) -> None:
    """Clear `keep` for units under the header, and for totals and footnotes at the end."""
    rows = np.flatnonzero(keep)

    def cells(row: int) -> list[str]:
        return [cell.strip() for cell in sheet.cells.iloc[row]]

    def has_digit(row: int) -> bool:
        return any(re.fullmatch(_NUMBER, cell) for cell in cells(row))

    def is_footer(row: int) -> bool:
        filled = [cell for cell in cells(row) if cell]
        lone_note = len(filled) == 1 and not has_digit(row) and cells(row)[0] != ""
        return lone_note or bool(filled and _TOTAL.fullmatch(filled[0]) and is_unique(row))

    def is_unique(row: int) -> bool:
        column = sheet.cells.iloc[:, next(n for n, cell in enumerate(cells(row)) if cell)]
        return bool((column == column.iloc[row]).sum() == 1)

    def recurs(row: int) -> bool:
        later = sheet.cells.iloc[rows[1:200]]
        return any(cell and (later.iloc[:, n] == cell).any() for n, cell in enumerate(cells(row)))

    remarks = []
    if (
        len(rows) > 2
        and not has_digit(rows[0])
        and all(map(has_digit, rows[1:20]))
        and not recurs(rows[0])
    ):
        remarks.append(rows[0])
    for row in rows[:0:-1]:
        if not is_footer(row):
            break
        remarks.append(row)
    if remarks:
        keep[remarks] = False
        numbers = listed(sheet.cells.index[sorted(remarks)])
        sheet.notes.append(f"{sheet.name}: skipped row {numbers} (units, totals or remarks).")
