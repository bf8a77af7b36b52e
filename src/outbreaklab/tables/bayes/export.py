"""A network as pgmpy's model, and as a BIF file."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from outbreaklab.tables.bayes.network import Network


def to_pgmpy(network: Network, *, plain_names: bool = False) -> Any:
    """A `DiscreteBayesianNetwork`. With `plain_names`, one whose names BIF can hold."""
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    spell: Any = _words if plain_names else list
    nodes, states = spell(network.nodes), [spell(states.names) for states in network.states]
    model = DiscreteBayesianNetwork()
    model.name = "outbreaklab"
    model.add_nodes_from(nodes)
    for (*parents, node), table in zip(network.families, network.tables, strict=True):
        model.add_edges_from([(nodes[parent], nodes[node]) for parent in parents])
        model.add_cpds(
            TabularCPD(
                nodes[node],
                table.shape[-1],
                table.reshape(-1, table.shape[-1]).T,
                evidence=[nodes[parent] for parent in parents] or None,
                evidence_card=list(table.shape[:-1]) or None,
                state_names={nodes[n]: states[n] for n in (*parents, node)},
            )
        )
    return model


CODING = "coding.json"
"""Beside a saved network: how its records wrote yes and no, if the user had to say."""


def write_bif(network: Network, path: Path) -> None:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        from pgmpy.readwrite import BIFWriter

    path.write_text(str(BIFWriter(to_pgmpy(network, plain_names=True))), encoding="utf-8")


def _words(names: Sequence[str]) -> list[str]:
    """Distinct names of ASCII letters, digits, `_`, `.` and `-`: BIF has no quoting."""
    words: dict[str, str] = {}
    for name in names:
        unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        word = re.sub(r"[^\w.\-]+", "_", unaccented) or "_"
        # pgmpy's reader takes these for keywords even inside a name, and ignores the case of names.
        word = re.sub("table|default", lambda keyword: keyword[0].capitalize(), word)
        while word.lower() in words:
            word += "_"
        words[word.lower()] = word
    return list(words.values())
