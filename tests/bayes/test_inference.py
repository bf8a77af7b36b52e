"""Queries against brute force and pgmpy, and the exported files."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from outbreaklab.core import Table
from outbreaklab.data.sources.simulated_symptoms import SimulatedSymptoms
from outbreaklab.errors import UserError
from outbreaklab.evaluation import TableView
from outbreaklab.tables.bayes.export import to_pgmpy, write_bif
from outbreaklab.tables.bayes.inference import posterior
from outbreaklab.tables.bayes.model import BayesianNetwork

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.fixture(scope="module")
def network():
    features = ["cough", "fever", "sob", "fatigue", "headache", "temperature"]
    table = SimulatedSymptoms(target="test_result", features=features).load()
    return BayesianNetwork(structure="hill_climb").fit(TableView(table=table)).network_


@given(st.integers(0, 10_000))
def test_posteriors_equal_sums_over_the_joint_distribution(seed):
    rng = np.random.default_rng(seed)
    sizes, order = rng.integers(1, 4, 6), rng.permutation(6).tolist()
    parents = {n: [m for m in order[: order.index(n)] if rng.random() < 0.5] for n in order}
    families = [(*parents[n], n) for n in range(6)]
    tables = [rng.dirichlet(np.ones(sizes[f[-1]]), sizes[list(f[:-1])]) for f in families]
    joint = np.einsum(*itertools.chain(*zip(tables, families, strict=True)), range(6))
    rows, node = rng.integers(0, sizes + 1, (12, 6)), int(rng.integers(6))
    for row, answer in zip(rows, posterior(families, tables, rows.T, node), strict=True):
        free = [n == node or row[n] == sizes[n] for n in range(6)]
        cut = joint[tuple(slice(None) if free[n] else row[n] for n in range(6))]
        kept = sum(free[:node])
        expected = np.moveaxis(cut, kept, 0).reshape(sizes[node], -1).sum(axis=1)
        np.testing.assert_allclose(answer, expected / expected.sum())


def test_many_columns_do_not_underflow():
    families = [*((600, n) for n in range(600)), (600,)]
    tables = [*[np.array([[0.01, 0.99], [0.01, 0.99]])] * 600, np.array([0.3, 0.7])]
    np.testing.assert_allclose(
        posterior(families, tables, np.zeros((601, 1), int), 600), [[0.3, 0.7]]
    )


@pytest.mark.parametrize("evidence", [{}, {"cough": "yes"}, {"headache": "no", "sob": "yes"}])
def test_pgmpy_reads_the_bif_file_and_gives_the_same_answers(network, evidence, workspace):
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader

    write_bif(network, path := workspace / "network.bif")
    model = BIFReader(path).get_model()
    assert model.check_model()
    assert set(model.edges()) == set(network.edges)
    for column in ("test_result", "temperature"):
        expected = VariableElimination(model).query([column], evidence, show_progress=False)
        np.testing.assert_allclose(network.query(column, evidence)["probability"], expected.values)


def test_any_names_survive_bif(workspace):
    from pgmpy.readwrite import BIFReader

    rng = np.random.default_rng(0)
    names = ["a b", "a_b", "A_B", "fièvre, {x}", "发烧", "table", "variable // probability", "t|u"]
    labels = ["1, 2", "(x)", "}", "default", "table 3"]
    frame = pd.DataFrame({name: rng.choice(labels, 200) for name in names})
    table = Table(name="t", frame=frame, features=tuple(names[:-1]), target=names[-1])
    network = BayesianNetwork().fit(TableView(table=table)).network_
    write_bif(network, workspace / "n.bif")
    read, written = BIFReader("n.bif").get_model(), to_pgmpy(network, plain_names=True)
    assert len(read.nodes) == len(names)
    for cpd in written.get_cpds():
        np.testing.assert_allclose(read.get_cpds(cpd.variable).values, cpd.values)


def test_unknown_is_not_absent(network):
    rows = pd.DataFrame({"fever": [None, "no", "FALSE", "never seen"]})
    unknown, absent, spelled, unseen = network.predict(rows, ["test_result"])[0]["positive"]
    assert unknown == pytest.approx(network.query("test_result", {})["probability"].iloc[1])
    assert absent == spelled < unknown == unseen


def test_a_number_falls_in_its_bin(network):
    top = network.states[network.node_named("temperature")].names[-1]
    by_number, by_name = (network.query("fever", {"Temperature": v}) for v in ("40.2", top))
    pd.testing.assert_frame_equal(by_number, by_name)
    assert by_number["probability"].iloc[1] > 0.8


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ({"rash": "yes"}, "no column 'rash'. It has cough"),
        ({"cough": "maybe"}, "one of no, yes"),
        ({"temperature": "warm"}, "Give a number"),
        ({"test_result": "positive"}, "both given and asked for"),
    ],
)
def test_bad_evidence_is_refused(network, evidence, message):
    with pytest.raises(UserError, match=message):
        network.query("test_result", evidence)
