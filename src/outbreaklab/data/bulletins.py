"""Figures from an agency's press releases, found by patterns that a config holds."""

import datetime as dt
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from outbreaklab.data.reading.files import read_text
from outbreaklab.errors import UserError
from outbreaklab.options import Names, options

_BLOCKS = ("p", "div", "li", "tr", "h1", "h2", "h3", "h4", "title", "body")
_SUFFIXES = (".txt", ".html", ".htm", ".gz", ".md")


@dataclass(frozen=True)
class Line:
    file: str
    number: int
    text: str


@dataclass
class Bulletin:
    year: int | None
    month: int
    day: int
    lines: list[Line] = field(default_factory=list)


@options
class Rule:
    """Which `fields` to look for, on behalf of a `location`, in the lines that match `lines`.

    A pattern's group `value` holds the number, or `minus` a fall. With neither, a match means 0.
    """

    location: str
    lines: str = ""
    fields: dict[str, Names]


@options
class Extractor:
    """The `bulletins` config group: docs/bulletins.md. Patterns meet text in Unicode's NFKC form."""

    dates: Names
    rules: tuple[Rule, ...]
    required: Names = ()
    thousands: str = ""
    year: int | None = None

    def __post_init__(self) -> None:
        fields = (
            pattern
            for rule in self.rules
            for patterns in rule.fields.values()
            for pattern in patterns
        )
        for pattern in (*self.dates, *(rule.lines for rule in self.rules), *fields):
            try:
                groups = re.compile(pattern).groupindex
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression ({error})") from error
            if pattern in self.dates and not {"month", "day"} <= groups.keys():
                raise ValueError(f"date pattern {pattern!r} needs groups named month and day")

    def extract(self, path: Path, encoding: str | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each value with its source line, and the bulletins that did not parse with the reason."""
        files = (
            sorted(p for p in path.rglob("*") if p.suffix.lower() in _SUFFIXES)
            if path.is_dir()
            else [path]
        )
        bulletins: list[Bulletin] = []
        faults: list[tuple[str, int, dt.date | None, str]] = []
        for file in files:
            found = list(self._split(_lines(file, encoding)))
            bulletins += found
            if not found:
                faults.append((str(file), 1, None, "no line has a date"))
        values: dict[tuple[dt.date | None, str, str], tuple[float, Line]] = {}
        for bulletin, date in zip(bulletins, self._dates(bulletins), strict=True):
            start, own = bulletin.lines[0], self._values(bulletin)
            reasons = [
                f"no {name}" for name in self.required if name not in {name for _, name in own}
            ]
            if date is None or not own:
                reasons = ["no figure was found" if date else "its date does not exist"]
            for (location, name), (value, line) in own.items() if date else ():
                if values.setdefault((date, location, name), (value, line))[0] != value:
                    reasons.append(f"{name} differs from an earlier bulletin of that day")
            if reasons:
                faults.append((start.file, start.number, date, "; ".join(reasons)))
        if not values:
            raise UserError(f"No figure was found in {path}. Check the patterns of bulletins=NAME.")
        rows = [
            (*key, value, *vars(line).values()) for key, (value, line) in sorted(values.items())
        ]
        return (
            pd.DataFrame(
                rows, columns=["date", "location", "field", "value", "file", "line", "text"]
            ),
            pd.DataFrame(faults, columns=["file", "line", "date", "reason"]),
        )

    def _split(self, lines: Iterator[Line]) -> Iterator[Bulletin]:
        """A line with another date than the current one opens a bulletin."""
        current = None
        for line in lines:
            match = next(
                filter(None, (re.search(pattern, line.text) for pattern in self.dates)), None
            )
            if match:
                year = match.groupdict().get("year")
                month, day = _month(match["month"]), int(match["day"])
                if current is None or (month, day) != (current.month, current.day):
                    current = Bulletin(None, month, day)
                    yield current
                current.year = current.year or (int(year) if year else None)
            if current:
                current.lines.append(line)

    def _dates(self, bulletins: Sequence[Bulletin]) -> list[dt.date | None]:
        """A bulletin without a year takes the one that puts it nearest to its neighbour."""
        if not bulletins:
            return []
        anchor = next((n for n, bulletin in enumerate(bulletins) if bulletin.year), 0)
        if not (year := bulletins[anchor].year or self.year):
            raise UserError(
                "No bulletin states its year. Give the first one's: bulletins.year=YYYY."
            )
        dates: list[dt.date | None] = [None] * len(bulletins)
        for order in (range(anchor, len(bulletins)), range(anchor, -1, -1)):
            near = _date(year, bulletins[anchor]) or dt.date(year, 7, 1)
            for n in order:
                years = (
                    [bulletins[n].year]
                    if bulletins[n].year
                    else range(near.year - 1, near.year + 2)
                )
                candidates = filter(None, (_date(year, bulletins[n]) for year in years if year))
                dates[n] = min(candidates, key=lambda date: abs(date - near), default=None)
                near = dates[n] or near
        return dates

    def _values(self, bulletin: Bulletin) -> dict[tuple[str, str], tuple[float, Line]]:
        """For each location and field, the first match of the first rule that has one."""
        found: dict[tuple[str, str], tuple[float, Line]] = {}
        for rule in self.rules:
            lines = [line for line in bulletin.lines if re.search(rule.lines, line.text)]
            for name, patterns in rule.fields.items():
                for line, pattern in itertools.product(lines, patterns):
                    if match := re.search(pattern, line.text):
                        found.setdefault((rule.location, name), (self._number(match), line))
                        break
        return found

    def _number(self, match: re.Match[str]) -> float:
        groups = match.groupdict()
        text = groups.get("value") or groups.get("minus") or "0"
        try:
            return float(text.replace(self.thousands, "")) * (-1 if groups.get("minus") else 1)
        except ValueError as error:
            raise UserError(
                f"{text!r} in {match[0]!r} is not a number. Set bulletins.thousands."
            ) from error


def _month(text: str) -> int:
    return int(text) if text.isdigit() else dt.datetime.strptime(text[:3], "%b").month


def _date(year: int, bulletin: Bulletin) -> dt.date | None:
    try:
        return dt.date(year, bulletin.month, bulletin.day)
    except ValueError:
        return None


def _lines(path: Path, encoding: str | None) -> Iterator[Line]:
    text = read_text(path, encoding, html=(is_page := path.suffix.lower() in (".html", ".htm")))
    for number, line in _paragraphs(text) if is_page else enumerate(text.split("\n"), start=1):
        # A lone carriage return ends a paragraph, but tools do not count it as a line.
        for paragraph in unicodedata.normalize("NFKC", line).splitlines():
            if paragraph.strip():
                yield Line(str(path), number, paragraph.strip())


def _paragraphs(page: str) -> Iterator[tuple[int, str]]:
    """The text of each block, with the line of the page on which the block starts."""
    from bs4 import BeautifulSoup

    soup = BeautifulSoup(page, "html.parser")
    for tag in soup.find_all("br"):
        tag.replace_with("\f")
    for _, group in itertools.groupby(soup.strings, lambda piece: id(piece.find_parent(_BLOCKS))):
        pieces = list(group)
        block = pieces[0].find_parent(_BLOCKS)
        for line in "".join(pieces).split("\f"):
            yield (block and block.sourceline) or 1, " ".join(line.split())
