"""The pretraining loop. Each epoch draws new examples from its own seed, so a run resumes exactly."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import joblib
import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import Checkpoint as CheckpointCallback
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from torch import Tensor, nn

import outbreaklab.training.trainer  # noqa: F401  (quietens Lightning)
from outbreaklab.core.build import construct
from outbreaklab.core.storage import Storable
from outbreaklab.errors import UserError
from outbreaklab.models.foundation.inputs import input_names
from outbreaklab.models.foundation.pretrained_weights import PretrainedWeights
from outbreaklab.models.foundation.pretraining.batches import Batch, Batches, Lots
from outbreaklab.models.foundation.pretraining.corpus import Corpus
from outbreaklab.models.foundation.pretraining.examples import Examples
from outbreaklab.models.foundation.pretraining.optimizer import MuonWithAdamW
from outbreaklab.models.foundation.pretraining.recipe import Recipe
from outbreaklab.transforms.quantiles import KNOTS

_WARM_UP, _COOL_DOWN = 0.03, 0.6
_VALIDATION_ROWS = 65_536


@dataclass(frozen=True)
class Checkpoint(Storable):
    """All that a run needs to go on.

    Attributes:
        optimizer: The optimiser's state, by the number of each parameter.
        curve: For each finished epoch, its last `step`, and the `train` and `validation` losses.
    """

    weights: PretrainedWeights
    optimizer: dict[int, dict[str, np.ndarray]] = field(default_factory=dict)
    curve: tuple[dict[str, float], ...] = ()

    @property
    def updates(self) -> int:
        return int(self.curve[-1]["step"]) if self.curve else 0


@cache
def _knots(device: torch.device) -> Tensor:
    """Kept, since each copy to an accelerator waits for all its work."""
    return torch.tensor(KNOTS, device=device)


def pinball(quantiles: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The weighted pinball loss, summed over steps and averaged over levels and rows."""
    errors = targets[..., None] - quantiles
    losses = errors * _knots(quantiles.device) + torch.relu(-errors)
    return (losses.mean(dim=-1) * weights).sum(dim=-1).mean()


