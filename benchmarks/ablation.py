"""The ensemble without each of its parts: python -m benchmarks.ablation [NAME ...]

Each line has a hub season's WIS and log-scale WIS over the hub ensemble's, and both coverages.
"""

import sys

from benchmarks.timing import scratch_folder
from outbreaklab import api

_CHRONOS = "{_target_:outbreaklab.models.pretrained.Chronos}"
VARIANTS = {
    "whole": [],
    "no_foundation": ["model.models.foundation=null"],
    "no_fitted_members": ["model.models.seasonal=null", "model.models.trees=null"],
    "all_members": ["model.standby=[]"],
    "no_revisions": ["model.revisions=false"],
    "no_outliers": ["model.outliers=false"],
    "no_calibration": ["model.calibrate=false"],
    "no_skill": ["model.skill=false"],
    "with_chronos": [f"model.models.chronos={_CHRONOS}", "model.weights.chronos=2"],
    "foundation": ["model=foundation"],
    "chronos": ["model=chronos"],
}
_SHOWN = ["relative_wis", "relative_log_wis", "coverage_50", "coverage_95"]


def main() -> None:
    with scratch_folder():
        for name in sys.argv[1:] or VARIANTS:
            beds = api.benchmark("suite=hubs", "tracking=none", *VARIANTS[name]).tables["beds"]
            for bed, scores in (
                beds.query("model_id != 'baseline'").set_index("bed")[_SHOWN].iterrows()
            ):
                print(name, bed, *(f"{score:.3f}" for score in scores), flush=True)


if __name__ == "__main__":
    main()
