"""The training data: an endless sequence of batches, where batch i depends on (seed, i) alone.

So neither workers nor ranks change what a step covers, and a resumed run goes on where it stopped.
"""

import signal
from collections.abc import Iterator
from typing import Any

import lightning
import torch
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader, Dataset, Sampler

from pfnkit.batches import draw
from pfnkit.config.run import Config
from pfnkit.runtime.signals import STOP_SIGNALS
from pfnkit.training.schedule import Schedule


class Item:
    """No tuple or dataclass, so that Lightning hands it on as it is."""

    def __init__(self, number: int | None, batch: Any) -> None:
        self.number = number  # in the stream; None, with no batch, on a rank's idle turn
        self.batch = batch


class Batches(Dataset[Item]):
    def __init__(self, config: Config, device: torch.device) -> None:
        self.prior, self.seed, self.device = config.prior, config.seed, device

    def __getitem__(self, index: int | None) -> Item:
        return Item(
            index, None if index is None else draw(self.prior, self.seed, index, device=self.device)
        )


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
        Batches(config, device),
        batch_size=None,
        sampler=RestOfEpoch(Schedule.of(config), trainer),
        num_workers=config.workers,
        worker_init_fn=_set_up_worker,
        persistent_workers=config.workers > 0,
        prefetch_factor=8 if config.workers else None,  # batches differ widely in cost
    )


def _set_up_worker(_worker: int) -> None:
    threadpool_limits(1)
    for number in STOP_SIGNALS:  # the step in progress still needs its batches
        signal.signal(number, signal.SIG_IGN)
