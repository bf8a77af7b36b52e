"""Darts' and neuralforecast's models beside ours on the hubs: python -m benchmarks.libraries [NAME ...]

Each gets the same number of trials on FluSight 2022-23, which ends before any scored season begins.
`OUTBREAKLAB_DATA` must hold `hubs/` and `contests/`. It writes `experiments/libraries.csv`.
"""

import os
import shutil
import sys
from pathlib import Path

import pandas as pd

from benchmarks.timing import scratch_folder
from outbreaklab import api
from outbreaklab.files import write_csv

MODELS = ("nhits", "nf_lstm", "tide", "darts_trees", "mlp", "xgboost")
TRIALS = 8
_SEARCH = (
    *("data=hub", "cv.stride=2", "cv.refit_every=6", "search.objectives=[log_wis]"),
    *(f"search.trials={TRIALS}", "search.batch=4", "search.prune=false", "plots=false"),
)
_RESULTS = Path(__file__).parents[1] / "experiments/libraries.csv"


def scores(name: str, season: Path) -> pd.DataFrame:
    api.tune(f"model={name}", f"data.path={season}", *_SEARCH, "tracking=none", f"out=tuned/{name}")
    beds = api.benchmark("suite=hubs", f"model=tuned/{name}", "tracking=none").tables["beds"]
    return beds.query("model_id != 'baseline'").assign(model_id=name)


def main() -> None:
    season = Path(os.environ["OUTBREAKLAB_DATA"], "contests/flusight-2022").resolve()
    with scratch_folder():
        shutil.copytree(Path(__file__).with_name("conf"), "conf")
        for name in sys.argv[1:] or MODELS:
            print((own := scores(name, season)).to_string(index=False), flush=True)
            others = (
                [pd.read_csv(_RESULTS).query(f"model_id != {name!r}")] if _RESULTS.exists() else []
            )
            write_csv(pd.concat([*others, own]), _RESULTS, digits=4)


if __name__ == "__main__":
    main()
