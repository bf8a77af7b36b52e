"""The default forecaster on every suite: OUTBREAKLAB_DATA=MIRROR python -m benchmarks.suites [PART ...]

The mirror needs `hubs/`, `contests/` and `corpus/`.
"""

import os
from functools import cache

from benchmarks.parts import write_parts
from benchmarks.timing import scratch_folder
from outbreaklab import api
from outbreaklab.suites.suite import read_suites


def suites():
    with scratch_folder():
        names = f"hubs,contests,shifted,kinds,held_out,{os.environ['OUTBREAKLAB_DATA']}/corpus/suite.csv"
        result = api.benchmark(f"suite=[{names}]", "models=[ensemble,foundation]", "tracking=none")
    beds, held_out = result.tables["beds"], [bed.bed for bed in read_suites(["held_out"])]
    return beds.drop(columns="seconds").assign(held_out=beds["bed"].isin(held_out))


@cache
def _known():
    with scratch_folder():
        return api.benchmark(
            "suite=known_truth", "model=ensemble", "repeats=3", "tracking=none"
        ).tables


def known_truth():
    return _known()["summary"]


def known_seasons():
    return _known()["seasons"]


if __name__ == "__main__":
    write_parts(suites, known_truth, known_seasons)
