"""The ensemble without each of its parts, and its peers: python -m benchmarks.ablation [NAME ...]

Each line has a season's WIS and log-scale WIS over the hub ensemble's, and both coverages.
"""

import shutil
import sys
from pathlib import Path

from benchmarks.timing import scratch_folder
from outbreaklab import api
from outbreaklab.config.compose import compose, flatten

HUBS = ("flusight", "covidhub", "respicast")
_CHRONOS = "{_target_:outbreaklab.models.pretrained.Chronos}"
_SIMULATED = flatten(compose(["transfer=simulated"])["transfer"]["donors"])
VARIANTS = {
    "whole": [],
    "no_donors": ["model.donors=null"],
    "simulated_donors": [
        "model.donors.ilinet=null",
        *(f"model.donors.{k}={v}" for k, v in _SIMULATED.items()),
    ],
    "no_revisions": ["model.revisions=false"],
    "no_outliers": ["model.outliers=false"],
    "no_calibration": ["model.calibrate=false"],
    "no_skill": ["model.skill=false"],
    "no_signals": ["data.signals=[]"],
    "one_model": ["model.models.recent=null", "model.models.timeless=null"],
    "with_chronos": [f"model.models.chronos={_CHRONOS}", "model.weights.chronos=2"],
    "chronos": ["model=chronos"],
    "nhits": ["model=nhits"],
}


def main() -> None:
    with scratch_folder():
        shutil.copytree(Path(__file__).with_name("conf"), "conf")
        for name in sys.argv[1:] or VARIANTS:
            for hub in HUBS:
                words = [f"experiment={hub}_ensemble", "tracking=none", "plots=false"]
                table = api.run(*words, *VARIANTS[name]).table
                own = table[table["model_id"].isin(["ensemble", name])]
                for season, _, tasks, _, *scores in own.itertuples(index=False):
                    print(name, hub, season, tasks, *(f"{s:.3f}" for s in scores), flush=True)


if __name__ == "__main__":
    main()
