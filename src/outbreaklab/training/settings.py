"""How a network is trained, apart from what it is."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from outbreaklab.core.recipe import Recipe, recipe
from outbreaklab.core.storage import Storable
from outbreaklab.options import Share, options

# These update each weight from its own gradient alone, so members of a stack stay independent.
_ELEMENTWISE = {
    "SGD",
    "Adam",
    "AdamW",
    "Adamax",
    "NAdam",
    "RAdam",
    "RMSprop",
    "Adagrad",
    "Adadelta",
}


def _trainer_recipe(arguments: Any) -> Any:
    if isinstance(arguments, dict):
        return {"_target_": "lightning.Trainer"} | arguments if arguments else None
    return arguments


@options
class Training(Storable):
    """The settings that every network takes. They are listed in docs/models.md.

    Args:
        steps: Updates of the weights.
        optimizer: A torch optimiser in place of AdamW.
        scheduler: A torch scheduler in place of `schedule`.
        loss: A loss in place of the model's own.
        trainer: Arguments of Lightning's `Trainer`, callbacks included.

    Example:
        >>> Training(optimizer={"_target_": "torch.optim.SGD", "momentum": 0.9}).stacks
        True
    """

    steps: PositiveInt = 600
    batch_size: PositiveInt = 128
    lr: PositiveFloat = 0.003
    schedule: Literal["cosine", "steps"] = "cosine"
    lr_decay: Annotated[float, Field(gt=0, le=1)] = 1.0
    weight_decay: NonNegativeFloat = 0.05
    l2: NonNegativeFloat = 0.0
    clip: PositiveFloat | None = None
    members: PositiveInt = 4
    validation: Share = 0.15
    validate_on: Literal["blocks", "tail"] = "blocks"
    check_every: PositiveInt = 50
    patience: PositiveInt | None = None
    accelerator: Literal["cpu", "gpu", "auto"] = "cpu"
    optimizer: Recipe | None = recipe(default=None)
    scheduler: Recipe | None = recipe(default=None)
    loss: Recipe | None = recipe(default=None)
    trainer: Annotated[Recipe | None, BeforeValidator(_trainer_recipe)] = recipe(default=None)

    @property
    def is_automatic(self) -> bool:
        """Whether Lightning makes each update, as users' optimisers and callbacks expect."""
        return bool(self.optimizer or self.scheduler or self.trainer)

    @property
    def stacks(self) -> bool:
        """Whether members can be trained together and each still learn what it would alone."""
        if self.trainer or self.follows_validation:
            return False
        if self.optimizer is None:
            return True
        kind = self.optimizer.target("model.optimizer")
        return kind.__module__.startswith("torch.optim") and kind.__name__ in _ELEMENTWISE

    @property
    def follows_validation(self) -> bool:
        """Whether the scheduler is stepped with the validation loss."""
        kind = self.scheduler.target("model.scheduler") if self.scheduler else None
        return hasattr(kind, "is_better") or hasattr(kind, "_is_better")

    @property
    def updates(self) -> int:
        """`steps`, unless the trainer's own limits say otherwise. An epoch runs between two checks."""
        limits = self.trainer.config if self.trainer else {}
        given = [limits.get("max_steps") or 0, (limits.get("max_epochs") or 0) * self.check_every]
        return min((limit for limit in given if limit > 0), default=self.steps)
