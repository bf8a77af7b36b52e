import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cases, panel_of, with_vintages
from hypothesis import given
from hypothesis import strategies as st

from outbreaklab.data.reading import Sheet, files, parse_dates, parse_numbers
from outbreaklab.data.sources.csv import CsvSource
from outbreaklab.data.sources.table import TableSource
from outbreaklab.errors import UserError

ROWS = cases(30).assign(value=lambda rows: rows["value"] + 1000.5)
CLEAN = ROWS.to_csv(index=False)


def load(content, name="file.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return CsvSource(path=name, **options).load()


def column(*cells, separator=","):
    return Sheet("file", pd.DataFrame({"x": cells}, dtype=str), separator)


SPELLINGS = {
    "semicolons and decimal commas": ROWS.to_csv(index=False, sep=";", decimal=","),
    "tabs": ROWS.to_csv(index=False, sep="\t"),
    "title rows": "Weekly cases, by place\n,,\nSource: us\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n\n", 5) + "\n  \n",
    "header case": CLEAN.replace("date,location,value", " Date ,LOCATION,Value"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "unsorted": ROWS.sample(frac=1, random_state=0).to_csv(index=False),
    "day first": ROWS.to_csv(index=False, date_format="%d/%m/%Y"),
    "month first, short year": ROWS.to_csv(index=False, date_format="%m/%d/%y"),
    "month names": ROWS.to_csv(index=False, date_format="%B %d, %Y"),
    "times": ROWS.to_csv(index=False, date_format="%Y-%m-%dT23:30:00-05:00"),
    "compact dates": ROWS.to_csv(index=False, date_format="%Y%m%d"),
    "thousands": ROWS.assign(value=ROWS["value"].map("{:,}".format)).to_csv(index=False),
    "utf-16": CLEAN.encode("utf-16"),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "units and totals": CLEAN.replace("value\n", "value\nday,code,cases\n")
    + "Total,,9\nSource: us\n",
    "index column": ROWS.to_csv(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_equals_the_clean_one(spelling):
    panel = load(SPELLINGS[spelling])
    assert list(panel.series["location"]) == ["01", "NA", "NO"]
    np.testing.assert_array_equal(panel.values.ravel(), ROWS["value"])
    assert panel.fingerprint() == load(CLEAN).fingerprint()


def test_other_formats_equal_the_csv():
    with pd.ExcelWriter("cases.xlsx") as book:
        pd.DataFrame({"about": ["notes"]}).to_excel(book, sheet_name="Read me")
        ROWS.to_excel(book, sheet_name="Data", index=False, startrow=3)
    Path("cases.xlsx").rename("cases.XLSX")
    ROWS.to_parquet("cases.parquet")
    Path("cases.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    for name in ("cases.XLSX", "cases.parquet", "cases.csv.gz"):
        assert CsvSource(path=name).load().fingerprint() == load(CLEAN).fingerprint()


def test_windows_text_and_odd_file_names():
    panel = load(CLEAN.replace(",NO,", ",Genève,").encode("cp1252"), "données [1]::x.csv")
    assert "Genève" in panel.labels


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + CLEAN.splitlines()[3] + "\n", "rows 4 and 92: duplicate .* '01' on 2023-01-21"),
        (CLEAN + "2023-08-05,01,about 7\n", "row 92, column 'value': 'about 7' is not a number"),
        (CLEAN + "2023-08-05,01,1,234\n", "row 92: more cells than the header"),
        (CLEAN + "2023-02-30,01,7\n", "row 92, column 'date'"),
        (CLEAN + "2023-07-31,01,7\n", "row 92: 2023-07-31 is a Monday"),
        (CLEAN + "2023-08-05,,7\n", "row 92, column 'location'"),
        (CLEAN + "2023-08-05,01,inf\n", "row 92"),
        (CLEAN.replace("value", "cases"), "no column 'value'.*cases.*data.target"),
        ("date,value\n01/02/2024,1\n02/02/2024,2\n", "two ways.*data.date_format=%d/%m/%Y"),
        ("date;value\n2024-01-01;1.234\n2024-01-02;987\n", "'1.234'.*data.decimal"),
        ("date,value\n2024-01-01,1\n2024-04-01,2\n2024-07-01,2\n", "daily, weekly and monthly"),
        ("date,value\n202401,1\n202402,2\n", "mmwr_week"),
        ("date,value,value\n2024-01-01,1,2\n", "two columns"),
        ("date,value\n", "no rows"),
        ("", "empty"),
    ],
)
def test_faults_name_their_place(content, message):
    with pytest.raises(UserError, match=message):
        load(content)


def test_options_settle_what_is_ambiguous():
    text = "date;value\n01/02/2024;1.234\n02/02/2024;987\n"
    panel = load(text, decimal="comma", date_format="%d/%m/%Y")
    assert (str(panel.start), panel.values.tolist()) == ("2024-02-01", [[1234, 987]])


def test_missing_and_suppressed_counts_are_never_zero():
    panel = load("date,value\n2024-01-01,4\n2024-01-02,\n2024-01-03,NA\n2024-01-05,<5\n")
    np.testing.assert_array_equal(panel.values[0], [4, np.nan, np.nan, np.nan, 2.5])
    assert panel.censored[0].tolist() == [False] * 4 + [True]


def test_week_53_in_both_calendars():
    labels = column("2020-W53", "2021-W01")
    assert parse_dates(labels, "x").astype(str).tolist() == ["2021-01-03", "2021-01-10"]
    assert parse_dates(labels, "x", "mmwr_week").astype(str).tolist() == [
        "2021-01-02",
        "2021-01-09",
    ]
    with pytest.raises(UserError, match="2021-W53"):
        parse_dates(column("2021-W52", "2021-W53"), "x")


@given(
    st.lists(st.integers(0, 10**11), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'.", "\u00a0,"]),
)
def test_numbers_survive_any_convention(cents, marks):
    texts = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    parsed = parse_numbers(column(*texts, separator=";"), "x").values
    np.testing.assert_allclose(parsed, np.array(cents) / 100)


@given(
    st.dates(pd.Timestamp("1990").date(), pd.Timestamp("2060").date()),
    st.sampled_from(["%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%y-%m-%d", "%d %b %Y", "%Y/%m/%d"]),
    st.sampled_from(["D", "7D"]),
    st.integers(1, 40),
)
def test_dates_are_read_rightly_or_refused(start, spelling, freq, count):
    dates = pd.date_range(start, periods=count, freq=freq)
    try:
        parsed = parse_dates(column(*dates.strftime(spelling)), "x")
    except UserError as error:
        assert "two ways" in str(error)
        assert count < 30
    else:
        np.testing.assert_array_equal(parsed, dates.to_numpy("datetime64[D]"))


def test_size_limits(monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match="size limit"):
        load(gzip.compress(CLEAN.encode()), "small.csv.gz")


def test_a_mistyped_year_is_refused_before_it_fills_memory():
    rows = "".join(f"2024-01-0{day},p{n},1\n" for n in range(60) for day in (1, 2, 3, 4))
    with pytest.raises(UserError, match="mistyped date"):
        load(f"date,location,value\n{rows}9024-01-01,p0,1")


def test_daily_rows_add_up_to_complete_weeks():
    rows = cases(17, ["a"], "D")
    panel = panel_of(rows, frequency="weekly")
    assert panel.dates.astype(str).tolist() == ["2023-01-14", "2023-01-21"]
    assert panel.values[0].tolist() == [rows["value"][1:8].sum(), rows["value"][8:15].sum()]
    assert "incomplete last week" in panel.notes[0]


def test_weekly_totals_keep_their_vintages():
    vintages = with_vintages(cases(30, ["a"], "D"))
    daily, weekly = panel_of(vintages), panel_of(vintages, frequency="weekly")
    assert weekly.as_of("2023-01-19").values.tolist() == [
        [daily.as_of("2023-01-19").values[0, 1:8].sum()]
    ]


def test_line_lists_strata_and_filters():
    line_list = "date,location\n2024-01-01,a\n2024-01-01,a\n2024-01-04,a\n2024-01-03,b\n"
    np.testing.assert_array_equal(
        load(line_list, aggregate="count").values, [[2, 0, 0, 1], [0, 0, 1, 0]]
    )
    strata = "date,age,value\n" + "".join(
        f"2024-01-0{day},{age},{value}\n"
        for day, pair in enumerate([(1, 2), (3, ""), (5, 6)], start=1)
        for age, value in zip(("young", "old"), pair, strict=True)
    )
    np.testing.assert_array_equal(load(strata, aggregate="sum").values, [[3, np.nan, 11]])
    assert load(strata, filter={"age": "Young"}).values.tolist() == [[1, 3, 5]]


def test_a_table_keeps_codes_and_names_stray_text():
    rows = pd.DataFrame(
        {"code": ["01", "02"] * 5, "land": ["NA", "NO"] * 5, "x": range(10), "y": range(10)}
    )
    rows.to_csv("table.csv", index=False)
    frame = TableSource(path="table.csv", target="y").load().frame
    assert (frame["code"][0], frame["land"][0], frame["x"].dtype.kind) == ("01", "NA", "f")
    rows.assign(x=[*range(9), "ten"]).to_csv("table.csv", index=False)
    with pytest.raises(UserError, match="row 11, column 'x'"):
        TableSource(path="table.csv", target="y").load()


def test_a_workbook_tells_numbers_from_text_that_looks_like_them():
    for cell in (1.234, "1.234"):
        cases(3, ["a"]).assign(value=cell).to_excel(f"{type(cell).__name__}.xlsx", index=False)
    assert CsvSource(path="float.xlsx").load().values[0, 0] == 1.234
    with pytest.raises(UserError, match=r"data\.decimal"):
        CsvSource(path="str.xlsx").load()


def test_one_place_typed_in_two_ways_is_one_series():
    text = "date,location,value\n2024-01-01,North,1\n2024-01-02,north.,2\n2024-01-03,North,3\n"
    assert (load(text).labels, load(text).values.tolist()) == (["North"], [[1, 2, 3]])
