"""Each folder holds a model of simulated data as a release saved it, and the forecast it gave."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from outbreaklab import storage
from outbreaklab.errors import UserError

HERE = Path(__file__).parent


@pytest.mark.parametrize("version", range(1, storage.FORMAT_VERSION + 1))
def test_a_model_of_every_released_format_repeats_its_forecast(version):
    folder = HERE / f"format_{version}"
    again = storage.load(folder / "fitted").predict()
    np.testing.assert_allclose(
        again["value"], pd.read_csv(folder / "forecast.csv")["value"], atol=1
    )


def test_a_newer_format_is_refused():
    state = Path(shutil.copytree(HERE / "format_1/fitted", "newer"), "state.json")
    state.write_text(json.dumps({"format_version": storage.FORMAT_VERSION + 1}))
    with pytest.raises(UserError, match="Upgrade"):
        storage.load(state.parent)
