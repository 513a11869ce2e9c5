"""The training data: an endless sequence of batches, where batch i depends on (seed, i) alone.

So neither workers nor ranks change what a step covers, and a resumed run goes on where it stopped.
"""

import signal
from collections.abc import Iterator
from typing import Any

import cloudpickle
import lightning
import torch
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader, Dataset, Sampler

from pfnkit.batches import draw_and_count
from pfnkit.config.run import Config
from pfnkit.plugin import Prior
from pfnkit.runtime.signals import STOP_SIGNALS
from pfnkit.training.schedule import Schedule


class Item:
    """No tuple or dataclass, so that Lightning hands it on as it is."""

    def __init__(self, number: int | None, batch: Any, failed: int = 0) -> None:
        self.number = number  # in the stream; None, with no batch, on a rank's idle turn
        self.batch = batch
        self.failed = failed  # datasets that were dropped from it

    def __reduce__(self) -> Any:
        """A spawned worker cannot name a notebook's batch type. Others go by shared memory."""
        fields = self.number, self.batch, self.failed
        if type(self.batch).__module__ == "__main__":
            return _unpacked, (Item, cloudpickle.dumps(fields))
        return Item, fields


class Batches(Dataset[Item]):
    def __init__(self, prior: Prior, seed: int, device: torch.device) -> None:
        self.prior, self.seed, self.device = prior, seed, device

    def __reduce__(self) -> Any:
        """For workers that are spawned, which cannot import a prior from a notebook."""
        return _unpacked, (Batches, cloudpickle.dumps((self.prior, self.seed, self.device)))

    def __getitem__(self, index: int | None) -> Item:
        if index is None:
            return Item(None, None)
        return Item(index, *draw_and_count(self.prior, self.seed, index, device=self.device))


class RestOfEpoch(Sampler[int | None]):
    """This rank's batches, from wherever training stands when it is asked."""

    def __init__(self, schedule: Schedule, trainer: lightning.Trainer) -> None:
        self.schedule, self.trainer = schedule, trainer

    def __len__(self) -> int:
        return self.schedule.steps_per_epoch * self.schedule.turns(self.trainer.world_size)

    def __iter__(self) -> Iterator[int | None]:
        rank, ranks = self.trainer.global_rank, self.trainer.world_size
        for step in self.schedule.rest_of_epoch(self.trainer.global_step):
            for turn in range(self.schedule.turns(ranks)):
                yield self.schedule.batch(step, turn, rank, ranks)


def batch_loader(config: Config, trainer: lightning.Trainer) -> DataLoader[Item]:
    # A worker process cannot share the rank's GPU.
    device = torch.device("cpu") if config.workers else trainer.strategy.root_device
    return DataLoader(
        Batches(config.prior, config.seed, device),
        batch_size=None,
        sampler=RestOfEpoch(Schedule.of(config), trainer),
        num_workers=config.workers,
        worker_init_fn=_set_up_worker,
        persistent_workers=config.workers > 0,
        prefetch_factor=8 if config.workers else None,  # batches differ widely in cost
    )


def _unpacked(kind: type, fields: bytes) -> Any:
    """Only between a run's own processes. No file is ever read so."""
    return kind(*cloudpickle.loads(fields))


def _set_up_worker(_worker: int) -> None:
    threadpool_limits(1)
    for number in STOP_SIGNALS:  # the step in progress still needs its batches
        signal.signal(number, signal.SIG_IGN)
