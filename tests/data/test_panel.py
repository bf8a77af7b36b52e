import numpy as np
import pandas as pd
from helpers import cases, panel_of
from hypothesis import assume, given
from hypothesis import strategies as st

from outbreaklab.core import DAILY, storage
from outbreaklab.data.assembly import assemble
from outbreaklab.data.sources.simulated import Simulated
from outbreaklab.data.summary import describe_panel

START = pd.Timestamp("2024-01-01")
REPORTS = st.dictionaries(
    st.tuples(st.sampled_from("abc"), st.integers(0, 6), st.integers(0, 5)),
    st.one_of(st.integers(0, 3), st.just(np.nan)),
    min_size=3,
)


@given(REPORTS, st.integers(0, 11))
def test_a_view_holds_each_cells_latest_published_value_and_nothing_else(reports, day):
    rows = (
        pd.DataFrame(
            (place, START + pd.Timedelta(days=t), START + pd.Timedelta(days=t + lag), value)
            for (place, t, lag), value in reports.items()
        )
        .set_axis(["location", "date", "as_of", "value"], axis=1)
        .assign(target="x")
    )
    cutoff = START + pd.Timedelta(days=day)
    published = rows[rows["as_of"] <= cutoff]
    expected = (
        published.sort_values("as_of").drop_duplicates(["location", "date"], keep="last").dropna()
    )
    assume(
        len(expected)
        and rows.sort_values("as_of").groupby(["location", "date"]).tail(1)["value"].notna().any()
    )
    view = assemble("x", rows, calendar=DAILY).as_of(cutoff)
    found = view.to_frame().set_index(["location", "date"])["value"].to_dict()
    assert found == expected.set_index(["location", "date"])["value"].to_dict()
    assert (
        view.fingerprint() == assemble("x", published, calendar=DAILY).as_of(cutoff).fingerprint()
    )


def test_without_vintages_a_view_cuts_by_date_and_delay():
    panel = panel_of(cases(10, freq="D"), delay=2)
    assert str(panel.as_of("2023-01-12").dates[-1]) == "2023-01-10"


def test_a_negative_count_is_missing_and_noted():
    rows = cases(20)
    rows.loc[5, "value"] = -40
    panel = panel_of(rows)
    assert np.isnan(panel.values[0, 5])
    assert "01 on 2023-02-11" in panel.notes[0]


def test_simulation_is_seeded_labelled_and_revised(workspace):
    panel = Simulated(length=40).load()
    assert panel.fingerprint() == Simulated(length=40).load().fingerprint()
    assert panel.fingerprint() != Simulated(length=40, seed=1).load().fingerprint()
    assert "simulated" in panel.notes[0]
    first_reports = panel.as_of(panel.dates[20] + np.timedelta64(4, "D")).values[:, 20]
    assert first_reports.sum() < panel.values[:, 20].sum()
    assert describe_panel(panel)[0]["revisions"].startswith("40 vintages")
    storage.save(panel, workspace / "saved")
    assert storage.load(workspace / "saved").fingerprint() == panel.fingerprint()


def test_a_view_has_no_name_of_a_location_that_came_later():
    rows = cases(30, ["01", "06"])
    rows["location_name"] = rows["location"].map({"01": "Alabama", "06": "California"})
    panel = panel_of(rows[(rows["location"] == "01") | (rows["date"] > "2023-05-01")])
    assert panel.titles == ["Alabama", "California"]
    assert panel.as_of("2023-04-01").names == {"01": "Alabama"}
