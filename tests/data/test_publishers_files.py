"""Files as publishers lay them out."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import panel_of

from outbreaklab import api
from outbreaklab.data import timeline
from outbreaklab.data.sources.csv import CsvSource
from outbreaklab.errors import UserError

WEEKS = pd.date_range("2023-02-04", periods=30, freq="7D")


def test_text_that_may_be_garbled_names_the_option_that_mends_it():
    rows = pd.DataFrame({"date": WEEKS, "location": "臺中市", "value": 5})
    rows.to_csv("big5.csv", index=False, encoding="big5")
    assert "data.encoding" in CsvSource(path="big5.csv").load().notes[0]
    for panel in (CsvSource(path="big5.csv", encoding="big5").load(), panel_of(rows)):
        assert (panel.labels, panel.notes) == (["臺中市"], ())


@pytest.mark.parametrize("columns", [["From", "To"], ["week_start"], ["weekEndingDate"]])
@pytest.mark.parametrize("one_column", [False, True])
def test_numbered_weeks_follow_the_files_own_calendar(columns, one_column):
    starts, numbers = WEEKS - pd.Timedelta(days=6), np.arange(6, 36)
    days = {"From": starts, "To": WEEKS, "week_start": starts, "weekEndingDate": WEEKS}
    weeks = (
        {"date": [f"2023{n:02}" for n in numbers]}
        if one_column
        else {"Year": 2023, "Week": numbers}
    )
    rows = pd.DataFrame(weeks | {name: days[name] for name in columns} | {"value": 1})
    np.testing.assert_array_equal(panel_of(rows).dates, WEEKS.to_numpy("datetime64[D]"))


def test_a_seasons_end_is_no_calendar_of_weeks():
    rows = pd.DataFrame(
        {"Year": 2023, "Week": np.arange(6, 36), "season end": "2023-09-30", "value": 1}
    )
    assert str(panel_of(rows).dates[0]) == "2023-02-12"


@pytest.mark.parametrize(
    ("labels", "first"),
    [
        (["2024SunW1", "2024SunW2"], "2024-01-06"),
        (["2020SunW53", "2021SunW1"], "2021-01-02"),
        (["2015WedW1", "2015WedW2"], "2015-01-06"),
        (["2024SatW1", "2024SatW2"], "2024-01-05"),
    ],
)
def test_dhis2s_weeks_end_the_day_before_the_one_that_they_name(labels, first):
    panel = panel_of(pd.DataFrame({"date": labels, "value": 3}))
    assert (str(panel.dates[0]), len(panel.dates), panel.calendar.frequency) == (first, 2, "weekly")


def test_a_dhis2_week_that_its_year_lacks_is_refused():
    with pytest.raises(UserError, match="2024SunW53"):
        panel_of(pd.DataFrame({"date": ["2024SunW52", "2024SunW53"], "value": 3}))


@pytest.mark.parametrize(
    ("header", "last", "options", "running"),
    [
        ("date", "2024-03-11", {}, True),
        ("date", "2024-03-11", {"dated_by": "last"}, False),
        ("date", "2024-03-10", {}, False),
        ("date", "2024-03-10", {"dated_by": "first"}, True),
        ("week_start", "2024-03-10", {}, True),
        ("week_start", "2024-03-03", {}, False),
        ("Week ending", "2024-03-11", {}, False),
    ],
)
def test_a_week_that_is_dated_by_its_first_day_may_still_be_running(
    header, last, options, running, monkeypatch
):
    monkeypatch.setattr(timeline, "today", lambda: np.datetime64("2024-03-13"))
    rows = pd.DataFrame({header: pd.date_range(end=last, periods=9, freq="7D"), "value": 50})
    assert len(panel_of(rows, date=header, **options).dates) == 9 - running


@pytest.mark.parametrize("parent", [None, "county"])
def test_cases_without_a_place_are_in_the_total_and_those_without_a_date_are_said(parent):
    rows = pd.DataFrame(
        {"date": np.repeat(WEEKS.astype(str), 4), "location": ["a", "b"] * 60, "county": "C"}
    )
    rows.loc[[5, 6], ["location", "county"]] = ""
    rows.loc[[9, 20, 21], "date"] = ["", "NA", " "]
    panel = panel_of(rows, aggregate="count", parent=parent)
    totals = dict(zip(panel.labels, panel.values.sum(axis=1), strict=True))
    assert (totals["C"] if parent else sum(totals.values())) == 117
    assert totals["a"] + totals["b"] == 115
    assert all(
        said in " ".join(panel.notes) for said in ("3 cases have no date", "2 cases have no place")
    )


@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize(("target", "last"), [("value", [13, 23]), ("per clinic", [1.5, 2.5])])
def test_a_second_header_row_names_the_measures_under_each_date(repeated, target, last):
    top = "".join(f",2024-W0{n},{f'2024-W0{n}' * repeated}" for n in (1, 2, 3))
    lines = [f"area{top}", ",cases,per clinic" * 3, "x,11,1,12,1,13,1.5", "y,21,2,22,2,23,2.5"]
    Path("wide.csv").write_text("\n".join(lines))
    panel = CsvSource(path="wide.csv", location="area", target=target).load()
    assert (panel.values[:, -1].tolist(), len(panel.dates)) == (last, 3)


@pytest.mark.parametrize("spelled", [str, str.upper])
def test_a_filter_may_be_true_or_false(spelled):
    flags = [spelled(own) for own in ["false"] * 20 + ["true"] * 10]
    pd.DataFrame({"date": WEEKS, "value": 7, "provisional": flags}).to_csv("cases.csv", index=False)
    read = api.data("data=csv", "data.path=cases.csv", "data.filter.provisional=false", "out=x")
    assert len(read.tables["data"]) == 20


def twice(header, value):
    """Four weeks of days, in two parts of one region."""
    days = pd.date_range("2024-01-07", periods=28)
    rows = pd.DataFrame({"date": days.repeat(2), "part": ["a", "b"] * 28, "region": "R"})
    return rows.assign(**{header: value, "cases": 3})


@pytest.mark.parametrize(
    ("header", "weekly", "adds_up"),
    [
        ("陽性率（％）", 0.5, False),
        ("Porcentaje", 0.5, False),
        ("Proportion positive", 0.5, False),
        ("positive_rate", 0.5, False),
        ("ICU occupancy rate", 0.5, False),
        ("7-day incidence per 100,000", 0.5, False),
        ("Rate per 100,000", 3.5, False),
        ("cases_per_100k", 3.5, False),
        ("separated admissions per day", 3.5, True),
    ],
)
def test_only_what_adds_up_is_added_up_over_days_strata_and_places(header, weekly, adds_up):
    twice(header, 0.5).to_csv("rows.csv", index=False)
    source = partial(CsvSource, path="rows.csv", target=[header, "cases"])
    panel = source(location="part", parent="region", frequency="weekly").load()
    last = dict(zip(panel.labels, panel.last_value(), strict=True))
    assert (last[f"a {header}"], last["a cases"], last["R cases"]) == (weekly, 21, 42)
    assert last.get(f"R {header}") == (2 * weekly if adds_up else None)
    with nullcontext() if adds_up else pytest.raises(UserError, match="cannot be added up"):
        source(aggregate="sum").load()


@pytest.mark.parametrize(("shown", "value"), [("0%", 12.34), ("0.0%", 12.34), ('0.0"%"', 0.1234)])
def test_a_workbooks_percentages_are_read_as_it_shows_them(shown, value):
    with pd.ExcelWriter("rows.xlsx") as book:
        twice("value", 0.1234).to_excel(book, index=False)
        for cell in book.sheets["Sheet1"]["D"][1:]:
            cell.number_format = shown
    panel = CsvSource(path="rows.xlsx", location="part").load()
    assert (panel.values == value).all()
    assert panel.ceiling == (100 if value > 1 else np.inf)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("name", "numbers"),
    [("iso week", [*range(40, 53), *range(1, 40)]), ("month", [*range(7, 13), *range(1, 7)])],
)
def test_a_seasons_year_is_not_taken_for_the_calendars(name, numbers, step):
    rows = pd.DataFrame({"year": 2023, name: numbers, "value": 5})
    rows[::step].to_csv("rows.csv", index=False)
    with pytest.raises(UserError, match="those of seasons"):
        CsvSource(path="rows.csv").load()


@pytest.mark.parametrize("options", [{"location": "part"}, {"aggregate": "sum"}])
def test_a_second_series_may_begin_earlier_in_the_year(options):
    weeks = {"part": ["a"] * 13 + ["b"] * 52, "iso week": [*range(40, 53), *range(1, 53)]}
    pd.DataFrame(weeks).assign(year=2023, value=5).to_csv("rows.csv", index=False)
    assert len(CsvSource(path="rows.csv", **options).load().dates) == 52


@pytest.mark.parametrize(
    ("text", "target", "cause"),
    [
        (
            ",2024-01-06,,2024-01-13,,2024-01-20,\nlocation"
            + ",Cases,Deaths" * 3
            + "\nA,9,1,9,1,9,1",
            "Death",
            "Cases.*under each date",
        ),
        (
            ",Cases,,,Deaths,,\nlocation"
            + ",2024-01-06,2024-01-13,2024-01-20" * 2
            + "\nA,9,9,9,1,1,1",
            "value",
            "several columns for 2024-01-06",
        ),
        ("date,value\n1,5\n2,5\n3,5", "value", "has no year"),
        ("date,value\n2024BiW1,5\n2024BiW2,5", "value", "is a fortnight"),
    ],
)
def test_a_layout_that_cannot_be_read_is_named(text, target, cause):
    Path("rows.csv").write_text(text)
    with pytest.raises(UserError, match=cause):
        CsvSource(path="rows.csv", target=target).load()


def test_the_locations_header_may_stand_in_the_second_header_row():
    header = ",2024-01-06,,2024-01-13,,2024-01-20,\nlocation" + ",Cases,Deaths" * 3
    Path("rows.csv").write_text(f"{header}\nA,9,1,8,2,7,3")
    panel = CsvSource(path="rows.csv", target="deaths").load()
    assert (panel.labels, panel.values.tolist()) == (["A"], [[1, 2, 3]])
