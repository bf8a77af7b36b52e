"""A workbook's cells as text."""

import re
import zipfile
from pathlib import Path

from outbreaklab.errors import UserError, listed

Rows = list[list[str]]

_PADDED = r"0{2,}"


def worksheets(path: Path, chosen: str | None) -> dict[str, Rows]:
    """The rows of the `chosen` worksheet, or of each."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            if chosen is not None and chosen not in book.sheet_names:
                raise UserError(
                    f"{path} has no sheet {chosen!r}. Set data.sheet to one of: "
                    f"{listed(book.sheet_names)}."
                )
            return {
                name: [
                    [_cell_text(cell) for cell in row]
                    for row in book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                        skip_empty_area=False
                    )
                ]
                for name in ([chosen] if chosen else book.sheet_names)
            }
    except CalamineError as error:
        raise UserError(f"{path} is not a readable workbook: {error}.") from error


def _cell_text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    if cell.is_integer() and abs(cell) < 1e15:
        return f"{cell:.0f}"
    # The extra zero tells the number 1.234 from the text 1.234, which may mean thousands.
    return re.sub(r"^-?[1-9]\d{0,2}\.\d{3}$", r"\g<0>0", str(cell))


def pad_codes(path: Path, name: str, rows: Rows) -> None:
    """Give whole numbers the leading zeros that their cell format shows, as in the code `01`."""
    if not _has_padded_format(path):
        return
    from openpyxl import load_workbook

    with path.open("rb") as file:
        worksheet = load_workbook(file, read_only=True, data_only=True)[name]
        worksheet.reset_dimensions()
        for texts, cells in zip(rows, worksheet.iter_rows(), strict=False):
            for n, (text, cell) in enumerate(zip(texts, cells, strict=False)):
                if text.isdigit() and re.fullmatch(_PADDED, cell.number_format or ""):
                    texts[n] = text.zfill(len(cell.number_format))


def _has_padded_format(path: Path) -> bool:
    """Only openpyxl reads formats, and it is too slow to use on every workbook."""
    styles = zipfile.Path(path, "xl/styles.xml") if zipfile.is_zipfile(path) else None
    if styles is None or not styles.exists():
        return False
    return bool(re.search(f'formatCode="{_PADDED}"'.encode(), styles.read_bytes()))
