"""The pretraining loop. Each epoch draws new examples from its own seed, so a run resumes exactly."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import lightning
import numpy as np
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from torch import Tensor

import outbreaklab.training.trainer  # noqa: F401  (quietens Lightning)
from outbreaklab.core.build import construct
from outbreaklab.core.storage import Storable
from outbreaklab.errors import UserError
from outbreaklab.training.pretraining.corpus import Corpus
from outbreaklab.training.pretraining.examples import Examples
from outbreaklab.training.pretraining.recipe import Recipe
from outbreaklab.training.pretraining.weights import PretrainedWeights
from outbreaklab.transforms.quantiles import KNOTS

Batch = Sequence[Tensor]
_WARM_UP, _COOL_DOWN = 0.03, 0.6
_VALIDATION_ROWS = 8192


@dataclass(frozen=True)
class Checkpoint(Storable):
    """All that a run needs to go on.

    Attributes:
        optimizer: AdamW's state, by the number of each parameter.
        curve: For each finished epoch, its last `step`, and the `train` and `validation` losses.
    """

    weights: PretrainedWeights
    optimizer: dict[int, dict[str, np.ndarray]] = field(default_factory=dict)
    curve: tuple[dict[str, float], ...] = ()


def pinball(quantiles: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The weighted pinball loss, summed over steps and averaged over levels and rows."""
    errors = targets[..., None] - quantiles
    losses = errors * quantiles.new_tensor(KNOTS) + torch.relu(-errors)
    return (losses.mean(dim=-1) * weights).sum(dim=-1).mean()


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
    trainer: dict[str, Any] | None = None,
    after_epoch: Callable[[Checkpoint], None] | None = None,
) -> Checkpoint:
    """Train for the epochs of `recipe` that `start` lacks. `trainer` has Lightning's arguments."""
    if len(start.curve) >= recipe.epochs:
        return start
    module = Pretraining(start, recipe, corpus, seed, after_epoch)
    quiet: dict[str, Any] = {
        "accelerator": "cpu",
        "devices": 1,
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "plugins": [LightningEnvironment()],
    }
    epochs = {
        "max_epochs": recipe.epochs - len(start.curve),
        "reload_dataloaders_every_n_epochs": 1,
    }
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            construct(lightning.Trainer, quiet | (trainer or {}) | epochs, "trainer").fit(module)
    except MisconfigurationException as error:
        raise UserError(f"trainer: {' '.join(str(error).split())}") from error
    except SystemExit:
        # Lightning turns Ctrl-C into an exit, which would skip our own clean-up.
        raise KeyboardInterrupt from None
    return module.checkpoint


class Batches:
    """One epoch of fresh examples. Each network gets them in an order of its own.

    Args:
        locations: For each network, how many locations of a panel it sees at once.
    """

    def __init__(
        self, recipe: Recipe, corpus: Corpus, locations: Sequence[int], seed: Sequence[int]
    ) -> None:
        self.recipe, self.corpus, self.locations, self.seed = recipe, corpus, locations, seed

    def __len__(self) -> int:
        return self.recipe.epoch_updates

    def __iter__(self) -> Iterator[Sequence[Batch]]:
        rng, recipe, most = np.random.default_rng(self.seed), self.recipe, max(self.locations)
        rows = math.ceil(len(self) / recipe.passes) * (recipe.batch_size + most)
        examples = recipe.mixture.draw(rng, self.corpus, rows, most)
        return zip(*(self._shuffled(rng, examples, own) for own in self.locations), strict=True)

    def _shuffled(
        self, rng: np.random.Generator, examples: Examples, locations: int
    ) -> Iterator[Batch]:
        parts = [part.reshape(-1, locations, *part.shape[2:]) for part in examples]
        order = np.concatenate([rng.permutation(len(parts[0])) for _ in range(self.recipe.passes)])
        size = math.ceil(self.recipe.batch_size / locations)
        for picks in order[: len(self) * size].reshape(len(self), size):
            yield [torch.from_numpy(part[picks]) for part in parts]


class Pretraining(lightning.LightningModule):
    """Minimises each network's pinball loss. It validates on simulations that it never trains on."""

    def __init__(
        self,
        start: Checkpoint,
        recipe: Recipe,
        corpus: Corpus,
        seed: int,
        after_epoch: Callable[[Checkpoint], None] | None,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.networks = start.weights.build(seed)
        self.locations: list[Any] = [network.locations for network in self.networks]
        self.checkpoint, self.recipe, self.corpus = start, recipe, corpus
        self.seed, self.after_epoch, self.first_epoch = seed, after_epoch, len(start.curve)
        self._losses: list[Tensor] = []

    def configure_optimizers(self) -> torch.optim.Optimizer:
        matrices = [weight for weight in self.parameters() if weight.ndim > 1]
        vectors = [weight for weight in self.parameters() if weight.ndim == 1]
        groups = [
            {"params": matrices, "weight_decay": self.recipe.weight_decay},
            {"params": vectors, "weight_decay": 0.0},
        ]
        self.adam = torch.optim.AdamW(groups, self.recipe.lr, betas=(0.9, 0.98), fused=True)
        state = {
            number: {name: torch.tensor(value) for name, value in own.items()}
            for number, own in self.checkpoint.optimizer.items()
        }
        self.adam.load_state_dict(self.adam.state_dict() | {"state": state})
        return self.adam

    def train_dataloader(self) -> Batches:
        seed = [self.seed, 1, self.first_epoch + self.current_epoch]
        return Batches(self.recipe, self.corpus, self.locations, seed)

    def training_step(self, batches: Sequence[Batch], index: int) -> None:
        self.adam.zero_grad()
        for network, (sequence, features, targets, weights) in zip(
            self.networks, batches, strict=True
        ):
            loss = pinball(network(sequence, features), targets, weights)
            self.manual_backward(loss)
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
            self._losses.append(loss.detach())
        epoch = self.first_epoch + self.current_epoch + (index + 0.5) / self.recipe.epoch_updates
        done = epoch / self.recipe.epochs
        for group in self.adam.param_groups:
            group["lr"] = self.recipe.lr * min(done / _WARM_UP, 1, (1 - done) / _COOL_DOWN)
        self.adam.step()

    @cached_property
    def _validation(self) -> Examples:
        rows = min(_VALIDATION_ROWS, self.recipe.epoch_updates * self.recipe.batch_size // 50 + 1)
        return self.recipe.mixture.draw(np.random.default_rng([0, 0]), Corpus(), rows, 4)

    def on_train_epoch_end(self) -> None:
        sequence, features, targets, weights = (
            torch.from_numpy(part).to(self.device) for part in self._validation
        )
        with torch.no_grad():
            mean = torch.stack([network(sequence, features) for network in self.networks]).mean(0)
        point = {
            "step": (len(self.checkpoint.curve) + 1) * self.recipe.epoch_updates,
            "train": float(torch.stack(self._losses).mean()),
            "validation": float(pinball(mean, targets, weights)),
        }
        if not math.isfinite(point["validation"]):
            raise UserError(f"Training diverged by update {point['step']}. Lower the option lr.")
        self._losses.clear()
        self.checkpoint = Checkpoint(
            replace(self.checkpoint.weights, tensors=_arrays(self.networks.state_dict())),
            {number: _arrays(own) for number, own in self.adam.state_dict()["state"].items()},
            (*self.checkpoint.curve, point),
        )
        if self.after_epoch:
            self.after_epoch(self.checkpoint)


def _arrays(tensors: dict[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}
