"""The training data: an endless sequence of batches, where batch i depends on (seed, i) alone.

So the number of workers changes nothing, and a resumed run continues where it stopped.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader, Dataset, Sampler

from pfnkit.plugin import Prior

TRAINING_STREAM = 0  # plugins draw their validation data from any other


class Batches(Dataset[Any]):
    def __init__(self, prior: Prior, seed: int) -> None:
        self.prior, self.seed = prior, seed

    def __getitem__(self, index: int) -> Any:
        seed = np.random.SeedSequence(self.seed, spawn_key=(TRAINING_STREAM, index))
        return self.prior.sample(np.random.default_rng(seed))


class NextEpoch(Sampler[int]):
    """An epoch's worth of indices, from wherever training stands when the epoch starts."""

    def __init__(self, batches_done: Callable[[], int], length: int) -> None:
        self.batches_done, self.length = batches_done, length

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[int]:
        start = self.batches_done()
        yield from range(start, start + self.length)


def batch_loader(batches: Batches, sampler: NextEpoch, workers: int) -> DataLoader[Any]:
    return DataLoader(
        batches,
        batch_size=None,
        sampler=sampler,
        collate_fn=_unchanged,
        num_workers=workers,
        worker_init_fn=_use_one_thread,
        persistent_workers=workers > 0,
        prefetch_factor=8 if workers else None,  # batches differ widely in cost
    )


def _unchanged(batch: Any) -> Any:
    return batch


def _use_one_thread(_worker: int) -> None:
    threadpool_limits(1)
