"""A newest value that is far from the earlier ones may be an error or the truth."""

import numpy as np
import pytest
from helpers import cases
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import outbreaklab
from outbreaklab.core.forecast import HUB_LEVELS
from outbreaklab.derived.mixture import mixture
from outbreaklab.models.ensemble.pool import Ensemble
from outbreaklab.models.mlp import MLP
from outbreaklab.nowcast.repairs import repair

STEADY = [60.0] * 40


def steady(freq, ending):
    rows = cases(70, list("abcdefg"), freq)
    rows["value"] = np.random.default_rng(0).poisson(60, len(rows))
    rows.loc[70 - len(ending) : 69, "value"] = ending
    return rows


@pytest.mark.parametrize(
    ("freq", "ending"), [("W-SAT", [700]), ("W-SAT", [2]), ("D", [900]), ("D", [0, 0])]
)
def test_the_interval_holds_both_readings_and_a_note_names_the_place(freq, ending):
    network = MLP(steps=60, members=1)
    model = network if freq == "D" else Ensemble(models={"one": network}, memory=0)
    made = outbreaklab.forecast(steady(freq, ending), 1, model=model)
    own, other = made.summary.iloc[0], made.summary.iloc[1]
    assert own["lower_95"] <= min(60, ending[-1]) and max(60, ending[-1]) <= own["upper_95"]
    assert other["upper_95"] < 150
    assert any(note.endswith("Locations (origins): a (1).") for note in made.notes)
    assert list(made.tables["repairs"]["reported"]) == ending


@pytest.mark.parametrize("ending", [[600, 590], [600] * 9, [0] * 7, [0] * 20])
def test_a_lasting_step_or_stop_is_believed(ending):
    found = repair(np.array([STEADY + ending]), counts=True)
    assert found.smooth[0, -1] == found.daily[0, -1] == ending[-1]
    assert np.isnan(found.if_true[0, -1])


def test_a_one_day_dump_and_a_usual_silence_are_still_repaired():
    assert repair(np.array([[*STEADY, 900, 60]]), counts=True).smooth[0, -1] < 70
    weekends = repair(np.array([STEADY + [0, 0, 180, 60, 60, 60, 60] * 2 + [0, 0]]), counts=True)
    assert (weekends.smooth[0, -1], np.isnan(weekends.if_true[0, -1])) == (60, True)


@given(st.floats(0, 9), st.floats(0.1, 0.9))
def test_a_mixture_has_the_weighted_sum_of_its_parts_probabilities(gap, weight):
    parts = np.array([stats.norm.ppf([[HUB_LEVELS]], centre) for centre in (10, 10 + gap)])
    mixed = mixture(parts, np.array([[weight], [1 - weight]]), HUB_LEVELS)[0, 0] - 10
    reached = weight * stats.norm.cdf(mixed) + (1 - weight) * stats.norm.cdf(mixed, gap)
    np.testing.assert_allclose(reached, HUB_LEVELS, atol=0.012)


@pytest.mark.parametrize("since", [0, 3])
def test_a_single_backlog_is_taken_for_no_habit(since):
    made = outbreaklab.forecast(steady("D", [0, 0, 0, 0, 300, *[60] * since]), model="foundation")
    assert made.summary.query("location == 'a'")["median"].between(50, 70).all()
    assert list(made.tables["repairs"]["used"]) == [60] * 5
