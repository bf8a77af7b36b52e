from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from optuna.samplers import RandomSampler
from scipy import optimize, stats

from outbreaklab import api
from outbreaklab.errors import UserError
from outbreaklab.search import contests, ranks


class Counted(contests.FunctionContest):
    def __init__(self):
        super().__init__("sphere", 2, True, 0)
        self.asked = 0

    def ask(self, study):
        self.asked += not isinstance(study.sampler, RandomSampler)
        return super().ask(study)


@pytest.mark.parametrize("method", ["cso", "shsoa", "cmaes"])
def test_every_evaluation_counts_towards_the_budget(method):
    contest = Counted()
    (record,) = contests.race(contest, {method: 37}, seed=0)
    assert contest.asked == len(record["best"]) == 37
    assert record["best"][-1] == min(record["best"]) == contest.value(record["params"])


def test_all_methods_start_from_the_same_points():
    records = contests.race(
        Counted(), dict.fromkeys(["random", "tpe", "gp", "shsoa", "pso"], 5), seed=3
    )
    assert len({tuple(record["best"]) for record in records}) == 1


@pytest.mark.parametrize("name", contests.FUNCTIONS)
def test_a_shifted_function_is_least_at_its_optimum(name):
    contest = contests.FunctionContest(name, 3, True, seed=1)
    at = [
        contest.value(dict(zip(contest.space, contest.optimum + step, strict=True)))
        for step in (0, 0.3)
    ]
    assert at[0] == pytest.approx(0, abs=1e-12)
    assert at[1] > 0.1
    assert 0 < np.abs(contest.optimum).max() <= 0.8 * contests.FUNCTIONS[name][1]


def test_rosenbrock_matches_scipy():
    x = np.array([0.3, -1.2, 2.0])
    assert contests.rosenbrock(x) == pytest.approx(optimize.rosen(x + 1))


def test_holm_matches_a_worked_case():
    np.testing.assert_allclose(ranks.holm([0.01, 0.04, 0.03, 0.005]), [0.03, 0.06, 0.06, 0.02])


def test_ranks_follow_held_out_error_and_not_the_searchs_own_score():
    rng = np.random.default_rng(0)
    errors = {"tpe": rng.uniform(1, 2, 8)}
    errors["overfits"] = errors["tpe"] * rng.uniform(1.1, 1.5, 8)
    runs = pd.concat(
        pd.DataFrame({"method": method, "seed": range(8), "held_out": own, "best": 1 / own})
        for method, own in errors.items()
    ).assign(suite="tuning", problem="p", evaluations=9, seconds=0.0)
    board = ranks.rank_table(runs.reset_index(drop=True), "tpe").set_index("method")
    assert board.loc["overfits", ["mean_rank", "rank_low", "search_rank"]].tolist() == [2, 2, 1]
    assert board.loc["overfits", "ratio"] == pytest.approx(
        stats.gmean(errors["overfits"] / errors["tpe"])
    )
    assert board.loc["overfits", "p_value"] == pytest.approx(2 / 2**8)


def test_a_comparison_covers_all_suites_and_repeats_itself(toy, logged):
    words = (*toy, "search.methods=[tpe,shsoa]", "search.trials=7", "compare.seeds=2")
    words += (
        "compare.functions.names=[sphere]",
        "compare.selection.sizes=[5]",
        "executor.workers=1",
    )
    result = api.compare(*words, "out=c")
    table = pd.read_csv("c/comparison.csv")
    assert set(table["problem"]) == {"sphere centred", "sphere shifted", "toy", "5 features"}
    assert table.groupby("problem")["method"].agg(set).tolist() == [{"tpe", "shsoa"}] * 4
    assert set(table["evaluations"]) == {7}
    assert table["held_out"].notna().equals(table["suite"] != "functions")
    assert len(list(Path("c/plots").iterdir())) == 7
    children = [run for run in logged() if run.info.run_id != result.run_id]
    assert [run.data.params["problem"] for run in children] == ["toy"] * 4
    assert api.compare(*words, "out=d", "tracking=none", "plots=false").metrics == result.metrics
    min(Path("c/.races").iterdir()).unlink()
    resumed = api.compare(*words, "out=c", "tracking=none", "plots=false")
    timed_again = resumed.tables["searches"]["seconds"] != result.tables["searches"]["seconds"]
    assert timed_again.sum() == 2


def test_gp_stops_early_and_is_compared_where_it_stopped(quick):
    result = api.compare(
        *quick,
        "search.methods=[gp,random]",
        "compare={functions:{names:[sphere],evaluations:9,gp_evaluations:5,seeds:1}}",
        "compare.tuning=null",
        "compare.selection=null",
    )
    methods = result.tables["ranks"].groupby("evaluations")["method"].agg(set)
    assert methods.to_dict() == {5: {"gp", "random"}, 9: {"random"}}


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("search.methods=[tpe,owl]", "search.methods=owl"),
        ("compare.seed=3", "no option compare.seed"),
    ],
)
def test_a_users_fault_is_named(quick, word, message):
    with pytest.raises(UserError, match=message):
        api.compare(*quick, word)
