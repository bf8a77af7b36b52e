"""The pages on symptoms and variants, in Chromium. Screenshots are left in each test's folder."""

import re
from pathlib import Path

import pandas as pd
import pytest
from browsing import ODD, PHONE, choose, click, download, field, settled, upload
from helpers import ROOT

from outbreaklab.data.sources.simulated_symptoms import simulate_records

pytestmark = pytest.mark.browser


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
    page.get_by_text("Chest pain", exact=True).click()
    expect(page.locator(".alert")).to_contain_text("seek medical care")
    expect(page.locator("table").last.locator("td.text")).to_have_text(["4", "5", "6"])
    page.reload()
    expect(page.get_by_role("cell", name="naive_bayes")).to_be_visible()
    expect(field(page, "fever")).to_have_value("yes")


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


def test_networks_ask_what_a_blank_means_and_learn_from_the_answer(page, site, expect):
    """Of 100 with a tick 80 are positive, and of 100 without one 10."""
    fever = ["1"] * 100 + [""] * 100
    pcr = ["positive"] * 80 + ["negative"] * 110 + ["positive"] * 10
    rows = pd.DataFrame({"fever": fever, "cough": ["yes", "no"] * 100, "pcr": pcr})
    rows.to_csv("ticks.csv", index=False)
    page.goto(f"{site}/networks")
    upload(page, "ticks.csv")
    expect(field(page, "a blank means")).to_be_visible()
    expect(page.get_by_role("button", name="Learn the network")).to_be_disabled()
    choose(page, "a blank means", "no")
    click(page, "Learn the network")
    expect(page.get_by_role("cell", name="naive_bayes")).to_be_visible()
    settled(page)
    choose(page, re.compile(r"^`fever`"), "yes")
    expect(page.locator("table").last).to_contain_text(re.compile(r"positive0\.(79|80)"))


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


def test_the_checklists_warning_is_on_a_phones_screen(page, site, expect):
    page.set_viewport_size(PHONE)
    page.goto(f"{site}/checklist")
    page.get_by_text("Chest pain", exact=True).click()
    expect(page.locator(".alert")).to_be_in_viewport(ratio=1)
    page.get_by_text("Hoarseness", exact=True).click()
    page.get_by_text("The groups").scroll_into_view_if_needed()
    settled(page)
    expect(page.locator(".alert")).to_be_in_viewport(ratio=1)


def test_ticking_on_a_phone_moves_no_box(page, site, expect):
    page.set_viewport_size(PHONE)
    page.goto(f"{site}/checklist")
    expect(box := page.get_by_text("Chest pain", exact=True)).to_be_visible()
    settled(page)
    place = box.bounding_box()
    for warnings in (1, 0):
        page.mouse.click(place["x"] + 5, place["y"] + 5)
        expect(page.locator(".alert")).to_have_count(warnings)
        settled(page)
        assert box.bounding_box() == place


def test_the_checklist_allows_for_a_lacking_symptom(page, site, expect):
    page.goto(f"{site}/checklist")
    click(page, "Use example data")
    expect(page.get_by_text("Symptom group 2")).to_be_visible()
    page.get_by_text("Loss of smell", exact=True).click()
    expect(page.get_by_text("it also has: loss of smell")).to_contain_text("Symptom group 2")


def test_variants_on_a_fresh_clone(page, site, expect):
    gain = pd.read_csv(ROOT / "experiments/variant_transfer/tables/gain.csv")
    overall = gain.query("variant == 'all' and score == 'wis'").set_index("against")
    page.goto(f"{site}/variants")
    for against, words in (("control", "(the control)"), ("baseline", "the last value")):
        row, said = overall.loc[against], page.locator(".finding", has_text=words)
        expect(said).to_contain_text(f"{row['ratio']:.2f}")
        assert (": better." in said.inner_text()) == (row["ratio_high"] < 1)
    page.get_by_role("tab", name="SHAP").click()
    expect(page.get_by_role("columnheader", name="input", exact=True)).to_be_visible()
    page.get_by_role("tab", name="Country ranking").click()
    weights = pd.read_csv(ROOT / "experiments/variant_ranking/tables/weights.csv")
    closest = weights.groupby("criterion")["correlation"].mean().abs().idxmax()
    expect(page.get_by_text(f"it follows most closely: {closest} (")).to_be_visible()
    choose(page, "Look up", "Hungary")
    expect(page.locator(".finding", has_text="Delta: rank")).to_contain_text(
        "further away from rank 1"
    )
    expect(page.get_by_text("Nothing yet")).to_have_count(0)


def test_variants_example(page, site, expect):
    page.goto(f"{site}/variants")
    click(page, "Use example data")
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_role("progressbar")).to_have_count(0)
    settled(page)
    for tab, header in (("Transfer", "variant"), ("SHAP", "input"), ("Country ranking", "region")):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("columnheader", name=header, exact=True).first).to_be_visible()
        expect(page.locator(".plot img:visible").first).to_be_visible()
        assert "(example)" in field(page, "Run").locator("visible=true").input_value()
        settled(page)
        page.screenshot(path=f"{tab}.png")
