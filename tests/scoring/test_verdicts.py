import numpy as np
import pandas as pd
import pytest

from outbreaklab.scoring.paired import paired_difference, ratio_interval, verdict
from outbreaklab.search import ranks


def losses(rng, folds, places=8):
    """Each origin's absolute errors of a random walk, one to four steps ahead."""
    walk = rng.standard_normal((folds + 4, places)).cumsum(axis=0)
    return sum(np.abs(walk[h : h + folds] - walk[:folds]).sum(axis=1) for h in range(1, 5))


def intervals(folds, gain=0.0, wave=0.0):
    rng, size = np.random.default_rng(folds), np.exp(wave * np.sin(np.arange(folds) / 8))
    pairs = (
        (losses(rng, folds) * size * (1 - gain), losses(rng, folds) * size) for _ in range(1500)
    )
    return np.array([ratio_interval(*pair, 4)[1:] for pair in pairs])


@pytest.mark.parametrize("wave", [0, 1])
@pytest.mark.parametrize("folds", [6, 20, 57])
def test_equal_models_seldom_get_a_verdict(folds, wave):
    low, high = intervals(folds, wave=wave).T
    assert ((low > 1) | (high < 1)).mean() <= 0.07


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
