"""Optuna's own sampler tests, for every population method."""

import pytest
from optuna.testing import pytest_samplers

from outbreaklab.samplers.methods import SWARMS


class TestPopulationSamplers(
    pytest_samplers.BasicSamplerTestCase,
    pytest_samplers.RelativeSamplerTestCase,
    pytest_samplers.SingleOnlySamplerTestCase,
):
    @pytest.fixture(params=SWARMS)
    def sampler(self, request):
        # With three agents, the suite's ten trials reach well into the update rules.
        return lambda: SWARMS[request.param](budget=20, population=3)
