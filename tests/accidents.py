"""LinearPFN with accidents, which the environment variable ACCIDENT ("KIND AT") schedules.

AT counts a rank's batches from 1, and only the last rank has the accident.
"""

import itertools
import os
import signal
from dataclasses import dataclass, replace

import torch

from linear_pfn import plugin
from linear_pfn.training.loss import ThreeTermLoss
from linear_pfn.training.simulate.batches import LinearPrior

calls = itertools.count(1)


def scheduled():
    kind, at = os.environ.get("ACCIDENT", "none 0").split()
    return kind, int(at)


@dataclass(frozen=True)
class Prior(LinearPrior):
    def sample(self, rng):
        batch = super().sample(rng)
        if scheduled() == ("batch", rng.bit_generator.seed_seq.spawn_key[1] + 1):
            batch.inputs.gram[0, 0, 0] = torch.inf
        return batch


@dataclass(frozen=True)
class Loss(ThreeTermLoss):
    def __call__(self, network, batch):
        terms = super().__call__(network, batch)
        terms["loss"] = terms["loss"] * (1 + torch.rand(()))  # random, as dropout is
        kind, at = scheduled()
        is_last = int(os.getenv("LOCAL_RANK", "0")) + 1 == int(os.getenv("WORLD_SIZE", "1"))
        if next(calls) == at and is_last:
            if kind == "loss":
                terms["loss"] = terms["loss"] * torch.nan
            elif kind == "gradient":
                terms["loss"].register_hook(lambda grad: grad * torch.nan)
            elif kind.startswith("SIG"):
                os.killpg(0, signal.Signals[kind])
        return terms


PLUGIN = replace(plugin.PLUGIN, prior=Prior, loss=Loss)
