"""Outpatient COVID-19 test records from Carbon Health and Braid Health, April to October 2020."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from outbreaklab.data.sources.download import GITHUB, Published, fetch
from outbreaklab.data.sources.records import FileReader, Mapper, RecordSource, Tally, filtered
from outbreaklab.options import options

SYMPTOMS = (
    *("cough", "fever", "sob", "diarrhea", "fatigue", "headache", "loss_of_smell"),
    *("loss_of_taste", "runny_nose", "muscle_sore", "sore_throat"),
)
LICENCE = (
    "The Carbon Health and Braid Health records are for non-commercial use only (CC BY-NC-SA 4.0)."
)
_EXAMINATION = (
    *("temperature", "pulse", "sys", "dia", "rr", "sats"),
    *("ctab", "labored_respiration", "rhonchi", "wheezes"),
)
_RESULT = "covid19_test_results"
_COMMIT = "91a46906f13faf215df7f7828b7f087ee504b6a4"
_SUFFIX = "_carbonhealth_and_braidhealth.csv"
_WEEKS = {
    "04-07": "c1423087e99ccb0cf75c6a712cb68a1c74a8e70d14b710e1b26675ecdb5ce66b",
    "04-14": "3aee54b9691f9aa0508b494b37a87eaf684191b71c8de9c7cdb838e761a1890a",
    "04-21": "e08d8e383794d32e2d7708f7665dcef18ae9dba0ade69dd438bfbee41ddbbdca",
    "04-28": "0d2679468f4ff3fe2aeba2063578833455a86377ccb1f395314a3cb8b7f1d1f9",
    "05-05": "35b9b02f8e8c22c484b67f8cf634b1d0eabe91bfa78313666088b162efdc5fa5",
    "05-12": "c8384d3d323aa3c2824a44e61cd157ccc66b1a39ce8750b87d3b53f477998b91",
    "05-19": "5aab7ee58d6bc276353ce20b86b838980a4dbe4ad51f6d702b88431ad8d24cd4",
    "05-26": "715473fd765cfaa7d4e8cc597c005faf4d111d9a14bbe235c119320c2e4c3cff",
    "06-02": "2275ce149c14af0cdc4ddddefccd7465771c57b9c5b186331594772be02292c0",
    "06-09": "542995b6ca23387ddc151dfc759df08861e811e2dae9f51c252d965a531a1a55",
    "06-16": "ebb7e14af2f0ab12a942251d57d8a5cf42903ab4a0d40f05458edb81dc0fa012",
    "06-23": "705a34c20bacb118377c520ee7fd9674ff43c46f8ac28029dde1f4f71a6312cf",
    "06-30": "ef6d7b83e2886e1cede4fa5b1f41378c9f646bfba67923c55a6abdad1439a105",
    "07-07": "0f186756ecabe1cacf7d351cd90f40537a45fd8a734cb0c83ac695d0664d4619",
    "07-14": "a32776b49af73be1c11f621a50aaf4cfb22b37e96ce077dc3fed0486e186479a",
    "07-21": "bb4a999ab1b2eb203ceba784e859208f6ed5b711fc71d427a2ce0dc81491d117",
    "07-28": "be45116ff9c4a4a6048658f5a913c84410c2166a54a7f1e5ed2fb5be444c7452",
    "08-04": "1caa57b0352d5f15ce6364200911bdd676df5b0aa32ecbdc85285a0588b71b3c",
    "08-11": "bbeb2a2bc14022fb2684d24ce9aec85f49dd332be5f71b7a3c439448f8539e69",
    "08-18": "70d0f116c0ffb4506051ad553f42fee729bf513c55bc74bf33bf824703d76574",
    "08-25": "9b5c7f40aa8819a70fc87ac548fd9c170d9f59f86b02bac4042873ecbd1809e2",
    "09-01": "a564f66b60f6cc2d6764433417360d45c78160b91f568916de464004a82b8bca",
    "09-08": "3a797fd3f10c008720e3511829d459408c743e2575298941b1bd06c150eee88c",
    "09-15": "8b8262fda0e2641a25e9b7451d34405607c83bece9c7a51240f80f3a86a56da9",
    "09-22": "7b1d7b23ac87e91e633f68a221b864c0c196c6ece50a10a92eb75b7bbef0bc2b",
    "09-29": "da253487ad4759854d9bd6497634967e46e1049c57e0e74664c57b754b0cfcdd",
    "10-06": "307ed8fc64755c11e29a304261ffe7d98518ed3b0bdf93ed64b646434c278d8b",
    "10-13": "c762b36782e2a341bc86bab19b42662ba3c1703811274b2cdcbf700e5889a8da",
    "10-20": "aacba5ad61dc7e5536b76d577d43e454742d009d2ed004c680abd30304813e6b",
}


@options
class CarbonHealth(RecordSource, Published):
    """Outpatients' symptoms and COVID-19 test results.

    Args:
        cohort: Each is part of the one before: `all` records, those with all 11 `symptoms` known,
            those also `examined` in full, and those of them who tested `positive`.
    """

    folder = "carbonhealth"

    name: str = "carbon_health"
    url: str = f"{GITHUB}/mdcollab/covidclinicaldata/{_COMMIT}/data"
    cohort: Literal["all", "symptoms", "examined", "positive"] = "symptoms"

    def __post_init__(self) -> None:
        self.features = self.features or SYMPTOMS

    def download(self, folder: Path) -> None:
        for week, sha256 in _WEEKS.items():
            fetch(f"{self.url}/{week}{_SUFFIX}", folder / f"{week}{_SUFFIX}", sha256=sha256)

    def read(self, mapper: Mapper) -> Tally:
        needed = {"all": (), "symptoms": SYMPTOMS}.get(self.cohort, SYMPTOMS + _EXAMINATION)
        reader = FileReader(
            columns=[*self.columns(), *needed, _RESULT], only_named=True, counted=False
        )
        folder = self.locate()
        # These files are so small that starting other processes would take longer than reading.
        tally = reader.read_all("Carbon Health", [folder / f"{w}{_SUFFIX}" for w in _WEEKS], map)
        cells = tally.sheet.cells
        if "age" in cells:
            cells = cells.assign(age=cells["age"].mask(cells["age"].str.startswith("-"), ""))
        tally = replace(tally, sheet=replace(tally.sheet, cells=cells, notes=[LICENCE]))
        tally = tally.take(np.asarray(~cells[list(needed)].isin(["", "NA"]).any(axis=1)))
        return filtered(tally, {_RESULT: ("Positive",)} if self.cohort == "positive" else {})