def _evened(quantiles: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """`pinball`, with more weight on narrow forecasts, whose small errors would teach too little."""
    width = (quantiles[..., -2] - quantiles[..., 1]).detach()
    return pinball(quantiles, targets, weights * (width / 3 + 0.02) ** -0.35)


def fast_precision(accelerator: str) -> str:
    """Mixed bfloat16 where the hardware that trains computes in it, which about halves the time."""
    if accelerator == "cpu" or not torch.accelerator.is_available():
        # torch can tell from 2.11 on.
        features: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
        native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16"))
    else:
        native = torch.cuda.is_available() and torch.cuda.is_bf16_supported(
            including_emulation=False
        )
    return "bf16-mixed" if native else "32-true"


def train(
    start: Checkpoint,
    recipe: Recipe,
    corpus: Corpus,
    *,
    seed: int = 0,
    workers: int | None = 0,
    trainer: dict[str, Any] | None = None,
    after_epoch: Callable[[Checkpoint], None] | None = None,
) -> Checkpoint:
    """Train for the epochs of `recipe` that `start` lacks.

    Args:
        workers: Processes that draw examples. None takes the cores that an accelerator leaves idle.
        trainer: Lightning's arguments.
    """
    trainer, updates = trainer or {}, recipe.epochs * recipe.epoch_updates
    if (most := trainer.get("max_epochs") or -1) > 0:
        updates = min(updates, most * recipe.epoch_updates)
    if (most := trainer.get("max_steps") or -1) > 0:
        updates = min(updates, most)
    if start.updates >= updates:
        return start
    module = Pretraining(start, recipe, corpus, seed, workers, updates, after_epoch)
    callbacks = np.atleast_1d(trainer.get("callbacks") or [])
    quiet: dict[str, Any] = {
        "accelerator": "cpu",
        "devices": 1,
        "logger": False,
        "enable_checkpointing": any(isinstance(own, CheckpointCallback) for own in callbacks),
        "gradient_clip_val": math.sqrt(len(module.networks)),
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "plugins": [LightningEnvironment()],
    }
    epochs = {"max_epochs": -1, "max_steps": updates - start.updates}
    try:
        with warnings.catch_warnings(), torch.random.fork_rng(devices=[]):
            warnings.filterwarnings("ignore", module="lightning")
            construct(lightning.Trainer, quiet | trainer | epochs, "trainer").fit(module)
    except MisconfigurationException as error:
        raise UserError(f"trainer: {' '.join(str(error).split())}") from error
    except SystemExit:
        # Lightning turns Ctrl-C into an exit, which would skip our own clean-up.
        raise KeyboardInterrupt from None
    return module.checkpoint


class Pretraining(lightning.LightningModule):
    """Minimises each network's pinball loss. It validates on simulations that it never trains on."""

    def __init__(
        self,
        start: Checkpoint,
        recipe: Recipe,
        corpus: Corpus,
        seed: int,
        workers: int | None,
        updates: int,
        after_epoch: Callable[[Checkpoint], None] | None,
    ) -> None:
        super().__init__()
        self.networks = start.weights.build(seed)
        for name, layer in self.networks.named_modules():
            if isinstance(layer, nn.Dropout) and ".blocks." in name:
                layer.p = recipe.dropout
        self.checkpoint, self.recipe, self.corpus = start, recipe, corpus
        self.seed, self.after_epoch, self.first_epoch = seed, after_epoch, len(start.curve)
        self.workers, self.first_update, self.updates = workers, start.updates, updates
        self._losses: list[Tensor] = []

    def configure_optimizers(self) -> Any:
        optimizer = MuonWithAdamW(self.networks, self.recipe.lr, self.recipe.weight_decay)
        state = {
            number: {name: torch.tensor(value) for name, value in own.items()}
            for number, own in self.checkpoint.optimizer.items()
        }
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, self._rate)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def _rate(self, update: int) -> float:
        done = (self.first_update + update + 0.5) / self.updates
        return max(0, min(done / _WARM_UP, 1, (1 - done) / _COOL_DOWN))

    def train_dataloader(self) -> Batches:
        locations: list[Any] = [network.locations for network in self.networks]
        epochs = range(self.first_epoch, math.ceil(self.updates / self.recipe.epoch_updates))
        idle = 0 if self.device.type == "cpu" else joblib.cpu_count() - 1
        lots = Lots(self.recipe, self.corpus, locations, self.seed, epochs)
        return Batches(lots, idle if self.workers is None else self.workers, self.device)

    def on_train_epoch_start(self) -> None:
        seeds = np.random.SeedSequence([self.seed, 3, self.first_epoch + self.current_epoch])
        torch.manual_seed(int(seeds.generate_state(1)[0]))

    def training_step(self, batches: Sequence[Batch], index: int) -> Tensor:
        losses = [
            _evened(network(*inputs), targets, weights)
            for network, (*inputs, targets, weights) in zip(self.networks, batches, strict=True)
        ]
        self._losses += [loss.detach() for loss in losses]
        return torch.stack(losses).sum()

    @cached_property
    def _validation(self) -> Examples:
        rows = min(_VALIDATION_ROWS, self.recipe.epoch_updates * self.recipe.batch_size // 8 + 1)
        return self.recipe.mixture.draw(np.random.default_rng([0, 0]), Corpus(), rows, 4)

    def on_train_epoch_end(self) -> None:
        *inputs, targets, weights = (
            torch.from_numpy(part).to(self.device) for part in self._validation
        )
        with torch.no_grad():
            mean = torch.stack([network(*inputs) for network in self.networks.eval()]).mean(0)
        self.networks.train()
        point = {
            "step": self.first_update + self.global_step,
            "train": float(torch.stack(self._losses).mean()),
            "validation": float(pinball(mean, targets, weights)),
        }
        if not math.isfinite(point["validation"]):
            raise UserError(f"Training diverged by update {point['step']}. Lower the option lr.")
        self._losses.clear()
        self.log_dict({f"{name}_loss": point[name] for name in ("train", "validation")})
        tensors, state = (
            _arrays(self.networks.state_dict()),
            self.trainer.optimizers[0].state_dict(),
        )
        self.checkpoint = Checkpoint(
            replace(self.checkpoint.weights, tensors=tensors, inputs=tuple(input_names())),
            {number: _arrays(own) for number, own in state["state"].items()},
            (*self.checkpoint.curve, point),
        )
        if self.after_epoch:
            self.after_epoch(self.checkpoint)


def _arrays(tensors: dict[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}
