"""A user's plain `nn.Module` as a stack of members."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

import numpy as np
import torch
from torch import nn
from torch.func import functional_call, vmap

from outbreaklab.errors import UserError, described
from outbreaklab.training.architectures import NETWORK, Shape, TorchModule
from outbreaklab.training.layers import Dropout, StackedNetwork, Weights, no_dropout

_ARGUMENTS = ("sequence", "context", "present")
_PROBE_ROWS = 3
# Under vmap, torch runs these member by member or through slower kernels.
_SLOWER_STACKED = (nn.RNNBase, nn.MultiheadAttention)
_TORCH_SEED = threading.RLock()


@contextmanager
def seeded_torch(rng: np.random.Generator) -> Iterator[None]:
    """Give torch's global random numbers a seed of their own, and put the caller's back."""
    with _TORCH_SEED, torch.random.fork_rng():
        torch.manual_seed(int(rng.integers(2**62)))
        yield


def _tensors(module: nn.Module) -> dict[str, torch.Tensor]:
    return dict(chain(module.named_parameters(), module.named_buffers()))


class StackedModule(StackedNetwork):
    """Holds every member's tensors, and lends them to one copy of the module for each call."""

    def __init__(self, architecture: TorchModule, shape: Shape, members: int) -> None:
        super().__init__()
        self.architecture, self.shape = architecture, shape
        self.frozen: Sequence[str] = ()
        module = self._new_module(np.random.default_rng(0))
        # In a list, so that its own weights are not among this network's.
        self.template = [module]
        self.names = list(_tensors(module))
        for n, tensor in enumerate(_tensors(module).values()):
            stacked = torch.stack([tensor.detach()] * members)
            if isinstance(tensor, nn.Parameter):
                self.register_parameter(f"tensor{n}", nn.Parameter(stacked, tensor.requires_grad))
            else:
                self.register_buffer(f"tensor{n}", stacked)

    def _new_module(self, rng: np.random.Generator) -> nn.Module:
        sizes = {name: getattr(self.shape, name) for name in self.architecture.keywords}
        with seeded_torch(rng):
            module = self.architecture.network.build(NETWORK, **sizes)
            if not isinstance(module, nn.Module) or not list(module.parameters()):
                raise UserError(f"{NETWORK} must build a torch.nn.Module that has weights.")
            # The first call also gives lazy layers their size.
            self._require_contract(module.eval())
        return module

    def _split(self, inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """The arguments of the module's `forward`."""
        shape, masks = self.shape, []
        if shape.locations:
            inputs, flags = inputs.unflatten(-1, (-1, shape.inputs + 1)).split(shape.inputs, dim=-1)
            # A row that only pads a batch has no series, over which attention would be undefined.
            masks = [(flags[..., 0] > 0) | (flags.sum(dim=-2) == 0)]
        sequence, context = inputs.split([shape.window * shape.channels, shape.context], dim=-1)
        return sequence.unflatten(-1, (shape.window, shape.channels)).contiguous(), context, *masks

    def _called(self, state: dict[str, torch.Tensor], *parts: torch.Tensor) -> torch.Tensor:
        outputs = functional_call(self.template[0], state, parts)
        if not self.shape.locations:
            return outputs
        outputs = torch.where(parts[-1][..., None], outputs, 0)
        return outputs.unflatten(-1, (self.shape.per_step, -1)).transpose(1, 2).flatten(1)

    @property
    def _width(self) -> int:
        return self.shape.locations * (self.shape.inputs + 1) or self.shape.inputs

    @torch.no_grad()
    def _require_contract(self, module: nn.Module) -> None:
        parts = self._split(torch.zeros(_PROBE_ROWS, self._width))
        wanted = (*parts[1].shape[:-1], self.shape.outputs)
        rule = (
            f"{type(module).__name__}.forward({', '.join(_ARGUMENTS[: len(parts)])}) must take shapes "
            f"{' and '.join(str(tuple(part.shape)) for part in parts)} to {wanted}"
        )
        try:
            outputs = module(*parts)
        except Exception as error:
            raise UserError(f"{rule}, but it raised {described(error)}") from error
        if (made := tuple(getattr(outputs, "shape", ()))) != wanted:
            raise UserError(f"{rule}, but it gave {made or type(outputs).__name__}.")

    def state(self) -> dict[str, torch.Tensor]:
        return {name: getattr(self, f"tensor{n}") for n, name in enumerate(self.names)}

    def fresh_weights(self, rng: np.random.Generator) -> Weights:
        return {name: own.detach().numpy() for name, own in _tensors(self._new_module(rng)).items()}

    def freeze(self, layers: Sequence[str]) -> None:
        super().freeze(layers)
        self.frozen = layers
        # The next training call then sets each layer's mode afresh.
        self.template[0].eval()

    def forward(self, inputs: torch.Tensor, dropout: Dropout) -> torch.Tensor:
        (module,), state, is_training = self.template, self.state(), dropout is not no_dropout
        if module.training != is_training:
            module.train(is_training)
            # A frozen layer's running statistics stay fixed too.
            for name, layer in module.named_children():
                layer.train(is_training and name not in self.frozen)
        if is_training and len(inputs) > 1:
            return self._all_at_once(inputs)
        return torch.stack(
            [
                self._called({k: own[n] for k, own in state.items()}, *self._split(rows))
                for n, rows in enumerate(inputs)
            ]
        )

    def _all_at_once(self, inputs: torch.Tensor) -> torch.Tensor:
        return vmap(self._called)(self.state(), *self._split(inputs))

    def _probe(self) -> torch.Tensor:
        members = len(next(self.parameters()))
        return torch.ones(members, _PROBE_ROWS, self._width).cumsum(dim=1)

    def draws_from_torch(self) -> bool:
        with seeded_torch(np.random.default_rng(0)):
            before = torch.get_rng_state()
            self.template[0].train()
            self(self._probe(), lambda values, _: values)
            return not torch.equal(before, torch.get_rng_state())

    def stacks(self) -> bool:
        (module,) = self.template
        if any(isinstance(layer, _SLOWER_STACKED) for layer in module.modules()):
            return False
        try:
            # vmap refuses random numbers, and control flow that depends on the data.
            module.train()
            self._all_at_once(self._probe()).sum().backward()
        except RuntimeError, NotImplementedError:
            return False
        return True
