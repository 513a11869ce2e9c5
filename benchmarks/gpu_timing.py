"""What gpu.py times, and how."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from pfnkit.batches import draw, for_network
from pfnkit.config.run import Config
from pfnkit.training.optimizer import MuonAdamW

TABLES, ROWS, PREDICTORS, QUERIES = 4, 100, 10, 32  # of the batch that is timed


def solve_each(engine: Any, problems: list[Any]) -> list[Any]:
    return [engine.solve(problem).pip for problem in problems]


def training_step(config: Config, network: torch.nn.Module, device: str) -> Callable[[], None]:
    """In the recipe's precision on a GPU. Few CPUs have instructions for bfloat16."""
    batch, optimizer = draw(config.prior, 0, 0), MuonAdamW(network, config.optimizer)
    is_mixed = device == "cuda" and config.trainer.get("precision") == "bf16-mixed"

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=is_mixed):
            terms: Any = config.loss(network, for_network(batch, network, config.loss))
        terms["loss"].backward()
        optimizer.step()
        if device == "cuda":
            torch.cuda.synchronize()

    return step


def median_seconds(call: Callable[[], object]) -> float:
    """The median of as many calls as start in half a second, after one to warm up."""
    call()
    ends = [time.perf_counter()]
    while ends[-1] - ends[0] < 0.5:
        call()
        ends.append(time.perf_counter())
    return float(np.median(np.diff(ends)))
