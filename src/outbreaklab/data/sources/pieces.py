"""Handing a large file to the reader in pieces, so that it never stands whole in memory."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from outbreaklab.data.reading import Sheet
from outbreaklab.errors import UserError

Reader = Callable[[Path], Sheet]

PIECE_BYTES = 32_000_000
PIECE_ROWS = 1_000_000


def read_in_pieces(path: Path, read: Reader) -> Iterator[Sheet]:
    """Sheets that add up to the file, with its row numbers. Workbooks and archives come whole."""
    with tempfile.TemporaryDirectory() as folder:
        piece = Path(folder, path.name)
        if _is_long_parquet(path):
            yield from _parquet_pieces(path, piece, read)
        elif _is_long_text(path):
            yield from _text_pieces(path, piece, read)
        else:
            yield read(path)


def is_long(path: Path) -> bool:
    return _is_long_parquet(path) or _is_long_text(path)


def _is_long_parquet(path: Path) -> bool:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return path.suffix.lower() == ".parquet" and pq.read_metadata(path).num_rows > PIECE_ROWS
    except OSError, pa.ArrowException:
        # The reader words the fault.
        return False


def _is_long_text(path: Path) -> bool:
    if path.suffix.lower() not in (".csv", ".tsv", ".txt") or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(100_000)
    # UTF-16, which shows by its zero bytes, cannot be cut at a newline byte.
    return path.stat().st_size > PIECE_BYTES and b"\n" in head and b"\0" not in head


def _parquet_pieces(path: Path, piece: Path, read: Reader) -> Iterator[Sheet]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    before = 0
    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches(PIECE_ROWS):
            pq.write_table(pa.Table.from_batches([batch]), piece, compression="none")
            yield _read_as(path, piece, before, read)
            before += len(batch)


def _text_pieces(path: Path, piece: Path, read: Reader) -> Iterator[Sheet]:
    """Each piece starts with the lines that come before the file's first record."""
    heading, before = b"", 0
    with path.open("rb") as file:
        while (lines := _whole_records(file)) and not lines.isspace():
            piece.write_bytes(heading + lines)
            sheet = _read_as(path, piece, before - heading.count(b"\n"), read)
            if not heading:
                heading = b"".join(
                    line + b"\n" for line in lines.split(b"\n", sheet.cells.index[0] - 1)[:-1]
                )
            before += lines.count(b"\n")
            yield sheet


def _whole_records(file: BinaryIO) -> bytes:
    """About a piece's worth of lines, continued while a quoted value is still open."""
    lines = [file.read(PIECE_BYTES) + file.readline()]
    quotes = lines[0].count(b'"')
    # A lone quote, as in a height of 5'11", never closes.
    while quotes % 2 and len(lines) < 1000 and (line := file.readline()):
        lines.append(line)
        quotes += line.count(b'"')
    return b"".join(lines)


def _read_as(path: Path, piece: Path, offset: int, read: Reader) -> Sheet:
    def placed(message: str) -> str:
        return message.replace(
            str(piece), f"{path} (add {offset:,} to row numbers)" if offset else str(path)
        )

    try:
        sheet = read(piece)
    except UserError as error:
        raise UserError(placed(str(error))) from None
    cells = sheet.cells.set_axis(sheet.cells.index + offset)
    return replace(sheet, name=str(path), cells=cells, notes=list(map(placed, sheet.notes)))
