"""How a model learns from donors, and the control that shows whether it helped."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from pydantic import PositiveInt

from outbreaklab.core.storage import Storable
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Model
from outbreaklab.options import Names, Share, options
from outbreaklab.training.pausing import Lap


@options
class Transfer(Storable):
    """The `transfer` config group, without its donors. Options: docs/models.md.

    Args:
        pool: Add the donors' rows to the dataset's own, with no phase of their own.
        control: Train through the same phases, but on the dataset's own rows only.
    """

    steps: PositiveInt = 2000
    chain: bool = False
    pool: bool = False
    layers: Literal["all"] | Names = "all"
    freeze: Names = ()
    rehearsal: Share = 0.5
    passes: PositiveInt | None = None
    control: bool = False

    def donor_share(self, own_rows: int, draws: int) -> float:
        """The donors' share of `draws` rows: `rehearsal`, or more if own rows would repeat too often."""
        return (
            max(self.rehearsal, 1 - self.passes * own_rows / draws)
            if self.passes
            else self.rehearsal
        )

    def applied[M: Model](self, model: M) -> M:
        if not model.tags.transfer:
            raise UserError(
                f"{type(model).__name__} cannot learn from donors. "
                "Set transfer=none, or choose a network or model=xgboost."
            )
        if not model.tags.layers and (self.freeze or self.layers != "all"):
            raise UserError(
                f"{type(model).__name__} has no layers to copy or freeze. "
                "Remove transfer.freeze and transfer.layers, or choose a network."
            )
        learner = copy.copy(model)
        learner.transfer = self
        return learner

    def control_for[M: Model](self, model: M) -> M:
        return replace(self, control=True, layers="all", freeze=()).applied(model)


@dataclass(frozen=True, eq=False)
class Rows:
    """Training examples.

    Args:
        targets: Shape (rows, outputs), NaN where not observed.
        blocks: Rows with the same number are held out for validation together.
    """

    inputs: np.ndarray
    targets: np.ndarray
    blocks: np.ndarray

    def __len__(self) -> int:
        return len(self.inputs)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class TrainingData:
    """All that one fit learns from and, in a search that races, the `lap` that it is to run."""

    own: Rows
    donors: tuple[Rows, ...] = ()
    lap: Lap | None = None

    def under(self, transfer: Transfer | None) -> TrainingData:
        if transfer is None or not transfer.pool:
            return self
        return TrainingData(self.own if transfer.control else Rows.concat([self.own, *self.donors]))
