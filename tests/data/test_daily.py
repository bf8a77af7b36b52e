import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cases, panel_of, serving
from hypothesis import given
from hypothesis import strategies as st

from outbreaklab import api
from outbreaklab.config.compose import compose
from outbreaklab.errors import UserError
from outbreaklab.jobs.job import Job
from outbreaklab.nowcast.repairs import repair

STEADY = [100.0] * 28


@given(
    st.lists(st.sampled_from([0, 3, 90, 110, 700, 5000, np.nan]), min_size=1, max_size=40),
    st.integers(1, 40),
)
def test_a_repair_never_depends_on_later_days(later, cut):
    values = np.array([STEADY + later])
    whole, part = repair(values, counts=True), repair(values[:, : 28 + cut], counts=True)
    for name in ("daily", "smooth", "kind", "if_true"):
        np.testing.assert_array_equal(getattr(part, name), getattr(whole, name)[:, : 28 + cut])
    assert np.isfinite(whole.smooth).all()


@pytest.mark.parametrize("silence", [0, np.nan])
def test_a_switch_to_weekly_reports_leaves_the_level_alone(silence):
    found = repair(np.array([STEADY + ([silence] * 6 + [700]) * 4]), counts=True)
    np.testing.assert_allclose([found.daily, found.smooth], 100)


def test_dumps_are_trimmed_but_low_counts_and_percentages_are_believed():
    assert repair(np.array([[*STEADY, 5000]]), counts=True).daily[0, -1] == 200
    for values, counts in (([1, 0, 0, 2] * 8, True), ([*STEADY, 0, 0, 100], False)):
        np.testing.assert_array_equal(
            repair(np.array([values], float), counts=counts).daily[0], values
        )


def test_each_repair_is_listed_in_the_run():
    new = np.full(80, 100.0)
    new[[30, 40, 50, 51]] = -300, 9000, 0, 200
    cases(80, ["a"], "D").assign(value=new.cumsum()).to_csv("totals.csv", index=False)
    for option in ("data.cumulative=true", "data.difference=true"):
        result = api.run(
            "data=csv",
            "data.path=totals.csv",
            option,
            "model=stf",
            "horizon=2",
            "cv.folds=2",
            *QUICK,
        )
        repairs = result.tables["repairs"]
        assert dict(zip(repairs["repair"], repairs["reported"], strict=True)) == {
            "downward correction": -300,
            "backlog dump": 9000,
            "no report (zero)": 0,
            "batch of several days": 200,
        }


def test_a_network_forecasts_the_weekday_cycle():
    rows = cases(150, list("ab"), "D")
    rows["value"] = np.random.default_rng(0).poisson(
        1000 * np.where(rows["date"].dt.day_of_week == 6, 0.2, 1)
    )
    rows.to_csv("cases.csv", index=False)
    words = ["data=csv", "data.path=cases.csv", "model=tdnn", "model.steps=100", "model.members=1"]
    summary = api.forecast(*words, *QUICK).tables["summary"]
    np.testing.assert_allclose(
        summary["median"],
        np.where(summary["target_end_date"].dt.day_of_week == 6, 200, 1000),
        rtol=0.15,
    )


def test_percentages_stay_within_their_bounds():
    cases(40, ["a"], "D").assign(value=np.linspace(20, 99, 40)).to_csv("share.csv", index=False)
    made = api.forecast("data=csv", "data.path=share.csv", "data.ceiling=100", "model=stf", *QUICK)
    assert made.tables["forecast"]["value"].max() == 100


def test_a_wide_file_equals_the_long_one():
    rows = cases(20, freq="D")
    wide = rows.assign(date=rows["date"].dt.strftime("%m/%d/%y")).pivot(
        index="location", columns="date", values="value"
    )
    assert (
        panel_of(wide.rename_axis("Region").reset_index()).fingerprint()
        == panel_of(rows).fingerprint()
    )


