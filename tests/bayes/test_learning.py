"""Graphs and tables, against pgmpy on single records and against formulas."""

import math
import os
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import python
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score

from outbreaklab.core import Table
from outbreaklab.core.table import number_rows
from outbreaklab.data.sources.simulated_symptoms import SimulatedSymptoms
from outbreaklab.errors import UserError
from outbreaklab.evaluation import TableView
from outbreaklab.tables.bayes.export import to_pgmpy
from outbreaklab.tables.bayes.model import BayesianNetwork
from outbreaklab.tables.bayes.neural import NeuralTables
from outbreaklab.tables.bayes.states import OTHER, learn_states
from outbreaklab.tables.bayes.structure import family_score

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.fixture(scope="module")
def table():
    return SimulatedSymptoms(records=2000, target="test_result").load()


def fit(table, **options):
    return BayesianNetwork(**options).fit(TableView(table=table))


def table_of(**columns):
    *features, target = columns
    return Table(name="t", frame=pd.DataFrame(columns), features=tuple(features), target=target)


def test_tan_has_pgmpys_graph_and_tables(table):
    from pgmpy.estimators import BayesianEstimator, TreeSearch
    from pgmpy.models import DiscreteBayesianNetwork

    frame = table.frame.astype(object)
    graph = TreeSearch(frame, "cough", n_jobs=1).estimate("tan", "test_result", show_progress=False)
    network = fit(table, structure="tan").network_
    assert set(network.edges) == set(graph.edges())
    estimator = BayesianEstimator(DiscreteBayesianNetwork(graph.edges()), frame)
    for ours in to_pgmpy(network).get_cpds():
        theirs = estimator.estimate_cpd(ours.variable, "BDeu", equivalent_sample_size=5)
        assert ours.to_factor().__eq__(theirs.to_factor(), atol=1e-12)


@pytest.mark.parametrize("score", ["bic", "k2"])
def test_scores_equal_pgmpys(table, score):
    from pgmpy.structure_score import BIC, K2

    nodes, _, counts = BayesianNetwork().count(table)
    theirs = {"bic": BIC, "k2": K2}[score](table.frame.astype(object))
    for family in ([0], [0, 1], [11, 4, 2]):
        expected = theirs.local_score(nodes[family[-1]], tuple(nodes[n] for n in family[:-1]))
        assert family_score(counts.completed(family), score) == pytest.approx(expected)


def test_k2_gives_nothing_for_parents_that_never_occur():
    # One record in each of three states has probability 1/3 * 1/4 * 1/5 under a flat prior.
    assert family_score(np.array([[1, 1, 1], [0, 0, 0]]), "k2") == pytest.approx(-math.log(60))


@pytest.mark.parametrize("score", ["bic", "k2"])
def test_hill_climbing_finds_the_simulated_links_within_the_parent_limit(table, score):
    graph = nx.DiGraph(
        fit(table, structure="hill_climb", score=score, max_parents=2).network_.edges
    )
    assert nx.is_directed_acyclic_graph(graph)
    assert max(degree for _, degree in graph.in_degree) == 2
    for link in [("loss_of_smell", "loss_of_taste"), ("fever", "test_result"), ("cough", "sob")]:
        assert graph.to_undirected().has_edge(*link)


def test_hill_climbing_does_not_depend_on_the_hash_seed(table):
    code = """
from outbreaklab.data.sources.simulated_symptoms import SimulatedSymptoms
from outbreaklab.evaluation import TableView
from outbreaklab.tables.bayes.model import BayesianNetwork
view = TableView(table=SimulatedSymptoms(records=2000, target="test_result").load())
print(BayesianNetwork(structure="hill_climb").fit(view).network_.edges)
"""
    elsewhere = python(code, env=os.environ | {"PYTHONHASHSEED": "1"})
    assert elsewhere.strip() == str(fit(table, structure="hill_climb").network_.edges)


