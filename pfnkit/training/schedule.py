"""A run's length and a step's size. Neither depends on the number of ranks."""

from __future__ import annotations

import math
from dataclasses import dataclass

from pfnkit.config.run import Config
from pfnkit.errors import require

DEFAULT_EPOCHS = 10


@dataclass(frozen=True)
class Schedule:
    batches_per_step: int  # over all ranks
    steps_per_epoch: int
    total_steps: int

    @classmethod
    def of(cls, config: Config) -> Schedule:
        options = config.trainer
        size, steps = options.get("accumulate_grad_batches", 1), config.steps_per_epoch
        require(_is_count(size), "config key trainer.accumulate_grad_batches must be at least 1")
        if (limit := options.get("limit_train_batches")) is not None:
            is_share = isinstance(limit, float) and 0 < limit <= 1
            require(
                is_share or _is_count(limit), "config key trainer.limit_train_batches is invalid"
            )
            steps = min(steps, math.ceil(limit * steps if is_share else limit / size))

        ends = []
        for key, unit in (("max_epochs", steps), ("max_steps", 1)):
            if (value := options.get(key)) not in (None, -1):
                require(_is_count(value, 0), f"config key trainer.{key} must be a whole number")
                ends.append(value * unit)
        require(
            ends or "max_epochs" not in options,
            "config trainer: set max_epochs or max_steps, for the learning rate to decay towards",
        )
        return cls(size, steps, min(ends, default=DEFAULT_EPOCHS * steps))

    def turns(self, ranks: int) -> int:
        """Forward passes per rank and step. A rank with no batch left for its last one idles."""
        return math.ceil(self.batches_per_step / ranks)

    def batch(self, step: int, turn: int, rank: int, ranks: int) -> int | None:
        """The index in the data stream, or None for an idle turn."""
        within = turn * ranks + rank
        return step * self.batches_per_step + within if within < self.batches_per_step else None

    def rest_of_epoch(self, step: int) -> range:
        return range(step, (step // self.steps_per_epoch + 1) * self.steps_per_epoch)


def _is_count(value: object, least: int = 1) -> bool:
    return type(value) is int and value >= least
