"""A set of pretrained networks, with the last date of the real data that they saw."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from outbreaklab.core.storage import Storable
from outbreaklab.errors import UserError
from outbreaklab.models.foundation.inputs import Inputs, input_names

if TYPE_CHECKING:
    from torch import nn

FILE_NAME = "weights.safetensors"
_KEY, _FORMAT_VERSION = "outbreaklab", 2
_UNNAMED_FEATURES = 145
_BY_INPUT = {
    "embed.weight": (0, 1),
    "guesses.weight": (1, 1),
    "trust.weight": (1, 0),
    "trust.bias": (1, 0),
    "features.weight": (2, 1),
}
"""The tensors that have an entry for each input: the field of `Names` that lists those, and the axis."""
# Attention costs the square of the number of locations that it sees at once.
_MOST_LOCATIONS = 256


@dataclass(frozen=True, eq=False, kw_only=True)
class PretrainedWeights(Storable):
    """Networks whose quantiles are averaged.

    Attributes:
        tensors: The networks' parameters. Each name starts with its network's number.
        last_date: The newest real value that they learned from; None if they saw only simulations.
        datasets: The names of those real datasets.
        inputs: The `Names` of what they read. The weights of format 1 have none.
    """

    architectures: tuple[str, ...]
    width: int
    depth: int
    tensors: dict[str, np.ndarray]
    last_date: str | None = None
    datasets: tuple[str, ...] = ()
    inputs: tuple[tuple[str, ...], ...] = ()

    @classmethod
    def read(cls, path: Path) -> Self:
        """From a file that `write` made, or the output folder of `pretrain`."""
        file = path / FILE_NAME if path.is_dir() else path
        try:
            with safe_open(file, "numpy") as stored:
                about = json.loads((stored.metadata() or {})[_KEY])
                tensors = {name: stored.get_tensor(name) for name in sorted(stored.keys())}
            if about.pop("format_version") > _FORMAT_VERSION:
                raise UserError(f"{file} was written by a newer outbreaklab. Upgrade outbreaklab.")
            checksum = about.pop("checksum", None)
            lists = {name: tuple(about[name]) for name in ("architectures", "datasets")}
            lists["inputs"] = tuple(map(tuple, about.get("inputs", ())))
            weights = cls(**about | lists, tensors=tensors)
            weights.precedes(np.datetime64("today"))
        except (OSError, SafetensorError, KeyError, TypeError, ValueError, AttributeError) as error:
            raise UserError(
                f"{file} {'holds no pretrained weights' if file.exists() else 'does not exist'}. "
                f"Name the {FILE_NAME} that `outbreaklab pretrain` wrote."
            ) from error
        if checksum not in (None, weights.fingerprint()) or not weights._fill_their_networks():
            raise UserError(
                f"{file} is damaged: its parameters have changed, or do not fit its networks. "
                "Restore it from a copy, or pretrain again."
            )
        return weights

    def _fill_their_networks(self) -> bool:
        try:
            finite = all(np.isfinite(own).all() for own in self.tensors.values())
            return bool(self.tensors and finite and len(self._networks))
        except KeyError, TypeError, ValueError, RuntimeError, AssertionError:
            return False

    def write(self, path: Path) -> None:
        """In half precision, which changes a forecast by far less than another seed would."""
        about: dict[str, Any] = {k: v for k, v in vars(self).items() if not k.startswith("_")}
        halves = {name: own.astype(np.float16) for name, own in about.pop("tensors").items()}
        about["checksum"] = replace(self, tensors=dict(sorted(halves.items()))).fingerprint()
        metadata = {_KEY: json.dumps(about | {"format_version": _FORMAT_VERSION})}
        path.write_bytes(save(halves, metadata))

    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(own.tobytes() for own in self.tensors.values())).hexdigest()

    def precedes(self, origin: np.datetime64) -> bool:
        """Whether a forecast from `origin` may use them."""
        return self.last_date is None or bool(np.datetime64(self.last_date) <= origin)

    def build(self, seed: int = 0) -> nn.ModuleList:
        """New networks with these parameters or, if there are none, with random ones."""
        import torch

        from outbreaklab.models.foundation.networks import ARCHITECTURES

        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            networks = torch.nn.ModuleList(
                ARCHITECTURES[name](self.width, self.depth) for name in self.architectures
            )
        if self.tensors:
            fresh = {} if self.inputs else _silent_readers(networks.state_dict())
            own = {k: torch.tensor(self._for_todays_inputs(k)) for k in self.tensors}
            networks.load_state_dict(fresh | own)
        return networks

    def _for_todays_inputs(self, name: str) -> np.ndarray:
        """A tensor in which the inputs that were added since it was trained have no weight."""
        names, tensor = input_names(), self.tensors[name]
        known = self.inputs or (names.features[:_UNNAMED_FEATURES], *names[1:])
        for ending, (kind, axis) in _BY_INPUT.items():
            if name.endswith(ending):
                # A network's summary of the sequence comes before its features.
                first = tensor.shape[axis] - len(known[kind])
                places = [*range(first), *(first + names[kind].index(own) for own in known[kind])]
                wider = np.zeros(
                    (first + len(names[kind]), *tensor.swapaxes(0, axis).shape[1:]), tensor.dtype
                )
                wider[places] = tensor.swapaxes(0, axis)
                return np.ascontiguousarray(wider.swapaxes(0, axis))
        return tensor

    @cached_property
    def _networks(self) -> nn.ModuleList:
        return self.build().eval()

    def outputs(self, inputs: Inputs) -> np.ndarray:
        """The mean quantiles for the locations of one panel, shape (rows, steps, knots)."""
        import torch

        from outbreaklab.training.layers import one_thread

        arrays = (
            torch.from_numpy(part)[None].split(_MOST_LOCATIONS, dim=1) for part in inputs.arrays
        )
        with one_thread(), torch.inference_mode():
            parts = [
                torch.cat([network(*part) for network in self._networks]).mean(dim=0)
                for part in zip(*arrays, strict=True)
            ]
        return torch.cat(parts).numpy()


def _silent_readers(state: dict[str, Any]) -> dict[str, Any]:
    """Readers that change nothing, for the weights of format 1, which have none."""
    return {
        name: tensor - 30 if name.endswith(("usual.bias", "experts.bias")) else tensor
        for name, tensor in state.items()
        if ".head.reader." in name
    }
