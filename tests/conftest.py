import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Tests run side by side, one to a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.pop("MLFLOW_TRACKING_URI", None)
# Only tests that ask for real data see it. Under its other name, it still reaches pytest's workers.
if _mirror := os.environ.pop("OUTBREAKLAB_DATA", ""):
    os.environ["TESTS_REAL_DATA"] = str(Path(_mirror).resolve())
_REAL_DATA = os.environ.get("TESTS_REAL_DATA")

import outbreaklab.tracking  # noqa: E402, F401  (turns MLflow's telemetry off before any import)

settings.register_profile(
    "quick",
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Every test starts in an empty folder, with its own download cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OUTBREAKLAB_CACHE", str(tmp_path / "cache"))
    return tmp_path


@pytest.fixture
def real_data(monkeypatch):
    """The folder of real data, which named sources then read."""
    if not _REAL_DATA:
        if os.environ.get("CI"):
            pytest.fail("CI must set OUTBREAKLAB_DATA")
        pytest.skip("set OUTBREAKLAB_DATA to a mirror of the real data")
    monkeypatch.setenv("OUTBREAKLAB_DATA", _REAL_DATA)
    return Path(_REAL_DATA)
