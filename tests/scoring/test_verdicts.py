import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

from outbreaklab.scoring.paired import paired_difference, ratio_interval, verdict
from outbreaklab.search import ranks


def losses(rng, folds, places=8):
    """Each origin's and place's absolute errors of a random walk, one to four steps ahead."""
    walk = rng.standard_normal((folds + 4, places)).cumsum(axis=0)
    return sum(np.abs(walk[h : h + folds] - walk[:folds]) for h in range(1, 5))


def intervals(folds, gain=0.0, wave=0.0):
    rng, size = np.random.default_rng(folds), np.exp(wave * np.sin(np.arange(folds) / 8))[:, None]
    pairs = (
        (losses(rng, folds) * size * (1 - gain), losses(rng, folds) * size) for _ in range(1500)
    )
    return np.array([ratio_interval(*pair, 4)[1:] for pair in pairs])


@pytest.mark.parametrize("wave", [0, 1])
@pytest.mark.parametrize("folds", [6, 20, 57])
def test_equal_models_seldom_get_a_verdict(folds, wave):
    low, high = intervals(folds, wave=wave).T
    assert ((low > 1) | (high < 1)).mean() <= 0.07


@pytest.mark.parametrize(("places", "shared"), [(1, 0), (8, 0.9)])
@pytest.mark.parametrize("drift", [0.05, 0.3, 1])
@pytest.mark.parametrize("folds", [10, 20, 57])
def test_a_walk_that_drifts_gives_no_verdict_on_two_mirrored_models(folds, drift, places, shared):
    rng, levels = np.random.default_rng(folds), np.array([0.1, 0.3, 0.5, 0.7, 0.9])
    shocks = np.sqrt(shared) * rng.standard_normal((3000, folds + 4, 1))
    walks = (shocks + np.sqrt(1 - shared) * rng.standard_normal((3000, folds + 4, places))).cumsum(
        1
    )

    def wis(slope, h):
        error = (walks[:, h : h + folds] - walks[:, :folds] - slope * h)[..., None] - ndtri(
            levels
        ) * h**0.5
        return ((levels - (error < 0)) * error).sum(axis=-1)

    up, down = (sum(wis(slope, h) for h in range(1, 5)) for slope in (drift, -drift))
    low, high = np.array([ratio_interval(*pair, 4)[1:] for pair in zip(up, down, strict=True)]).T
    # 5%, and three standard errors of this simulation.
    assert ((low > 1) | (high < 1)).mean() <= 0.062


def test_a_lone_series_gets_a_verdict_on_a_steady_gain_and_copies_of_it_add_nothing():
    rng = np.random.default_rng(0)
    theirs = losses(rng, 20, places=1)
    ours = theirs * rng.normal(0.7, 0.1, theirs.shape)
    assert ratio_interval(ours, theirs, 4)[2] < 1
    np.testing.assert_allclose(
        ratio_interval(ours.repeat(9, axis=1), theirs.repeat(9, axis=1), 4),
        ratio_interval(ours, theirs, 4),
    )


@pytest.mark.parametrize(("folds", "power"), [(20, 0.6), (57, 0.98)])
def test_a_real_gain_is_found(folds, power):
    assert (intervals(folds, gain=0.3)[:, 1] < 1).mean() > power


def test_too_few_folds_give_no_verdict_however_large_the_gap():
    own = pd.DataFrame(
        {"fold": range(6), "task": range(6), "reference_date": range(6), "wis": np.arange(1.0, 7)}
    )
    scored = pd.concat([own.assign(model_id="a"), own.assign(model_id="b", wis=own["wis"] + 90)])
    assert verdict("a", "b", "wis", paired_difference(scored, "a", "b", "wis", 4)).endswith(
        "(too few folds for a verdict)."
    )


@pytest.mark.parametrize(
    ("low", "high", "words"), [(0.5, 0.9, "beats"), (0.9, 1.0, "not clearly"), (1.1, 2, "loses to")]
)
def test_a_win_needs_an_interval_without_a_tie(low, high, words):
    assert words in verdict("a", "b", "mae", {"ratio": low, "ratio_low": low, "ratio_high": high})


def test_problems_that_share_a_seed_are_one_piece_of_evidence():
    runs = pd.DataFrame(
        {
            "suite": "tuning",
            "evaluations": 9,
            "problem": problem,
            "seed": seed,
            "method": method,
            "seconds": 1,
        }
        | dict.fromkeys(["best", "held_out"], error + problem / 100)
        for problem in range(10)
        for seed in range(3)
        for method, error in (("tpe", 1), ("lucky", 0.5 + seed / 10))
    )
    assert ranks.rank_table(runs, "tpe").set_index("method").loc["lucky", "p_value"] == 0.25
