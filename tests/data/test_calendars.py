"""Dates as publishers write them, and what gaps between them mean."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cases, panel_of
from hypothesis import given
from hypothesis import strategies as st

from outbreaklab.data import timeline
from outbreaklab.data.reading import Sheet, read_sheet
from outbreaklab.data.sources.csv import CsvSource
from outbreaklab.data.sources.records import RecordFiles
from outbreaklab.data.sources.table import TableSource
from outbreaklab.errors import UserError

STARTS = st.dates(pd.Timestamp("1995").date(), pd.Timestamp("2020").date())


def read(rows, **options):
    source = CsvSource(path="", **options)
    return source.narrowed(source.parse(source.filtered(Sheet("rows", pd.DataFrame(rows)))))


def series(dates, **options):
    return read({"date": dates, "value": 50 + np.arange(len(dates))}, **options)


def days(dates):
    return np.array(dates, "datetime64[D]")


@given(STARTS, st.integers(20, 300), st.sampled_from(["iso", "mmwr"]))
def test_year_and_week_are_read_within_a_day_or_asked_about(start, count, system):
    ends = pd.date_range(start, periods=count, freq="W-SUN" if system == "iso" else "W-SAT")
    # A week belongs to the year of its fourth day.
    middle = ends - pd.Timedelta(days=3)
    rows = {"Year": middle.year, "Week": (middle.day_of_year - 1) // 7 + 1, "value": 50}
    told = read(rows, date=["year", "week"], date_format=f"{system}_week")
    np.testing.assert_array_equal(told.dates, days(ends))
    try:
        found = read(rows)
    except UserError as error:
        assert "mmwr_week" in str(error)
        assert 53 not in rows["Week"]
    else:
        assert np.abs(found.dates - told.dates).astype(int).max() <= 1


@pytest.mark.parametrize(("year", "last"), [(2014, "2015-01-10"), (2015, "2016-01-10")])
def test_a_53rd_week_shows_the_calendar(year, last):
    labels = [*(f"{year}-W{week}" for week in range(40, 54)), f"{year + 1}-W01"]
    for spelled in (labels, [f"KW {label[6:]}/{label[:4]}" for label in labels]):
        assert str(series(spelled).dates[-1]) == last


def test_weeks_that_the_two_calendars_date_differently_are_asked_about():
    labels = [f"2015-W{week:02}" for week in range(1, 30)]
    with pytest.raises(UserError, match="fits two calendars"):
        series(labels)
    named = read({"MMWR year": 2015, "MMWR week": range(1, 30), "value": 50})
    assert str(named.start) == "2015-01-10"


@given(
    STARTS,
    st.integers(14, 60),
    st.sampled_from(["%Y-%m", "%Y%m", "%b %Y", "%B %Y", "%m/%Y", "%b-%y", "%YM%m", "%d/%m/%Y"]),
)
def test_months_in_any_spelling(start, count, spelling):
    months = pd.date_range(start, periods=count, freq="MS")
    expected = days(months + pd.offsets.MonthEnd())
    np.testing.assert_array_equal(series(months.strftime(spelling)).dates, expected)
    split = read({"year": months.year, "month": months.strftime("%B"), "value": 50})
    np.testing.assert_array_equal(split.dates, expected)


def test_months_are_never_read_as_weeks():
    labels = pd.date_range("2020", periods=30, freq="MS").strftime("%Y-%m")
    with pytest.raises(UserError, match="is a month"):
        series(labels, date_format="iso_week")
    with pytest.raises(UserError, match="frequency=monthly"):
        series(labels[:10])
    assert str(series(labels[:10], frequency="monthly").dates[-1]) == "2020-10-31"


@pytest.mark.parametrize(
    ("spelling", "between"), [("%Y-%m-%d", "/"), ("%d.%m.%Y", " - "), ("%b %d, %Y", " to ")]
)
def test_an_interval_is_dated_by_its_end(spelling, between):
    ends = pd.date_range("2022-01-09", periods=30, freq="7D")
    labels = (ends - pd.Timedelta(days=6)).strftime(spelling) + between + ends.strftime(spelling)
    for date_format in (None, spelling + between + spelling):
        np.testing.assert_array_equal(series(labels, date_format=date_format).dates, days(ends))


@given(STARTS, st.integers(-3, 3), st.integers(5, 35), st.sets(st.integers(0, 4), max_size=2))
def test_weeks_stay_weeks_when_their_weekday_moves(start, move, change, holidays):
    regular = days(pd.date_range(start, periods=40, freq="7D"))
    dates = regular + np.where(np.arange(40) < change, move, 0)
    dates[list(holidays)] = regular[list(holidays)] + np.sign(move)
    panel = series(dates)
    np.testing.assert_array_equal(panel.dates, regular)
    np.testing.assert_array_equal(panel.values[0], 50 + np.arange(40))
    assert bool(panel.notes) == bool(move)


@pytest.mark.parametrize("frequency", [None, "daily", "weekly"])
@pytest.mark.parametrize("spacing", ["2D", "3D", "10D", "14D", "28D", "SMS", "QS"])
def test_other_spacings_are_refused(spacing, frequency):
    with pytest.raises(UserError, match="days apart"):
        series(pd.date_range("2010", periods=40, freq=spacing), frequency=frequency)


def test_a_location_with_another_spacing_is_left_out():
    panel = read(pd.concat([cases(40, ["a"]), cases(20, ["b"], "14D")]))
    assert (panel.labels, "values of b" in panel.notes[0]) == (["a"], True)


@pytest.mark.parametrize("zone", ["Europe/London", "Europe/Berlin", "America/Denver", "Asia/Tokyo"])
def test_local_midnights_in_utc(zone):
    local = pd.date_range("2023-02-01", periods=300, tz=zone)
    stamps, expected = local.tz_convert("UTC"), days(local.tz_localize(None))
    np.testing.assert_array_equal(series(stamps, timezone=zone).dates, expected)
    written = stamps.strftime("%Y-%m-%dT%H:%M:%S.000Z")
    if zone == "Asia/Tokyo":
        with pytest.raises(UserError, match=r"data\.timezone"):
            series(written)
    else:
        np.testing.assert_array_equal(series(written).dates, expected)


@given(st.integers(0, 269), st.sampled_from([224, 1923, 2013, 2022, 2024, 2203]), st.booleans())
def test_a_mistyped_year_is_named(row, year, line_list):
    rows = cases(90, freq="D").astype({"date": str})
    rows.loc[row, "date"] = f"{year:04}{rows['date'][row][4:]}"
    options = {"aggregate": "count"} if line_list else {}
    with pytest.raises(UserError, match=f"row {row}: .*mistyped"):
        read(rows, **options)
    assert len(read(rows, start="2023-01-01", end="2023-12-31", **options).dates) == 90


def test_a_new_season_is_no_mistyped_date():
    season = pd.date_range("2022-10-08", "2023-05-20", freq="7D")
    assert str(series([*season, pd.Timestamp("2023-10-07")]).dates[-1]) == "2023-10-07"


@pytest.mark.parametrize(("freq", "last"), [("W-SAT", "2023-06-10"), ("ME", "2023-05-31")])
def test_a_period_that_is_still_running_is_left_out(monkeypatch, freq, last):
    monkeypatch.setattr(timeline, "today", lambda: np.datetime64("2023-06-14"))
    dates = pd.date_range(last, periods=3, freq=freq).union(
        pd.date_range(end=last, periods=20, freq=freq)
    )
    panel = series(dates[:-1])
    assert (str(panel.dates[-1]), "still running" in panel.notes[0]) == (last, True)
    with pytest.raises(UserError, match=r"row 21: .* in the future"):
        series(dates)
    rows = {"date": dates, "value": [50] * 20 + [None] * 2, "holiday": 1}
    planned = read(rows, future="holiday", absent="zero")
    assert (str(planned.dates[-1]), len(planned.future.rows)) == (last, 22)


@given(st.integers(0, 99), st.sampled_from(["D", "W-SUN", "ME"]), st.booleans())
def test_omitted_zeros_are_asked_about_and_restored(seed, freq, blank):
    rows = cases(40, freq="D").assign(value=np.random.default_rng(seed).poisson(0.7, 120))
    rows["date"] = np.tile(pd.date_range("2010", periods=40, freq=freq), 3)
    rows.loc[[0, 39, 40, 80], "value"] = 1
    written = rows.replace({"value": {0: np.nan}}) if blank else rows[rows["value"] > 0]
    with pytest.raises(UserError, match=r"data\.absent=zero"):
        read(written)
    np.testing.assert_array_equal(read(written, absent="zero").values.ravel(), rows["value"])
    assert np.nanmin(read(written, absent="missing").values) == 1


def test_a_zero_is_published_with_the_vintage_that_reaches_its_date():
    rows = {
        "date": ["2024-01-01", "2024-01-03", "2024-01-02"],
        "as_of": ["2024-01-02", "2024-01-04", "2024-01-09"],
        "value": [1, 2, 5],
    }
    panel = read(rows, absent="zero")
    seen = [panel.as_of(f"2024-01-0{day}").values.tolist() for day in (3, 4, 9)]
    assert seen == [[[1]], [[1, 0, 2]], [[1, 5, 2]]]


def test_a_line_list_runs_to_its_export():
    rows = {"date": ["2024-01-01", "2024-01-02", "2024-01-05"], "disease": ["a", "a", "b"]}
    own = {"aggregate": "count", "filter": {"disease": "a"}}
    assert read(rows, **own).values.tolist() == [[1, 1, 0, 0, 0]]
    assert read(rows, until="2024-01-07", **own).values.shape == (1, 7)
    assert read(rows | {"As of": "2024-01-09"}, **own).values.shape == (1, 9)


@given(
    st.lists(st.integers(0, 99), min_size=40, max_size=40), st.sets(st.integers(1, 38), max_size=30)
)
def test_running_totals_with_gaps_keep_every_case_and_leak_none(new, gaps):
    rows = pd.DataFrame({"date": pd.date_range("2024", periods=40), "value": np.cumsum(new)})
    panel = read(rows.drop(list(gaps)), difference=True, frequency="daily")
    assert panel.values.sum() == sum(new[1:])
    for day in gaps:
        reported = max(set(range(day)) - gaps)
        assert panel.as_of(rows["date"][day]).values.sum() == sum(new[1 : reported + 1])


def test_days_add_up_to_months_and_weekday_totals_to_weeks():
    rows = cases(100, ["a"], "D")
    months = rows.set_index("date")["value"].resample("ME").sum()[1:-1]
    np.testing.assert_array_equal(read(rows, frequency="monthly").values[0], months)
    totals = rows.assign(value=10 * np.arange(100))[rows["date"].dt.day_of_week < 5]
    assert set(read(totals, difference=True, frequency="weekly").values[0]) == {70}


@pytest.mark.parametrize(("label", "unknown"), [("Everyone", 0), ("All ages", 9)])
def test_a_total_is_not_added_to_its_parts(label, unknown):
    parts = cases(12).rename(columns={"location": "age"})
    total = (parts.groupby("date")["value"].sum() + 20 * unknown).reset_index().assign(age=label)
    with pytest.raises(UserError, match=f"data.filter.age={label}"):
        read(pd.concat([parts, total]), aggregate="sum")
    assert read(parts, aggregate="sum").values.sum() == parts["value"].sum()


def test_locations_without_a_history_are_refused():
    rows = {"date": np.resize(pd.date_range("2022", periods=900), 9000), "location": range(9000)}
    for options in ({}, {"aggregate": "count"}):
        with pytest.raises(UserError, match="9,000 locations, most with a single row"):
            read(rows | {"value": 50}, **options)


@pytest.mark.parametrize(
    "extra", [{"As of": "2024-05-01"}, {"as_of": "final"}, {"Population": "Adults"}]
)
def test_a_guessed_column_that_does_not_fit_is_left_out(extra):
    panel = panel_of(cases(20).assign(**extra))
    assert panel.fingerprint() == panel_of(cases(20)).fingerprint()
    assert "is left out" in panel.notes[0]


def test_percentages_have_a_ceiling_unless_they_pass_it():
    dates = pd.date_range("2024", periods=3)
    assert read({"date": dates, "value": ["5%", "60 %", "99.5%"]}).ceiling == 100
    assert read({"date": dates, "value": ["5%", "60%", "130%"]}).ceiling == np.inf


def test_zipped_files():
    with zipfile.ZipFile("one.zip", "w") as archive:
        archive.writestr("export/cases.csv", cases(20).to_csv(index=False))
        archive.writestr("README.txt", "About")
    assert CsvSource(path="one.zip").load().fingerprint() == panel_of(cases(20)).fingerprint()
    with zipfile.ZipFile("one.zip", "a") as archive:
        archive.writestr("other.csv", cases(9).to_csv(index=False))
    with pytest.raises(UserError, match=r"data\.sheet"):
        CsvSource(path="one.zip").load()
    assert len(CsvSource(path="one.zip", sheet="other.csv").load().dates) == 9


def test_codes_keep_the_zeros_that_a_workbook_shows():
    with pd.ExcelWriter("codes.xlsx") as book:
        cases(3, [1, 53]).to_excel(book, index=False, startrow=1)
        for cell in book.sheets["Sheet1"]["B"]:
            cell.number_format = "000"
    assert CsvSource(path="codes.xlsx").load().labels == ["001", "053"]


def test_the_header_is_found_under_a_title_or_chosen():
    Path("a.csv").write_text("Visits, by town\nday,town,visits\n2024-01-01,x,5\n")
    assert list(read_sheet(Path("a.csv")).cells) == ["day", "town", "visits"]
    Path("b.csv").write_text("y,by x\nx,y\n" + "a,p\nb,q\n" * 3)
    for source in (TableSource, RecordFiles):
        assert list(source(path="b.csv", target="y", header_row=2).load().frame) == ["x", "y"]
    with pytest.raises(UserError, match="header_row=99"):
        CsvSource(path="b.csv", header_row=99).load()


@pytest.mark.parametrize("source", [TableSource, RecordFiles])
def test_marks_are_labels_among_categories_and_money_is_a_number(source):
    rows = {"test": ["+", "-", "*"], "cost": ["$1,200", "-$5", "-"], "y": ["-", "+", "-"]}
    pd.DataFrame(rows).to_csv("t.csv", index=False)
    frame = source(path="t.csv", target="y", features=["test", "cost"]).load().frame
    assert (list(frame["test"]), list(frame["y"])) == (rows["test"], rows["y"])
    np.testing.assert_array_equal(frame["cost"], [1200, -5, np.nan])
