"""The Forecast page's questions about an upload, and the `data=csv` options that answer them."""

import re
from dataclasses import replace
from pathlib import Path

import streamlit as st

from outbreaklab.app.display import say
from outbreaklab.app.fields import NONE, Fields
from outbreaklab.app.reading import preview
from outbreaklab.app.uploads import Options, words
from outbreaklab.data.reading import Sheet
from outbreaklab.data.reading.guessing import dated_columns, guessed
from outbreaklab.data.reading.periods import split_date_headers
from outbreaklab.data.reading.wide import date_headers
from outbreaklab.data.sources.base import FileOptions
from outbreaklab.data.sources.csv import CsvSource
from outbreaklab.options import Names, options

_DATES = ("date", "target_end_date", "week_ending", "week", "day", "month")
_VALUES = ("value", "observation", "cases", "count", "admissions")
_LOCATIONS = ("location", "region", "state", "country", "area")
_ONSET, _REPORT, _BIRTH = (
    re.compile(words, re.IGNORECASE) for words in ("onset|symptom", "report|notif", "birth|dob")
)
_ROWS = {
    NONE: "one value for a date and location",
    "sum": "sum: part of a value, to be added up",
    "count": "count: one case, to be counted",
}
_MEANINGS = (
    *("data.aggregate", "data.frequency", "data.absent", "data.date_format", "data.timezone"),
    *("data.cumulative", "data.difference", "data.start", "data.end", "data.until", "data.filter"),
)
_MOST_LABELS = 1000


@options
class Upload(CsvSource):
    """A file as the page's fields describe it.

    Args:
        cleared: Columns to leave out, which the reader would otherwise take by their names.
        kept_by, kept: A `filter`, whose column could not always be spelled in an option's key.
    """

    cleared: Names = ()
    kept_by: str | None = None
    kept: Names = ()

    def filtered(self, sheet: Sheet) -> Sheet:
        wanted = {self.kept_by: self.kept} if self.kept_by else {}
        sheet = FileOptions(path=self.path, filter=wanted).filtered(sheet)
        return replace(sheet, cells=sheet.cells.drop(columns=list(self.cleared)))


def ask_about(fields: Fields, path: Path) -> list[str] | None:
    """The overrides that read the file, once the answers suffice."""
    sheet, chosen = preview(fields, path, [*_DATES, *_VALUES, *_LOCATIONS, "as_of", "population"])
    dated = None if sheet.find("date") else date_headers(sheet)
    headers = list(dict.fromkeys(sheet.cells if dated is None else sheet.cells.columns[~dated]))
    cells = st.columns(4)
    if dated is None:
        with cells[0]:
            chosen["data.date"] = _date(fields, sheet, headers)
        with cells[1]:
            chosen["data.target"] = fields.optional("data.target", headers, sheet.find(*_VALUES))
    else:
        with cells[0]:
            say([f"{dated.sum():,} columns are named by dates, and hold the values."], "note")
    only = headers[0] if dated is not None and len(headers) == 1 else None
    with cells[2]:
        guess = list(filter(None, [only or sheet.find(*_LOCATIONS)]))
        chosen["data.location"] = fields.several("data.location", headers, guess)
    with cells[3]:
        chosen["data.as_of"] = fields.optional("data.as_of", headers, guessed(sheet, "as_of"))
    with st.expander("What the rows mean, and which to use", fields.any_set(_MEANINGS)):
        chosen |= _meanings(fields, sheet, headers)
    counts = chosen["data.aggregate"] == "count"
    if dated is None and not (chosen["data.date"] and (chosen["data.target"] or counts)):
        say(["Choose the columns that hold the date and the value."], "note")
        if not (chosen["data.target"] or counts):
            _offer_to_count(fields, sheet, chosen)
        return None
    chosen |= {"data._target_": f"{__name__}.Upload", "data.cleared": _cleared(sheet, chosen)}
    return ["data=csv", f"data.path={path}", *words(chosen)]


def _offer_to_count(fields: Fields, sheet: Sheet, chosen: Options) -> None:
    """Rows with dates and no value may be a line list."""
    if not (dated := dated_columns(sheet)):
        return
    reports = [header for header in dated if _REPORT.search(header)]
    others = [header for header in dated if header not in reports and not _BIRTH.search(header)]
    date, *_ = (
        *filter(_ONSET.search, others),
        *_listed(chosen["data.date"]),
        *others,
        *reports,
        *dated,
    )
    as_of = chosen["data.as_of"] or next((own for own in reports if own != date), NONE)
    late = f", with “{as_of}” to allow for cases that are still to be reported" if as_of else ""
    say([f"Is each row one case? Then they can be counted by “{date}”{late}."])
    counted = {"data.aggregate": "count", "data.date": date, "data.as_of": as_of}
    st.button("Count the cases", on_click=fields.choose, args=(counted,))


def _date(fields: Fields, sheet: Sheet, headers: list[str]) -> list[str]:
    """One column, or the several that hold a date between them."""
    split = () if sheet.find(*_DATES[:3]) else split_date_headers(sheet)
    joined = {" + ".join(split): list(split)} if split else {}
    name = fields.optional(
        "data.date", [*joined, *headers], next(iter(joined), sheet.find(*_DATES))
    )
    return joined.get(name, [name]) if name else []


def _meanings(fields: Fields, sheet: Sheet, headers: list[str]) -> Options:
    chosen: Options = {}
    left, middle, right = st.columns(3)
    with left:
        chosen["data.aggregate"] = fields.one(
            "data.aggregate", [*_ROWS], NONE, format_func=_ROWS.get
        )
        chosen["data.absent"] = fields.automatic("data.absent", ["zero", "missing"])
        chosen |= {name: fields.tick(name) for name in ("data.cumulative", "data.difference")}
    with middle:
        frequencies = ["daily", "weekly", "monthly"]
        chosen["data.frequency"] = fields.automatic("data.frequency", frequencies)
        chosen["data.date_format"] = fields.text("data.date_format", placeholder="%d/%m/%Y")
        chosen["data.timezone"] = fields.text("data.timezone", placeholder="Asia/Tokyo")
    with right:
        for name in ("data.start", "data.end", "data.until"):
            chosen[name] = fields.text(name, placeholder="YYYY-MM-DD")
    with left:
        if column := fields.optional("data.filter", headers):
            labels = list(sheet.labels(sheet.require(column)).categories[:_MOST_LABELS])
            kept = fields.several("kept", labels, label="Values to keep")
            chosen |= {"data.kept_by": column, "data.kept": kept} if kept else {}
    return chosen


def _cleared(sheet: Sheet, chosen: Options) -> list[str]:
    unused = (sheet.find(role) for role in ("location", "as_of") if not chosen[f"data.{role}"])
    taken = [chosen.get("data.target"), *_listed(chosen.get("data.date"))]
    taken += [chosen["data.as_of"], *_listed(chosen["data.location"])]
    return [header for header in unused if header and header not in taken]


def _listed(value: object) -> list[str]:
    return value if isinstance(value, list) else []
