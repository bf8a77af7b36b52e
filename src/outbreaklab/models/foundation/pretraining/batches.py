"""Examples in batches. They depend on the seed and the epoch alone, whichever process draws them."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from outbreaklab.models.foundation.pretraining.corpus import Corpus
from outbreaklab.models.foundation.pretraining.recipe import Recipe

Batch = Sequence[Tensor]
_ROWS_PER_LOT = 32_768


class Lots(Dataset[Batch]):
    """The examples of `epochs`, in lots that are drawn independently.

    Args:
        locations: For each network, how many locations of a panel it sees at once.
    """

    def __init__(
        self, recipe: Recipe, corpus: Corpus, locations: Sequence[int], seed: int, epochs: range
    ) -> None:
        self.recipe, self.corpus, self.locations = recipe, corpus, locations
        self.seed, self.epochs = seed, epochs
        updates = math.ceil(recipe.epoch_updates / recipe.passes)
        self.epoch_rows = updates * (recipe.batch_size + max(locations))
        self.per_epoch = math.ceil(self.epoch_rows / _ROWS_PER_LOT)

    def __len__(self) -> int:
        return len(self.epochs) * self.per_epoch

    def __getitem__(self, index: int) -> Batch:
        epoch, lot = divmod(index, self.per_epoch)
        rng = np.random.default_rng([self.seed, 1, self.epochs[epoch], lot])
        rows = math.ceil(self.epoch_rows / self.per_epoch)
        examples = self.recipe.mixture.draw(rng, self.corpus, rows, max(self.locations))
        return [torch.from_numpy(part) for part in examples]


class Batches:
    """Each pass over it is the next epoch. Each network gets the examples in an order of its own.

    Args:
        workers: Processes that draw examples ahead of the training; with 0, it draws them itself.
    """

    def __init__(self, lots: Lots, workers: int, device: torch.device) -> None:
        self.lots, self.device, self.epochs = lots, device, iter(lots.epochs)
        self.drawn = iter(
            DataLoader(
                lots,
                batch_size=None,
                num_workers=workers,
                # The whole next epoch, or drawing and training would take turns.
                prefetch_factor=math.ceil(lots.per_epoch / workers) if workers else None,
                worker_init_fn=_use_one_thread,
                generator=torch.Generator(),
            )
        )

    def __len__(self) -> int:
        return self.lots.recipe.epoch_updates

    def __iter__(self) -> Iterator[Sequence[Batch]]:
        # A generator, since Lightning also asks for iterators that it never reads.
        rng = np.random.default_rng([self.lots.seed, 2, next(self.epochs)])
        lots = (
            [part.to(self.device) for part in lot]
            for lot in islice(self.drawn, self.lots.per_epoch)
        )
        examples = [torch.cat(parts) for parts in zip(*lots, strict=True)]
        orders = (self._shuffled(rng, examples, own) for own in self.lots.locations)
        yield from zip(*orders, strict=True)

    def _shuffled(
        self, rng: np.random.Generator, examples: Batch, locations: int
    ) -> Iterator[Batch]:
        recipe = self.lots.recipe
        parts = [part.reshape(-1, locations, *part.shape[2:]) for part in examples]
        order = np.concatenate([rng.permutation(len(parts[0])) for _ in range(recipe.passes)])
        size = math.ceil(recipe.batch_size / locations)
        for picks in torch.from_numpy(order[: len(self) * size]).to(self.device).split(size):
            yield [part.index_select(0, picks) for part in parts]


def _use_one_thread(worker: int) -> None:
    threadpool_limits(1)
