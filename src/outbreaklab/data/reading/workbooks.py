"""A workbook's cells as text."""

import re
import zipfile
from pathlib import Path

from outbreaklab.errors import UserError, listed

Rows = list[list[str]]

_PADDED = r"0{2,}"
# A sign in quotes or after a backslash is only text, and does not multiply by 100.
_PERCENT = r"[0#](\\? )?%"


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


def apply_formats(path: Path, name: str, rows: Rows) -> None:
    """Write numbers as their cells show them where that changes their meaning: `01`, and `12.5%`."""
    if not _has_such_formats(path):
        return
    from openpyxl import load_workbook

    with path.open("rb") as file:
        worksheet = load_workbook(file, read_only=True, data_only=True)[name]
        worksheet.reset_dimensions()
        for texts, cells in zip(rows, worksheet.iter_rows(), strict=False):
            for n, (text, cell) in enumerate(zip(texts, cells, strict=False)):
                if cell.data_type != "n" or cell.value is None:
                    continue
                if text.isdigit() and re.fullmatch(_PADDED, cell.number_format):
                    texts[n] = text.zfill(len(cell.number_format))
                elif re.search(_PERCENT, cell.number_format):
                    texts[n] = _cell_text(float(f"{100 * cell.value:.14g}")) + "%"


def _has_such_formats(path: Path) -> bool:
    """Only openpyxl reads formats, and it is too slow to use on every workbook."""
    styles = zipfile.Path(path, "xl/styles.xml") if zipfile.is_zipfile(path) else None
    if styles is None or not styles.exists():
        return False
    # The built-in formats 9 and 10 are percentages.
    used = f'formatCode="({_PADDED}"|[^"]*{_PERCENT})|cellXfs.*numFmtId="(9|10)".*cellXfs'
    return bool(re.search(used.encode(), styles.read_bytes(), re.DOTALL))
