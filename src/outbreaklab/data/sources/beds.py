"""The column of beds in use that a file of admissions may have."""

from dataclasses import replace
from typing import Any

from outbreaklab.core import Panel
from outbreaklab.data.reading import Sheet
from outbreaklab.data.sources.csv import CsvSource
from outbreaklab.errors import UserError

_BEDS = ("occupancy", "occupied", "occupied beds", "beds occupied", "beds in use")


def beds_in_use(source: CsvSource, sheet: Sheet | None, column: str | None) -> Panel | None:
    """That `column` of the file, or of a `sheet` that stands for it; by default one named so."""
    if source.aggregate == "count" and not column:
        return None
    sheet = sheet or source.open(
        [*source.date, *source.target, *source.location, column or _BEDS[0]]
    )
    header = sheet.require(column, "occupancy") if column else sheet.find(*_BEDS)
    if header is None or source.aggregate == "count" or not sheet.labels(header).categories.any():
        return None
    if header == sheet.find(*source.target):
        raise UserError(
            f"stay= needs admissions, and {header!r} is beds in use. Change data.target."
        )
    # Beds are no new events: they are not added up over days, and a blank is no zero.
    plain: dict[str, Any] = dict.fromkeys(("signals", "future", "static", "locations"), ())
    plain |= {"frequency": None, "ceiling": None, "absent": "missing", "totals": ()}
    beds = replace(source, target=(header,), cumulative=False, difference=False, **plain)
    return beds.narrowed(beds.parse(replace(sheet, notes=[])))
