"""Several forecasters pooled by their recent skill."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat

from outbreaklab.errors import listed
from outbreaklab.evaluation import Forecaster, View
from outbreaklab.evaluation.contracts import FitsTogether
from outbreaklab.models.ensemble.calibration import Calibration, half_width
from outbreaklab.models.ensemble.record import Record
from outbreaklab.models.ensemble.replay import Replay
from outbreaklab.models.ensemble.replayed import Replayed
from outbreaklab.models.wrapping import as_model
from outbreaklab.nowcast.corrections import Corrections
from outbreaklab.options import Names, learned, options
from outbreaklab.training.transfer import Transfer
from outbreaklab.transforms.quantiles import KNOTS


@options
class Pooling(Calibration):
    """How the members' forecasts are joined, beside the calibration of the result.

    Attributes:
        learning_rate: How fast weight moves to the members with the better record.
        spread: How far any member's quantiles may lie from those of the heaviest member, in
            halves of its 50% interval. By default there is no limit.
    """

    learning_rate: NonNegativeFloat = 0.6
    spread: PositiveFloat | None = None

    def weights(self, record: Record, prior: np.ndarray) -> np.ndarray:
        """`prior`, moved towards the members with less pinball loss, the more so the longer the record."""
        shared = np.isfinite(record.quantiles).all(axis=(0, 2))
        errors = record.observed[shared, None] - record.quantiles[:, shared]
        losses = (errors * (np.array(KNOTS) - (errors < 0))).mean(axis=2) @ record.weight[shared]
        if not losses.min() > 0:
            return prior
        evidence = self.learning_rate * record.weight[shared].sum()
        return np.maximum(prior * (losses.min() / losses) ** evidence, 1e-9)

    def pooled(self, quantiles: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weighted mean over the first axis, of the members that have a forecast."""
        if self.spread is not None:
            heaviest = quantiles[weights.argmax()]
            reach = self.spread * half_width(heaviest)[..., None]
            kept = np.clip(quantiles, heaviest - reach, heaviest + reach)
            quantiles = np.where(np.isfinite(heaviest), kept, quantiles)
        shares = np.isfinite(quantiles) * weights.reshape(-1, *[1] * (quantiles.ndim - 1))
        with np.errstate(invalid="ignore"):
            return (np.nan_to_num(quantiles) * shares).sum(axis=0) / shares.sum(axis=0)


@dataclass
class _OnStandby(FitsTogether, Forecaster):
    """Is fitted only to data that has signals, static covariates or donors, and is then `model`."""

    model: Forecaster

    def __post_init__(self) -> None:
        self.transfer = self.model.transfer

    @property
    def corrections(self) -> Corrections:
        return self.model.corrections

    def can_forecast(self, view: View) -> np.ndarray:
        called = bool(view.panel.signals or view.panel.static_names or view.donors)
        return self.model.can_forecast(view) & called

    def fit_many(self, views: Sequence[View], seeds: Sequence[int]) -> list[Any]:
        return self.model.fit_many(views, seeds)

    def predict(self, view: View, dates: np.ndarray) -> np.ndarray:
        return self.model.predict(view, dates)


@options
class Ensemble(Replayed):
    """Pools any forecasters by their recent skill, and calibrates the result.

    `model=ensemble` is this class with the members and settings in docs/ensemble.md.

    Attributes:
        weights: Each model's weight before any record exists; 1 by default.
        standby: The models that join the others only given signals, static covariates or donors.
        alone: The models that learn without donors.
        revisions: Whether it asks the nowcast for small revisions; `outliers` is the like.
    """

    models: Annotated[
        dict[str, Annotated[Forecaster | None, BeforeValidator(as_model)]], Field(min_length=1)
    ]
    weights: dict[str, PositiveFloat] = field(default_factory=dict)
    pretraining: Transfer = field(default_factory=Transfer)
    standby: Names = ()
    alone: Names = ()
    revisions: bool = True
    outliers: bool = True
    calibrate: bool = True
    skill: bool = True
    pooling: Pooling = field(default_factory=Pooling)

    weights_: np.ndarray = learned()

    def __post_init__(self) -> None:
        if unknown := {*self.weights, *self.standby, *self.alone} - set(self.models):
            raise ValueError(
                f"weights, standby and alone must name models, and there is no model {listed(unknown)}"
            )
        if not any(self.models.values()):
            raise ValueError("models must hold at least one model")

    def members(self) -> dict[str, Forecaster]:
        plan = self.transfer or self.pretraining
        members = {name: model for name, model in self.models.items() if model is not None}
        members |= {
            name: plan.applied(model)
            for name, model in members.items()
            if model.tags.transfer and not model.tags.pretrained and name not in self.alone
        }
        if members.keys() <= set(self.standby):
            return members
        return {
            name: _OnStandby(own) if name in self.standby else own for name, own in members.items()
        }

    @property
    def origins(self) -> int:
        return self.memory if self.calibrate or self.skill else 0

    @property
    def corrections(self) -> Corrections:
        wanted = super().corrections
        wanted &= Corrections.ALL if self.revisions else ~Corrections.REVISIONS
        return wanted if self.outliers else wanted & ~Corrections.OUTLIERS

    def _with_replay(self, replay: Replay, view: View) -> Self:
        model = super()._with_replay(replay, view)
        model.weights_ = self._weights(model.record(view))
        return model

    def _weights(self, record: Record) -> np.ndarray:
        weights = np.array([self.weights.get(name, 1.0) for name in self.members()])
        weights = self.pooling.weights(record, weights) if self.skill else weights
        return weights / weights.sum()

    def combined(self, forecasts: np.ndarray, record: Record, view: View) -> np.ndarray:
        weights = self._weights(record)
        made, past = (self.pooling.pooled(own, weights) for own in (forecasts, record.quantiles))
        record = replace(record, quantiles=past[None])
        return self.pooling.applied(made, record, view) if self.calibrate else made

    def weighted_members(self) -> dict[str, tuple[Forecaster, float]]:
        """The fitted members by name, with the weights that they had when they were fitted."""
        triples = zip(self.members(), self.replay_.members, self.weights_, strict=True)
        fitted = {name: (member, weight) for name, member, weight in triples if member}
        total = sum(weight for _, weight in fitted.values())
        return {name: (member, float(weight / total)) for name, (member, weight) in fitted.items()}

    def remarks(self) -> list[str]:
        shares = ", ".join(f"{name} {own[1]:.0%}" for name, own in self.weighted_members().items())
        return [f"The ensemble's weights at its last fit: {shares}.", *super().remarks()]