def test_empty_cells_invent_no_links():
    rng = np.random.default_rng(0)
    columns = {name: rng.choice(["x", "y"], 2000).astype(object) for name in "abct"}
    gaps = rng.random(2000) < 0.7
    columns["a"][gaps] = columns["b"][gaps] = None
    assert fit(table_of(**columns), structure="hill_climb").network_.edges == []


@pytest.mark.parametrize("structure", ["naive", "tan", "hill_climb"])
def test_counts_teach_what_the_records_do(structure):
    source = SimulatedSymptoms(target="test_result", features=["cough", "fever", "temperature"])
    records = source.load()
    assert len(records.counted()) < len(records) / 10
    single, counted = (fit(t, structure=structure) for t in (records, records.counted()))
    assert single.network_.edges == counted.network_.edges
    pd.testing.assert_frame_equal(single.predict(records.inputs), counted.predict(records.inputs))


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 2**40])] * 3), min_size=1, max_size=30))
def test_rows_share_a_number_only_if_equal(rows):
    rows = [(a, b % 1000003, c % 99991) for a, b, c in rows]
    numbers, first = number_rows(np.array(rows).T)
    assert [rows[n] for n in first] == list(dict.fromkeys(rows))
    assert [rows[n] for n in first[numbers]] == rows


def test_a_cut_has_the_greatest_mutual_information():
    rng = np.random.default_rng(1)
    values = 1e9 + rng.integers(0, 12, 600)
    classes = (rng.random(600) < np.where(values > 1e9 + 7, 0.8, 0.2)).astype(int)
    states = learn_states(pd.Series(values), classes, np.ones(600), bins=2)
    best = max(mutual_info_score(values > cut, classes) for cut in np.unique(values))
    assert mutual_info_score(states.encode(pd.Series(values)), classes) == pytest.approx(best)
    assert states.names == ("up to 1000000007.5", "over 1000000007.5")


def test_a_rare_value_of_a_binary_number_keeps_its_state():
    column = pd.Series([0.0] * 99 + [1.0])
    assert learn_states(column, np.arange(100) % 2, np.ones(100), bins=4).names == ("0", "1")


def test_names_that_would_identify_people_are_no_states():
    column = pd.Series([f"person {n}" for n in range(50)] + ["anonymous"] * 9)
    assert learn_states(column, np.zeros(59, int), np.ones(59), 4).names == ("anonymous", OTHER)


def test_neural_tables_learn_the_counts_and_doubt_where_records_are_few(table):
    counted = fit(table, structure="tan").network_.probability_tables()
    model = fit(table, structure="tan", neural=NeuralTables(members=10))
    neural = model.network_.probability_tables()
    sure = counted["sd"] < 0.02
    assert (neural["probability"] - counted["probability"])[sure].abs().max() < 0.02
    assert neural["sd"].corr(counted["sd"]) > 0.85
    assert 0.6 < (neural["sd"] / counted["sd"]).median() < 1.4
    assert model.losses()["train"].iloc[-1] < model.losses()["train"].iloc[0]
    assert (model.network_.query("test_result", {"fever": "yes"})["sd"] > 0).all()


def test_a_neural_fit_in_a_stack_equals_the_fit_alone(table):
    model = BayesianNetwork(neural=NeuralTables(members=2, steps=20))
    views = [TableView(table=table.take(np.arange(n))) for n in (500, 900)]
    stacked, (alone,) = model.fit_many(views, [0, 1]), model.fit_many(views[1:], [1])
    expected = alone.predict(table.inputs)
    np.testing.assert_allclose(stacked[1].predict(table.inputs), expected, atol=1e-4)
    assert not np.allclose(stacked[0].predict(table.inputs), expected, atol=1e-4)


def test_faulty_options_are_named(table):
    with pytest.raises(UserError, match=r"model\.root: 'nose'"):
        fit(table, root="nose")
    with pytest.raises(ValueError, match="cycle"):
        BayesianNetwork(structure="fixed", parents={"a": ["b"], "b": ["a"]})
    with pytest.raises(UserError, match=r"data\.task=classification"):
        fit(replace(table, frame=table.frame.assign(test_result=1.5)))
