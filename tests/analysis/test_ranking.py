import numpy as np
import pandas as pd
import pytest
from helpers import QUICK
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from outbreaklab import api
from outbreaklab.errors import UserError
from outbreaklab.tables.ranking import Ranker, growth

TABLE = pd.DataFrame(
    {"place": ["01", "NA", "c", "d"], "a": [1, 5, 3, 2], "b": [9, 2, 4, 1], "c": [3, 3, 8, 9]}
)


def ranked(table, *words):
    table.to_csv("table.csv", index=False)
    return api.rank(
        "data=table", "data.path=table.csv", "data.id=place", "rank.draws=20", *words, *QUICK
    )


@given(st.integers(0, 1000))
def test_a_criterion_left_out_gives_the_ranks_of_the_smaller_table(seed):
    values = np.random.default_rng(seed).normal(size=(12, 4))
    values[[0, 1, 2, 3], [0, 1, 2, 3]] = [9, -9, -9, -9]
    matrix, ranker = pd.DataFrame(values, columns=list("abcd")), Ranker(lowers=("a",), draws=1)
    whole = ranker.rank(matrix)
    for name, shift in whole.weights.set_index("criterion")["mean_rank_shift"].items():
        smaller = ranker.rank(matrix.drop(columns=name)).scores["rank"]
        assert shift == (smaller - whole.scores["rank"]).abs().mean()


def test_the_worked_example(real_data):
    tables = real_data.parent / "methods/tables"
    example = pd.read_csv(tables / "vidss_cocoso_example_scores.csv").rename(
        columns={"region": "place"}
    )
    out = ranked(example.iloc[:, :5], "rank.lowers=[people_vaccinated,Stringency Index]").out
    scores = pd.read_csv(out / "ranking.csv", index_col="place")["score"]
    np.testing.assert_allclose(scores[example["place"]], example["score"], atol=1e-6)
    expected = pd.read_csv(tables / "vidss_cocoso_example_weights.csv")
    pd.testing.assert_frame_equal(
        pd.read_csv(out / "weights.csv")[list(expected)], expected, atol=1e-6
    )


def test_growth_and_the_corrected_index_of_table_4(real_data):
    table = pd.read_csv(
        real_data.parent / "methods/tables/vidss_table4_recomputed.csv", index_col="country"
    )
    found = growth(table.filter(like="score_").rename(columns=lambda name: name[6:])).unstack()
    for variant in ("beta", "gamma", "delta", "omicron"):
        np.testing.assert_allclose(
            found["growth_pct", variant], table[f"g_pct_{variant}"], atol=1e-4
        )
        np.testing.assert_allclose(
            found["rpi_pct", variant], table[f"rpi_pct_{variant}"], atol=1e-4
        )


@given(st.integers(0, 999))
def test_units_order_and_direction_do_not_matter(seed):
    rng = np.random.default_rng(seed)
    matrix = pd.DataFrame(rng.normal(size=(12, 9))).add_prefix("c")
    plain = Ranker(draws=2).rank(matrix)
    changed = (
        (matrix * rng.uniform(0.1, 99, 9) + 5)
        .assign(c0=-matrix["c0"])
        .sample(frac=1, random_state=0)
    )
    np.testing.assert_allclose(
        Ranker(draws=2, lowers="c0").rank(changed).scores["score"].sort_index(),
        plain.scores["score"],
    )
    assert plain.weights["weight"].sum() == pytest.approx(1)


def test_a_clear_leader_is_stable_and_close_rivals_are_not():
    table = pd.DataFrame(
        {
            "place": list("wxyz"),
            "a": [9, 5, 2, 0],
            "b": [9, 2, 5, 1],
            "c": [9, 1, 1, 0],
            "d": [9, 0, 0, 1],
        }
    )
    kept = ranked(table, "rank.draws=200").tables["ranking"].set_index("place")["rank_kept"]
    assert kept["w"] == 1 > kept["x"]


