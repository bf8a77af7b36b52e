import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from outbreaklab.samplers import PSOSampler, SHSOASampler, make_sampler, rules
from outbreaklab.samplers.coordinates import to_coordinate, to_value
from outbreaklab.samplers.methods import SWARMS

optuna.logging.set_verbosity(optuna.logging.ERROR)
SEEDS = st.integers(0, 1000)


def bowl(centre, sign=1, dimensions=3):
    def objective(trial):
        return sign * sum(
            (trial.suggest_float(f"x{n}", -10, 10) - centre) ** 2 for n in range(dimensions)
        )

    return objective


def searched(method, objective, trials, seed=0, **study):
    study = optuna.create_study(sampler=make_sampler(method, seed=seed, budget=trials), **study)
    study.optimize(objective, n_trials=trials)
    return study


def typical_error(method, centre):
    return np.median([searched(method, bowl(centre), 200, seed).best_value for seed in range(5)])


@pytest.mark.parametrize("method", SWARMS)
def test_a_new_sampler_continues_a_stored_study_exactly(method):
    whole = searched(method, bowl(3), 60)
    resumed = optuna.create_study(sampler=make_sampler(method, seed=0, budget=60))
    resumed.add_trials(whole.trials[:23])
    resumed.optimize(bowl(3), n_trials=37)
    assert [t.params for t in resumed.trials] == [t.params for t in whole.trials]
    assert searched(method, bowl(3), 60, seed=1).trials[30].params != whole.trials[30].params


@pytest.mark.parametrize("method", SWARMS)
def test_maximising_mirrors_minimising(method):
    up = searched(method, bowl(3, -1), 40, direction="maximize")
    assert [t.params for t in up.trials] == [t.params for t in searched(method, bowl(3), 40).trials]


@pytest.mark.parametrize("method", ["pso", "shsoa_unbiased"])
def test_the_unbiased_methods_beat_random_search_off_centre(method):
    assert typical_error(method, 6) < typical_error("random", 6) / 2


def test_hyenas_do_far_better_when_the_optimum_is_in_the_middle():
    assert typical_error("sho", 6) > 10 * typical_error("sho", 0)


@pytest.mark.parametrize("method", SWARMS)
def test_failed_pruned_infinite_and_open_trials_stop_nothing(method):
    study = optuna.create_study(sampler=make_sampler(method, seed=0, budget=60))
    for number in range(60):
        trial = study.ask()
        value = bowl(3)(trial)
        if number % 5 == 1:
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
        elif number % 5 == 2:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        elif number % 5:
            study.tell(trial, np.inf if number % 10 == 3 else value)
    assert np.isfinite([list(trial.params.values()) for trial in study.trials]).all()


def test_an_enqueued_trial_leads_the_swarm():
    study = optuna.create_study(sampler=PSOSampler(budget=50, seed=0))
    study.enqueue_trial({"x0": 9.0})
    study.optimize(bowl(9, dimensions=1), n_trials=50)
    assert np.median([abs(trial.params["x0"] - 9) for trial in study.trials[-10:]]) < 1


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="population >= 2"):
        SHSOASampler(population=1)
    with pytest.raises(ValueError, match="no search method 'sea'"):
        make_sampler("sea", seed=0, budget=1)


def moved(rule, seed, shift):
    x = np.random.default_rng(seed).uniform(-4, 4, (40, 3))
    return rule(x + shift, np.zeros(40), x[0] + shift, 0.3, np.random.default_rng(seed))[0] - shift


@given(SEEDS, st.floats(0.5, 3))
def test_only_the_faithful_hybrid_depends_on_where_zero_lies(seed, shift):
    unbiased = [moved(rules.unbiased_hybrid, seed, own) for own in (0, shift)]
    np.testing.assert_allclose(*unbiased, rtol=1e-6, atol=1e-6)
    assert not np.allclose(*(moved(rules.hybrid, seed, own) for own in (0, shift)))


def test_the_seagulls_multiplier_has_the_size_that_its_formula_implies():
    # At the start A = 2, so with x = best = 0.5 the distance is 1.
    x, rng = np.full((20_000, 1), 0.5), np.random.default_rng(0)
    k = np.linspace(0, 2 * np.pi, 20_001)
    r = np.exp(k)
    expected = np.median(np.abs((r * np.cos(k)) * (r * np.sin(k)) * (r * k)))
    assert np.median(np.abs(rules.attack(x, x[0], 0, rng) - 0.5)) == pytest.approx(
        expected, rel=0.2
    )


@given(SEEDS)
def test_hyenas_close_in_on_the_best_position_as_the_budget_ends(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-4, 4, (6, 3))
    np.testing.assert_allclose(rules.hunt(x, rng.random(6), x[2], 1.0, rng), np.tile(x[2], (6, 1)))


def test_a_cat_picks_copies_in_proportion_to_their_lead():
    rng = np.random.default_rng(0)
    picks = [rules.pick_copy(np.array([1.0, 3.0, 4.0, np.inf]), rng) for _ in range(2000)]
    np.testing.assert_allclose(
        np.bincount(picks, minlength=4) / 2000, [0.75, 0.25, 0, 0], atol=0.03
    )


@given(st.floats(-4, 4))
@pytest.mark.parametrize(
    "kind",
    [
        FloatDistribution(1e-4, 10, log=True),
        FloatDistribution(-1, 1, step=0.25),
        IntDistribution(1, 100, log=True),
        CategoricalDistribution(["a", None, 3]),
    ],
)
def test_a_value_survives_the_way_to_its_coordinate_and_back(kind, coordinate):
    value = to_value(coordinate, kind)
    assert to_value(to_coordinate(value, kind), kind) == pytest.approx(value)
