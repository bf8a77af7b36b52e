import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, serving

from outbreaklab import api
from outbreaklab.config.compose import compose
from outbreaklab.data.variants.reports import VariantReports
from outbreaklab.errors import UserError
from outbreaklab.jobs.job import Job

SUNDAYS = pd.date_range("2020-12-13", periods=8, freq="W-SUN")
DELTA = [0, 8, 1, 6, 10, 30, 60, 90]
OWN_FILES = [
    "data=eu_variants",
    "data.reports=reports.csv",
    "data.indicators=cases.csv",
    "data.signals=[share]",
]


@pytest.fixture(autouse=True)
def files(workspace):
    rows = [
        ("Norway", f"{day:%G-%V}", source, label, count)
        for day, delta in zip(SUNDAYS, DELTA, strict=True)
        for source, label, count in [
            ("GISAID", "AY.4.2", delta),
            ("GISAID", "B.1.1.7+E484K", 98 - delta),
            ("GISAID", "B.1.1.70", 2),
            ("GISAID", "UNK", 500),
            ("TESSy", "B.1.617.2", 400),
        ]
    ]
    columns = ["country", "year_week", "source", "variant", "number_detections_variant"]
    pd.DataFrame(rows, columns=columns).to_csv("reports.csv", index=False)
    days = pd.date_range("2020-12-07", SUNDAYS[-1])
    pd.DataFrame({"location": "Norway", "date": days, "new_cases": 100, "population": 5e6}).to_csv(
        "cases.csv", index=False
    )


def dataset(*words):
    return Job(compose(words)).dataset


def test_variant_cases_use_one_source_typed_samples_and_iso_weeks():
    panel = dataset(*OWN_FILES, "data.variant=Delta")
    np.testing.assert_array_equal(panel.dates, SUNDAYS.to_numpy("datetime64[D]"))
    np.testing.assert_allclose(panel.values[0], 7 * np.array(DELTA))
    assert "B.1.1.70 (16)" in panel.notes[0]


def test_a_series_is_unknown_until_its_second_week_in_a_row():
    panel = dataset(*OWN_FILES, "data.variant=Delta")
    assert len(panel.as_of(SUNDAYS[3])) == 0
    assert panel.as_of(SUNDAYS[4]).values.shape == (1, 5)


def test_users_extend_the_lineage_table():
    panel = dataset(*OWN_FILES, "data.lineages.Mine=[AY.4]", "data.variant=Mine")
    assert panel.values[0, -1] == 630
    with pytest.raises(UserError, match="no sample is Delta"):
        dataset(*OWN_FILES, "data.lineages.Mine=[AY.4]", "data.variant=Delta")


def test_a_chain_takes_only_earlier_variants_in_order():
    job = Job(compose(["data=eu_variants", "data.variant=BA.1", "transfer=variants"]))
    assert [source.variant for source in job.donor_sources.values()] == [
        ("Earlier",),
        ("Alpha",),
        ("Delta",),
    ]


@pytest.mark.parametrize("name", ["virusvariant_2021-12.csv.gz", "virusvariant_2023-W46.csv.gz"])
def test_both_dialects_give_ecdcs_own_percentages(real_data, name):
    path = real_data / "ecdc" / name
    ours = VariantReports(reports=path, lineages={"Beta": "B.1.351"}).shares().loc["France", "Beta"]
    theirs = pd.read_csv(path).query(
        "country == 'France' and source == 'GISAID' and variant == 'B.1.351' and year_week == '2021-15'"
    )
    assert 100 * ours["2021-04-18"] == pytest.approx(theirs["percent_variant"].item(), abs=0.3)


def test_the_papers_table_has_its_shape_and_its_inflated_target(real_data):
    frame = dataset("data=variant_table", "data.as_published=true").frame.set_index(
        ["variant", "country"]
    )
    assert frame.shape == (150, 26)
    assert frame.loc[("Omicron", "Austria"), "new_cases"] == pytest.approx(88.4e6, rel=0.01)


def test_erviss_downloads_with_its_pinned_checksum(real_data, monkeypatch):
    mirrored = dataset("data=erviss", "data.variant=XFG")
    assert 90 < np.nanmax(mirrored.values) <= mirrored.ceiling == 100
    Path("variants.csv").write_bytes(
        gzip.decompress((real_data / "ecdc/erviss-variants.csv.gz").read_bytes())
    )
    monkeypatch.delenv("OUTBREAKLAB_DATA")
    with serving(".") as (url, _):
        fetched = dataset("data=erviss", "data.variant=XFG", f"data.reports.url={url}/variants.csv")
    assert fetched.fingerprint() == mirrored.fingerprint()


def test_the_papers_donors_never_see_a_test_country(real_data):
    part = Job(compose(["experiment=variant_transfer_paper"])).parts()["Gamma"]
    view, tested = part.problem.view(0), part.dataset.frame["country"][part.problem.folds[0].test]
    assert [len(donor) for donor in view.donors] == [27, 27]
    assert not any(donor.frame["country"].isin(tested).any() for donor in view.donors)


def test_the_variant_experiment_reports_paired_gains_by_week():
    small = [
        "model.steps=10",
        "model.members=1",
        "transfer.steps=5",
        "cv.refit_every=99",
        "executor.workers=1",
    ]
    gain = "analyses=[{_target_:outbreaklab.papers.variant_gain.VariantGain}]"
    result = api.run("experiment=simulated_variants", *small, gain, *QUICK)
    by_weeks = result.tables["gain_by_weeks"].query("against == 'control' and score == 'wis'")
    assert list(by_weeks["weeks"]) == [2, 4, 8, 16]
    assert (by_weeks["ratio_low"] < by_weeks["ratio_high"]).sum() >= 3
    assert (result.out / "plots/gain.png").is_file()
