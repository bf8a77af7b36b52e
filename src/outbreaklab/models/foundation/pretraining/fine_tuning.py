"""Transfer that starts from pretrained weights, and its control, which starts from random ones."""

import math
from dataclasses import replace

import pandas as pd

from outbreaklab.errors import UserError
from outbreaklab.evaluation import View
from outbreaklab.models.foundation.pretrained_weights import PretrainedWeights
from outbreaklab.models.foundation.pretraining.corpus import Corpus, RealPanel, real_panels
from outbreaklab.models.foundation.pretraining.examples import Mixture
from outbreaklab.models.foundation.pretraining.loop import Checkpoint, train
from outbreaklab.models.foundation.pretraining.recipe import Recipe
from outbreaklab.training.transfer import Transfer

_BATCH_SIZE, _EPOCH_UPDATES = 128, 100
# Random weights need larger steps than those that are nearly right.
_CONTROL_LR = 0.0025


def fine_tuned(
    weights: PretrainedWeights,
    view: View,
    transfer: Transfer,
    *,
    updates: int,
    lr: float,
    seed: int,
    accelerator: str,
) -> tuple[PretrainedWeights, pd.DataFrame]:
    """Weights trained on any donors and then on the view's own panel, and the curve of their loss.

    In the last phase a share `transfer.rehearsal` of the examples come from the donors or, if
    there are none, from the simulator. The control makes as many updates, on the own panel alone.
    """
    if transfer.chain or transfer.pool:
        raise UserError(
            "model=foundation takes all donors in one phase. Remove transfer.chain and .pool."
        )
    share = 0.0 if transfer.control else transfer.rehearsal
    own = real_panels(view.panel, 1 - share)
    donors = [part for donor in view.donors for part in real_panels(donor, 1 / len(view.donors))]
    phases: list[tuple[list[RealPanel], float, int]] = [(own, 1 - share, updates)]
    if donors and transfer.control:
        phases.insert(0, (own, 1.0, transfer.steps))
    elif donors:
        rehearsed = [replace(part, weight=share * part.weight) for part in donors if share]
        phases = [(donors, 1.0, transfer.steps), ([*own, *rehearsed], 1.0, updates)]
    if transfer.control:
        weights, lr = (
            replace(weights, tensors={}, inputs=(), last_date=None, datasets=()),
            _CONTROL_LR,
        )
    curve: list[dict[str, float]] = []
    for panels, real, count in phases:
        epochs = math.ceil(count / _EPOCH_UPDATES)
        recipe = Recipe(
            epochs=epochs,
            epoch_updates=math.ceil(count / epochs),
            batch_size=_BATCH_SIZE,
            lr=lr,
            weight_decay=0.05,
            dropout=0,
            mixture=Mixture(real=real, frequencies={view.panel.calendar.frequency: 1}),
        )
        done = train(
            Checkpoint(weights),
            recipe,
            Corpus(tuple(panels)),
            seed=seed,
            trainer={"accelerator": accelerator},
        )
        before = curve[-1]["step"] if curve else 0
        weights = done.weights
        curve += [point | {"step": point["step"] + before} for point in done.curve]
    return weights, pd.DataFrame(curve)
