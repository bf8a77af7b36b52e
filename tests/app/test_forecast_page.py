"""The Forecast page in Chromium."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from browsing import ODD, choose, click, download, enter, field, settled, upload
from helpers import QUICK, cases, with_vintages

from outbreaklab import api
from outbreaklab.app.wording import LABELS
from outbreaklab.errors import UserError

pytestmark = pytest.mark.browser

RUN, MODEL, OTHERS = "Backtest and forecast", "Model that forecasts", "Others to backtest"
DONE = "Past forecasts over what was observed"


def begin(page, site, rows=None, model="baseline", name="cases.csv"):
    if not Path(name).exists():
        (cases() if rows is None else rows).to_csv(name, index=False)
    page.goto(site)
    upload(page, name)
    if model:
        choose(page, MODEL, model)


def forecast_of(page):
    click(page, RUN)
    page.get_by_text(DONE).wait_for()
    return Path(download(page, "Download the forecast"))


def by_command(*words):
    return api.forecast("data=csv", *words, *QUICK)


def test_the_default_is_the_commands_with_its_nowcast_outlook_and_brief(page, site, home, expect):
    shutil.copytree(home / "conf", "conf")
    begin(page, site, with_vintages(cases(30)), model=None)
    enter(page, "Thresholds", "900")
    shown = forecast_of(page).read_bytes()
    made = by_command("data.path=cases.csv", "thresholds=[900]")
    assert made.title.startswith("ensemble")
    assert shown == (made.out / "forecast.csv").read_bytes()
    for name in ("outlook", "nowcast"):
        own = download(page, f"Download the {name}")
        assert Path(own).read_bytes() == (made.out / f"{name}.csv").read_bytes()
        expect(page.get_by_role("heading", name=name)).to_be_visible()
    expect(page.get_by_role("columnheader", name="chance of ever passing 900")).to_be_visible()
    expect(page.frame_locator("iframe").get_by_text("900").first).to_be_visible()
    assert "<html" in Path(download(page, "Download the brief")).read_text("utf-8")
    assert "repairs.csv" not in page.locator("body").inner_text()


def test_the_chosen_model_forecasts_and_an_unsuitable_one_costs_nothing(page, site, expect):
    page.goto(site)
    click(page, "Use example data")
    choose(page, MODEL, "seasonal_naive: The value a year ago")
    choose(page, OTHERS, "unsuitable")
    choose(page, OTHERS, "stf")
    assert len(pd.read_csv(forecast_of(page))) == 6 * 4 * 23
    expect(page.get_by_text("In the backtest, seasonal_naive")).to_be_visible()
    expect(page.locator("figcaption:visible")).to_contain_text("seasonal_naive forecast")
    expect(page.locator(".alert")).to_have_text("No backtest of unsuitable: It needs hourly data.")
    for name in ("seasonal_naive", "stf", "baseline"):
        expect(page.get_by_role("cell", name=name, exact=True)).to_be_visible()


def test_a_file_too_short_to_backtest_is_forecast(page, site, expect):
    begin(page, site, cases(5))
    click(page, RUN)
    expect(page.locator(".alert")).to_contain_text("too short to backtest")
    assert "cv." not in page.locator(".alert").inner_text()
    assert len(pd.read_csv(download(page, "Download the forecast"))) == 3 * 4 * 23


def test_a_run_and_its_choices_survive_a_change_a_reload_and_another_page(page, site, gate, expect):
    begin(page, site, model="gated")
    enter(page, "Steps ahead", "2")
    click(page, RUN)
    expect(page.get_by_text("Step 1 of 2: Backtesting gated")).to_be_visible()
    enter(page, "Steps ahead", "3")
    expect(page.get_by_text("This run is for your earlier")).to_be_visible()
    page.get_by_role("link", name="Symptom checklist").click()
    expect(page.get_by_role("heading", name="Symptom checklist")).to_be_visible()
    settled(page)
    page.reload()
    page.get_by_role("link", name="Forecast").click()
    expect(page.get_by_text("Step 1 of 2")).to_be_visible()
    gate.unlink()
    expect(page.get_by_text(DONE)).to_be_visible()
    page.reload()
    expect(page.get_by_label("Steps ahead", exact=True)).to_have_value("3")
    expect(field(page, MODEL)).to_have_value("gated")
    assert pd.read_csv(download(page, "Download the forecast"))["horizon"].max() == 2


def test_a_second_visitor_is_told_to_wait_and_may_stop(page, browser, site, gate, expect):
    begin(page, site, model="gated")
    click(page, RUN)
    expect(page.get_by_text("Step 1 of 2")).to_be_visible()
    with browser.new_page() as other:
        begin(other, site)
        click(other, RUN)
        expect(other.get_by_text("Waiting for 1 run ahead of yours.")).to_be_visible()
        click(other, "Stop")
        expect(other.get_by_text("You stopped this run")).to_be_visible()
    gate.unlink()
    expect(page.get_by_text(DONE)).to_be_visible()


def test_a_mended_upload_keeps_the_choices_and_replaces_the_bad_one(page, site, uploads, expect):
    rows = cases().rename(columns={"value": ODD})
    bad = rows.astype({ODD: object})
    bad.loc[4, ODD] = "<i>**many**</i>"
    bad.to_csv("bad.csv", index=False, sep=";")
    rows.to_csv("données (1).csv", index=False, sep=";")
    with pytest.raises(UserError) as fault:
        by_command("data.path=bad.csv", f"data.target={ODD}", "model=baseline")
    begin(page, site, name="bad.csv")
    expect(page.get_by_role("button", name=RUN)).to_be_disabled()
    choose(page, "Value to forecast", ODD)
    click(page, RUN)
    expect(page.locator(".alert")).to_have_text(str(fault.value))
    upload(page, "données (1).csv")
    expect(page.get_by_text("données (1).csv: 180 rows")).to_be_visible()
    assert list(uploads.rglob("bad.csv")) == []
    shown = forecast_of(page).read_bytes()
    made = by_command("data.path=données (1).csv", f"data.target={ODD}", "model=baseline")
    assert shown == (made.out / "forecast.csv").read_bytes()
    expect(page.locator("b, em, img[alt=a]")).to_have_count(0)
    assert len(list(uploads.rglob("données*"))) == 1
    click(page, "Remove my file")
    expect(page.get_by_role("button", name=RUN)).to_have_count(0)
    assert list(uploads.rglob("données*")) == []


def test_an_empty_upload_gets_the_commands_message(page, site, expect):
    Path("empty.csv").touch()
    begin(page, site, model=None, name="empty.csv")
    expect(page.locator(".alert")).to_have_text("empty.csv is empty.")


def test_guessed_columns_can_be_cleared_and_messages_name_fields(page, site, expect):
    rows = cases().assign(as_of=lambda own: own["date"] + pd.Timedelta(days=400))
    begin(page, site, rows)
    choose(page, "Day of publication", "(none)")
    click(page, "Remove location")
    click(page, RUN)
    expect(page.locator(".alert")).to_contain_text("Remove one")
    page.get_by_text("What the rows mean").click()
    choose(page, "Each row is", "sum")
    made = pd.read_csv(forecast_of(page))
    first = made.query("horizon == 1 and output_type_id == 0.5")
    assert first["value"].tolist() == [rows.groupby("date")["value"].sum().iloc[-1]]
    assert "data." not in " ".join(page.locator(".said").all_inner_texts())


def test_the_worksheet_and_the_header_row_can_be_chosen(page, site, expect):
    with pd.ExcelWriter("book.xlsx") as book:
        for name, place in (("north", "N"), ("south", "S")):
            rows = cases(30, [place]).set_axis(["date", "Ort", "Fälle"], axis=1)
            rows.to_excel(book, sheet_name=name, index=False, startrow=2)
            book.sheets[name]["A1"], book.sheets[name]["B1"] = "Flu", "by week"
    begin(page, site, model=None)
    upload(page, "book.xlsx")
    expect(page.locator(".alert")).to_contain_text("Choose one with “Worksheet”.")
    choose(page, "Worksheet", "south")
    enter(page, "Header row", "3")
    choose(page, "Value to forecast", "Fälle")
    choose(page, "Location", "Ort")
    choose(page, MODEL, "baseline")
    assert set(pd.read_csv(forecast_of(page))["location"]) == {"S"}


def test_a_wide_file_runs_as_on_the_command_line(page, site):
    rows = cases(30, ["東京都", "大阪府"]).astype({"date": str})
    rows.pivot(index="location", columns="date", values="value").rename_axis("County").to_csv(
        "w.csv"
    )
    begin(page, site, name="w.csv")
    made = by_command("data.path=w.csv", "model=baseline")
    assert forecast_of(page).read_bytes() == (made.out / "forecast.csv").read_bytes()


def test_scenarios_and_beds_are_those_of_the_command(page, site, expect):
    begin(page, site, cases(30), model="baseline")
    page.get_by_text("What if, and how many beds").click()
    for name, text in {"generation_time": "5 2", "what_if": "-20", "stay": "7 4"}.items():
        enter(page, LABELS[name], text)
    forecast_of(page)
    asked = ["generation_time=[5,2]", "what_if={20%_less:{transmission:0.8}}", "stay=[7,4]"]
    made = by_command("data.path=cases.csv", "model=baseline", *asked)
    for name in ("what_if.csv", "occupancy.csv", "reproduction.csv"):
        assert (
            Path(download(page, f"Download {name}")).read_bytes() == (made.out / name).read_bytes()
        )
    expect(page.get_by_text("These are assumptions")).to_be_visible()


def test_work_in_a_second_tab_leaves_the_first_its_result(page, browser, site, uploads, expect):
    begin(page, site, name="first.csv")
    first = forecast_of(page).read_bytes()
    cases(30, ["elsewhere"]).to_csv("second.csv", index=False)
    with browser.new_page() as other:
        other.goto(page.url)
        expect(other.get_by_text(DONE)).to_be_visible()
        upload(other, "second.csv")
        click(other, RUN)
        expect(other.get_by_role("cell", name="elsewhere").nth(5)).to_be_visible()
        click(other, "Remove my file")
        expect(other.get_by_role("button", name=RUN)).to_have_count(0)
    page.reload()
    assert Path(download(page, "Download the forecast")).read_bytes() == first
    expect(page.get_by_text("That visit has ended")).to_have_count(0)
    assert [
        path.name for path in uploads.rglob("*.csv") if path.name in ("first.csv", "second.csv")
    ] == ["first.csv"]


def line_list():
    """Ten cases a day, of which half are reported after a day and the others after three."""
    onset = pd.date_range("2024-03-01", periods=60).repeat(10)
    rows = pd.DataFrame(
        {
            "Date of birth": "1980-05-17",
            "Reported": onset + pd.to_timedelta([1, 3] * 300, "D"),
            "Onset": onset,
        }
    )
    return rows[rows["Reported"] <= onset[-1] + pd.Timedelta(days=1)]


def test_a_line_list_is_offered_counting_and_another_file_starts_afresh(page, site, expect):
    begin(page, site, line_list(), name="line list.csv")
    expect(page.get_by_text("counted by “Onset”, with “Reported”")).to_be_visible()
    click(page, "Count the cases")
    forecast_of(page)
    nowcast = pd.read_csv(download(page, "Download the nowcast")).query(
        "horizon == 0 and output_type_id == 0.5"
    )
    assert nowcast["value"].item() == pytest.approx(10, abs=1)

    cases().to_csv("weeks.csv", index=False)
    upload(page, "weeks.csv")
    expect(page.get_by_text("weeks.csv: 180 rows")).to_be_visible()
    expect(field(page, MODEL)).to_have_value(re.compile("^ensemble"))
    choose(page, MODEL, "baseline")
    click(page, RUN)
    expect(page.get_by_text("baseline forecast for weeks.csv")).to_be_visible()
    made = by_command("data.path=weeks.csv", "model=baseline")
    assert (
        Path(download(page, "Download the forecast")).read_bytes()
        == (made.out / "forecast.csv").read_bytes()
    )


def test_the_brief_has_the_backtests_record_and_the_places_names(page, site, expect):
    rows = cases(60, ["01", "06"])
    begin(
        page,
        site,
        rows.assign(location_name=rows["location"].map({"01": "Alabama", "06": "California"})),
    )
    forecast_of(page)
    brief = page.frame_locator("iframe")
    expect(brief.get_by_text("forecast on 20 earlier dates in a backtest")).to_be_visible()
    expect(brief.get_by_role("cell", name="California", exact=True).last).to_be_visible()
    expect(page.get_by_role("cell", name="California", exact=True).first).to_be_visible()
    assert set(pd.read_csv(download(page, "Download the summary"), dtype=str)["location"]) == {
        "01",
        "06",
    }
