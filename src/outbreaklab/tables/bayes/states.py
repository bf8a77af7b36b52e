"""The states of each column: its categories, or bins chosen by mutual information."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from outbreaklab.core.storage import Storable
from outbreaklab.data.reading.answers import ANSWERS

OTHER = "(other)"
_MOST_CATEGORIES = 12
_SMALLEST_BIN_SHARE = 0.05


@dataclass(frozen=True)
class States(Storable):
    """The values that a node can take.

    Args:
        cuts: For a numeric column, the upper ends of all bins but the last.
    """

    names: tuple[str, ...]
    cuts: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.names)

    def encode(self, column: pd.Series) -> np.ndarray:
        """Each value's state number. One past the last state means unknown."""
        if self.cuts is not None:
            values = column.to_numpy(float)
            return np.where(np.isnan(values), len(self), np.searchsorted(self.cuts, values))
        codes, labels = pd.factorize(column)
        unseen = len(self) - 1 if self.names[-1] == OTHER else len(self)
        numbers = [unseen if (n := self.number_of(str(label))) is None else n for label in labels]
        return np.array([*numbers, len(self)])[codes]

    def number_of(self, label: str) -> int | None:
        """The state that a label names, in any case and any spelling of yes or no."""
        if label in self.names:
            return self.names.index(label)
        names, label = [name.casefold() for name in self.names], label.casefold()
        # Beside a 2, a 1 need not mean yes.
        if all(name in ANSWERS for name in names if name.isdecimal()):
            names, label = [ANSWERS.get(name, name) for name in names], ANSWERS.get(label, label)
        return names.index(label) if label in names else None


def learn_states(column: pd.Series, classes: np.ndarray, weights: np.ndarray, bins: int) -> States:
    """From training rows only, whose target has the state numbers `classes`."""
    if column.dtype.kind == "f":
        seen = column.notna().to_numpy()
        return _bins(column.to_numpy()[seen], classes[seen], weights[seen], bins)
    codes, labels = pd.factorize(column, sort=True)
    if 0 < len(labels) <= _MOST_CATEGORIES:
        return States(tuple(map(str, labels)))
    totals = np.bincount(codes + 1, weights)[1:]
    commonest = np.argsort(-totals, kind="stable")[: _MOST_CATEGORIES - 1]
    # A category that occurs once or twice would identify its records.
    return States((*(str(labels[n]) for n in sorted(commonest) if totals[n] > 2), OTHER))


def _bins(values: np.ndarray, classes: np.ndarray, weights: np.ndarray, bins: int) -> States:
    distinct, ranks = np.unique(values, return_inverse=True)
    if 0 < len(distinct) <= bins:
        return States(tuple(f"{v:.15g}" for v in distinct), (distinct[:-1] + distinct[1:]) / 2)
    if not len(distinct):
        return States(("any",), np.zeros(0))
    from sklearn.tree import DecisionTreeClassifier

    # A split's gain in entropy is the mutual information between the bins and the target.
    tree = DecisionTreeClassifier(
        criterion="entropy",
        max_leaf_nodes=bins,
        min_weight_fraction_leaf=_SMALLEST_BIN_SHARE,
        random_state=0,
    )
    # Ranks, because the tree would round large values to single precision.
    nodes = tree.fit(ranks[:, None], classes, weights).tree_
    below = np.sort(nodes.threshold[nodes.feature >= 0]).astype(int)
    cuts = [_short_number_between(distinct[n], distinct[n + 1]) for n in below]
    if not cuts:
        return States(("any",), np.zeros(0))
    texts = [f"{cut:.15g}" for cut in cuts]
    inner = (f"{low} to {high}" for low, high in pairwise(texts))
    return States((f"up to {texts[0]}", *inner, f"over {texts[-1]}"), np.array(cuts))


def _short_number_between(low: float, high: float) -> float:
    middles = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 16))
    return next((middle for middle in middles if low < middle < high), low)
