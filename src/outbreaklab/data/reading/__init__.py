"""The one reader for users' files: text first, then each column parsed on its own."""

from outbreaklab.data.reading.dates import parse_dates
from outbreaklab.data.reading.files import read_sheet
from outbreaklab.data.reading.numbers import parse_numbers
from outbreaklab.data.reading.sheet import Sheet

__all__ = ["Sheet", "parse_dates", "parse_numbers", "read_sheet"]