def test_a_ranking_says_which_criteria_its_score_follows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((30, 4)), columns=list("abcd")).assign(place=range(30))
    result = ranked(table.assign(wealth=table["a"] + table["b"] + table["c"]), "rank.lowers=[d]")
    scores = result.tables["ranking"].astype({"place": int}).sort_values("place")["score"]
    weights = result.tables["weights"].set_index("criterion")
    assert weights.loc["d", "correlation"] == pytest.approx(spearmanr(table["d"], scores).statistic)
    assert (
        "5 criteria. By rank correlation, it follows most closely: wealth (+" in result.findings[0]
    )


def test_constant_criteria_and_missing_cells_get_defined_results():
    result = ranked(TABLE.assign(flat=7))
    assert "flat" in result.notes[0]
    pd.testing.assert_frame_equal(result.tables["ranking"], ranked(TABLE).tables["ranking"])
    filled = ranked(TABLE.assign(a=[1, None, 3, 2]), "rank.missing=median").tables["ranking"]
    pd.testing.assert_frame_equal(filled, ranked(TABLE.assign(a=[1, 2, 3, 2])).tables["ranking"])


@pytest.mark.parametrize(
    ("table", "words", "message"),
    [
        (TABLE.assign(a=[1, None, 3, 2]), [], "NA has no value for 'a'.*rank.missing=median"),
        (TABLE.assign(b=1, c=1), [], "two numeric criteria"),
        (TABLE.assign(place=list("aabc")), [], "a has several rows"),
        (TABLE.assign(a=["1", "5", "three", "2"]), [], "c, column 'a': 'three'"),
        (TABLE, ["rank.lowers=[z]"], "no column 'z'"),
    ],
)
def test_undefined_rankings_get_a_message(table, words, message):
    with pytest.raises(UserError, match=message):
        ranked(table, *words)


@pytest.mark.parametrize("rows", [2, 4])
def test_an_alternative_that_is_worst_on_everything_ranks_last(rows):
    scores = ranked(TABLE.assign(b=[0, 2, 4, 1], c=[1, 3, 8, 9])[:rows]).tables["ranking"]
    assert scores.iloc[-1][["place", "score", "rank_low"]].tolist() == ["01", 0, rows]
    assert (scores["score"][:-1] > 0).all()


@pytest.mark.parametrize(("numbers", "closing"), [("No.", "Average"), ("Zeile", "Keskiarvo")])
def test_row_numbers_a_closing_average_and_currency_signs_change_nothing(numbers, closing):
    saved = pd.concat([TABLE, TABLE[["a", "b", "c"]].mean().to_frame().T.assign(place=closing)])
    saved.insert(0, numbers, [1, 2, 3, 4, None])
    saved["c"] = saved["c"].map("\u00a3{:,.2f}".format)
    pd.testing.assert_frame_equal(ranked(saved).tables["ranking"], ranked(TABLE).tables["ranking"])


def test_a_criterion_that_looks_like_row_numbers_is_named_or_believed():
    table = pd.DataFrame({"place": list("wxyz"), "wait": [1, 2, 3, 4], "beds": [9, 4, 7, 5]})
    with pytest.raises(UserError, match=r"Row numbers are not criteria: wait.*rank\.criteria"):
        ranked(table)
    weights = ranked(table, "rank.lowers=[wait]").tables["weights"]
    assert list(weights["criterion"]) == ["wait", "beds"]


def test_the_variant_ranking_has_an_index_that_averages_zero(real_data):
    result = api.rank("tracking=none", "rank.draws=20")
    means = result.tables["ranking"].groupby("variant")["rpi_pct"].mean().dropna()
    assert means.to_dict() == pytest.approx({"Delta": 0, "Omicron": 0}, abs=1e-9)
    assert np.isfinite(result.tables["ranking"]["score"]).all()
    assert (result.out / "plots/rpi.png").is_file()
