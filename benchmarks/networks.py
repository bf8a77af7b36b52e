"""One TAN fold on 71,035 records, against plain pgmpy: learn, then predict all 12 columns.

python benchmarks/networks.py          the comparison
python benchmarks/networks.py memory   peak memory of a run on 50 million records (Linux, minutes)
"""

import contextlib
import io
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from outbreaklab.config.compose import compose
from outbreaklab.core import Table
from outbreaklab.data.sources.download import Unavailable
from outbreaklab.data.sources.simulated_symptoms import simulate_records
from outbreaklab.evaluation import TableView
from outbreaklab.jobs.job import Job
from outbreaklab.tables.bayes.model import BayesianNetwork


def _fold() -> tuple[Table, pd.DataFrame]:
    try:
        job = Job(compose(["data=carbon_health", "model=tan"]))
        problem = job.problem
    except Unavailable:
        job = Job(compose(["data=simulated_symptoms", "data.records=71035", "model=tan"]))
        problem = job.problem
    return problem.view(0).table, job.dataset.take(problem.folds[0].test).frame


def _ours(train: Table, test: pd.DataFrame) -> pd.DataFrame:
    model = BayesianNetwork(structure="tan").fit(TableView(table=train))
    chances = model.predict_columns(test, list(test))
    return pd.DataFrame({name: p.idxmax(axis=1) for name, p in zip(test, chances, strict=True)})


def _pgmpy(train: Table, test: pd.DataFrame) -> pd.DataFrame:
    from pgmpy.estimators import BayesianEstimator, TreeSearch
    from pgmpy.models import DiscreteBayesianNetwork

    rows, test = train.frame.astype("category"), test.astype(object)
    search = TreeSearch(rows, train.features[0], n_jobs=1)
    model = DiscreteBayesianNetwork(
        search.estimate("tan", train.target, show_progress=False).edges()
    )
    estimator = BayesianEstimator(model, rows)
    model.add_cpds(*estimator.get_parameters("BDeu", n_jobs=1, equivalent_sample_size=5))
    return pd.DataFrame(
        {name: model.predict(test.drop(columns=name), n_jobs=1)[name] for name in test}
    )


def measure() -> list[dict]:
    """Scores are accuracies. Imports are not timed, and the two must predict alike."""
    warnings.simplefilter("ignore", FutureWarning)
    import pgmpy.estimators

    pgmpy.config.set_show_progress(False)
    train, test = _fold()
    seconds, predicted = {}, {}
    for side in (_ours, _pgmpy):
        started = time.perf_counter()
        with contextlib.redirect_stderr(io.StringIO()):
            predicted[side] = side(train, test).sort_index().to_numpy(str)
        seconds[side] = time.perf_counter() - started
    np.testing.assert_array_equal(predicted[_ours], predicted[_pgmpy])
    return [
        {
            "case": f"One TAN fold, {len(train) + len(test):,} records of {train.name}",
            "peer": "pgmpy",
            "ours_seconds": seconds[_ours],
            "peer_seconds": seconds[_pgmpy],
            "target": 10,
            "ours_score": float((predicted[_ours] == test.to_numpy(str)).mean()),
            "peer_score": float((predicted[_pgmpy] == test.to_numpy(str)).mean()),
        }
    ]


def peak_megabytes(files: int = 2, millions: int = 25) -> float:
    """The peak resident memory of one process that counts the files and cross-validates TAN."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "records")
        folder.mkdir()
        rows = simulate_records(1_000_000).drop(columns="temperature").to_csv(index=False)
        header, _, million = rows.encode().partition(b"\n")
        for number in range(files):
            with (folder / f"{number}.csv").open("wb") as file:
                file.writelines([header, b"\n", *[million] * millions])
        words = ["run", "data=symptoms", "data.path=records", "model=tan", "executor.workers=1"]
        subprocess.run(
            [sys.executable, "-m", "outbreaklab", *words, "tracking=none"], cwd=name, check=True
        )
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024


if __name__ == "__main__":
    print(
        f"Peak: {peak_megabytes():.0f} MB"
        if sys.argv[1:] == ["memory"]
        else pd.Series(measure()[0])
    )
