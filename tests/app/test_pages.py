"""Every page, and the report, in Chromium. Screenshots are left in each test's folder."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import QUICK, cases

from outbreaklab import api
from outbreaklab.data.sources.simulated_symptoms import simulate_records
from outbreaklab.errors import UserError

pytestmark = pytest.mark.browser

ODD = "${oc.env:HOME} <b>*x*</b> ![a](/b.png), [c]"


@pytest.fixture
def expect(browser):
    from playwright.sync_api import expect

    return expect


def settled(page):
    page.wait_for_timeout(300)
    page.locator("[data-test-script-state=notRunning]").wait_for()


def click(page, name):
    page.get_by_role("button", name=name).first.wait_for()
    settled(page)
    page.get_by_role("button", name=name).first.click()


def choose(page, label, option):
    page.get_by_role("combobox", name=label).wait_for()
    settled(page)
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("combobox", name=label).press_sequentially(option[:12])
    page.get_by_role("option", name=option, exact=True).click()
    page.mouse.click(5, 400)


def download(page, name):
    with page.expect_download() as started:
        click(page, name)
    return started.value.path()


def upload(page, path):
    page.locator("input[type=file]").set_input_files(path)


def test_forecast_example(page, site, expect):
    page.goto(site)
    click(page, "Use example data")
    choose(page, "Models", "seasonal_naive")
    click(page, "Backtest and forecast")
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_role("cell", name="seasonal_naive")).to_be_visible()
    expect(page.get_by_role("cell", name="baseline")).to_be_visible()
    forecast = pd.read_csv(download(page, "Download the forecast"))
    assert len(forecast) == 6 * 4 * 23
    expect(page.locator("[data-testid=stImage] img:visible")).to_have_count(1)


def test_an_upload_gives_the_command_lines_forecast(page, site, expect):
    cases().rename(columns={"value": ODD}).to_csv("données (1).csv", index=False, sep=";")
    page.goto(site)
    upload(page, "données (1).csv")
    expect(page.get_by_role("button", name="Backtest and forecast")).to_be_disabled()
    choose(page, "Value to forecast", ODD)
    click(page, "Remove mlp")
    click(page, "Backtest and forecast")
    shown = Path(download(page, "Download the forecast")).read_bytes()
    words = ["data=csv", "data.path=données (1).csv", f"data.target={ODD}", "model=baseline"]
    assert shown == (api.forecast(*words, *QUICK).out / "forecast.csv").read_bytes()
    expect(page.locator("b, em, img[alt=a]")).to_have_count(0)


def test_a_bad_upload_gets_the_command_lines_message(page, site, expect):
    rows = cases().astype({"value": object})
    rows.loc[4, "value"] = "<i>**many**</i>"
    rows.to_csv("bad.csv", index=False)
    Path("empty.csv").touch()
    page.goto(site)
    for name in ("empty.csv", "bad.csv"):
        with pytest.raises(UserError) as fault:
            api.run("data=csv", f"data.path={name}", *QUICK)
        upload(page, name)
        if name == "bad.csv":
            click(page, "Backtest and forecast")
        expect(page.locator(".alert")).to_have_text(str(fault.value))


def test_networks_example(page, site, expect):
    page.goto(f"{site}/networks")
    click(page, "Use example data")
    click(page, "Learn the network")
    expect(page.get_by_role("cell", name="naive_bayes")).to_be_visible()
    tables = pd.read_csv(download(page, "Download the tables"))
    assert tables["node"].nunique() == 12
    assert "probability ( fever |" in Path(download(page, "Download the network")).read_text()
    choose(page, "fever", "yes")
    expect(page.get_by_text("given fever=yes")).to_be_visible()
    expect(page.locator(".alert")).to_have_count(0)
    choose(page, "chest_pain", "yes")
    expect(page.locator(".alert")).to_contain_text("seek medical care")
    expect(page.locator("table").last.locator("td.text")).to_have_text(["4", "5", "6"])


def test_networks_upload_with_a_neural_model(page, site, expect):
    rows = simulate_records(300)[["cough", "fever", "test_result"]].rename(columns={"cough": ODD})
    rows.replace({"yes": True, "no": False}).to_excel("records.xlsx", index=False)
    page.goto(f"{site}/networks")
    upload(page, "records.xlsx")
    choose(page, "The network to draw", "neural_hill_climb")
    click(page, "Learn the network")
    expect(page.get_by_role("columnheader", name="SD", exact=True)).to_be_visible()
    expect(page.locator("label", has_text=ODD)).to_be_visible()
    expect(page.locator("b, em, img[alt=a]")).to_have_count(0)


def test_checklist(page, site, expect):
    page.goto(site)
    page.get_by_role("link", name="Symptom checklist").click()
    expect(page.get_by_role("heading", name="Symptom checklist")).to_be_visible()
    click(page, "Use example data")
    expect(page.get_by_text("Symptom group 2: flu-like, with fever.")).to_be_visible()
    expect(page.locator(".alert")).to_have_count(0)
    click(page, "Clear")
    expect(page.get_by_text("Symptom group 2")).to_have_count(0)
    page.get_by_text("Breathlessness", exact=True).click()
    expect(page.locator(".alert")).to_contain_text("seek medical care")
    expect(page.get_by_text("Symptom group 5 or above")).to_be_visible()
    expect(page.get_by_text("not a diagnosis")).to_be_visible()


def test_variants_example(page, site, expect):
    page.goto(f"{site}/variants")
    expect(page.get_by_text("Nothing yet").first).to_be_visible()
    click(page, "Use example data")
    for tab, header in (("Transfer", "against"), ("SHAP", "input"), ("Country ranking", "region")):
        expect(page.get_by_text("Nothing yet")).to_have_count(0)
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("columnheader", name=header, exact=True)).to_be_visible()
        expect(page.locator("[data-testid=stImage] img:visible").first).to_be_visible()
        settled(page)
        page.screenshot(path=f"{tab}.png")


def test_the_report_opens_offline(page, expect):
    api.run("model=seasonal_naive", "tracking=none")
    page.goto((api.report().out / "report.html").resolve().as_uri())
    expect(page.get_by_role("cell", name="seasonal_naive").first).to_be_visible()
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 3
    assert min(widths) > 0