def test_named_daily_sources(real_data):
    jhu = Job(
        compose(
            ["data=jhu", "data.series=deaths", "data.locations=[France]", "data.difference=false"]
        )
    ).dataset
    published = pd.read_csv(real_data / "jhu/time_series_covid19_deaths_global.csv")
    assert (
        jhu.values[0, -1]
        == published[published["Province/State"].isna()]
        .set_index("Country/Region")
        .loc["France"]
        .iloc[-1]
    )
    for variables, shape in (("ten", (10, 59)), ("six", (6, 102))):
        hubei = Job(compose(["data=hubei", f"data.variables={variables}"])).dataset
        assert hubei.values.shape == shape
        assert np.nanmax(hubei.values[hubei.labels.index("Hubei new_cases")]) == 14840
    jordan = Job(compose(["data=jordan"])).dataset.to_frame().set_index("date")["value"]
    assert jordan["2021-05-27":"2021-07-20"].empty
    assert 25 < jordan.max() < 35


def test_hubei_and_jordan_download_with_their_pinned_checksums(real_data, monkeypatch):
    monkeypatch.delenv("OUTBREAKLAB_DATA")
    with serving(real_data) as (url, _):
        for words, count in (
            (["data=hubei", f"data.files.ten.url={url}/hubei/counts_Hubei.txt"], 10),
            (["data=hubei", "data.variables=six", f"data.files.six.url={url}/hubei/hubei.xlsx"], 6),
            (["data=jordan", f"data.file.url={url}/jordan/owid_Jordan_2022-03_excel-dates.csv"], 1),
        ):
            assert len(api.data(*words).table) == count


ORACLE_FIELDS = {
    "累计确诊": "total_cases",
    "当前确诊": "active_cases",
    "当前重症": "active_severe",
    "当前疑似": "active_suspected",
    "治愈": "total_discharges",
    "死亡": "total_deaths",
    "新确诊": "new_cases",
    "新重症": "new_severe",
    "新疑似": "new_suspected",
    "新治愈": "new_discharges",
    "新死亡": "new_deaths",
    "累计追踪": "total_tracked",
    "新排除": "released",
    "当前观察": "monitored",
}


def test_extraction_agrees_with_an_independent_parse(real_data):
    path = real_data / "hubei/bulletins.txt.gz"
    values = api.data("extract", str(path)).tables["values"].astype({"date": str})
    theirs = (
        pd.read_csv(real_data / "hubei/bulletins-parsed.csv")
        .melt("日期", value_name="theirs")
        .dropna()
    )
    theirs = theirs.assign(
        date=theirs["日期"],
        location=np.where(theirs["variable"].str.startswith("湖北"), "Hubei", "China"),
        field=theirs["variable"].str.removeprefix("湖北").map(ORACLE_FIELDS),
    )
    both = values.merge(theirs)
    assert len(both) > 1000
    assert (both["value"] == both["theirs"]).all()
    lines = gzip.decompress(path.read_bytes()).decode().split("\n")
    assert all(
        f"{abs(row.value):.0f}" in lines[row.line - 1] for row in both.itertuples() if row.value
    )


def test_users_add_their_own_wording_for_saved_pages():
    Path("conf/bulletins").mkdir(parents=True)
    Path("conf/bulletins/ours.yaml").write_text(
        r"""
dates: ['Update of (?P<day>\d+) (?P<month>\w+)']
thousands: ","
rules:
  - location: North
    fields: {value: ['(?P<value>[\d,]+) new cases', 'no new cases']}
"""
    )
    Path("pages").mkdir()
    texts = {
        "30 December": "We saw <b>1,</b>204 new cases.",
        "31 December": "Closed.",
        "1 January": "There were no new cases.",
    }
    for n, (day, text) in enumerate(texts.items()):
        Path(f"pages/{n}.html").write_text(
            f"<h1>Update of {day}</h1>\n<script>'9 new cases'</script>\n<p>{text}</p>"
        )
    with pytest.raises(UserError, match=r"bulletins\.year"):
        api.data("extract", "pages", "bulletins=ours")
    result = api.data("extract", "pages", "bulletins=ours", "bulletins.year=2023")
    assert result.tables["values"][["date", "value", "line"]].astype(str).values.tolist() == [
        ["2023-12-30", "1204.0", "3"],
        ["2024-01-01", "0.0", "3"],
    ]
    assert list(result.tables["unparsed"]["file"]) == ["pages/1.html"]
    panel = Job(compose(["data=csv", f"data.path={result.out}/panel.csv"])).dataset
    np.testing.assert_array_equal(panel.values, [[1204, np.nan, 0]])
