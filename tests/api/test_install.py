import subprocess
from pathlib import Path

import pytest
from helpers import python
from installing import installed


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_with_its_packaged_configs(origin, workspace):
    environment = installed(workspace, origin)
    found = python(
        "from outbreaklab.config.groups import PACKAGED; print(PACKAGED)", env=environment
    )
    assert Path(found.strip()) == workspace / "site/outbreaklab/conf"
    assert (
        workspace / "site/outbreaklab/runs/workspace_template/conf/experiment/first.yaml"
    ).is_file()
    words = ["run", "model=seasonal_naive", "cv.folds=2", "tracking=none", "plots=false", "out=run"]
    subprocess.run(["site/bin/outbreaklab", *words], env=environment, check=True)
    assert Path("run/metrics.json").is_file()
