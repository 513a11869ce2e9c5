"""The time of `fit` against the paper-size network's, and of `fit_many`, on one thread."""

import time
import warnings
from collections.abc import Callable
from typing import cast

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from linear_pfn import LinearPFN
from linear_pfn.engines.ahead import compile_engines
from linear_pfn.model.prior import ModelPrior
from linear_pfn.training.networks.cell_transformer import CellNetwork
from linear_pfn.training.simulate.datasets import Simulation, as_inputs, draw_outcomes
from linear_pfn.training.simulate.predictors import Columns
from pfnkit.config.layering import merge_layers
from pfnkit.config.run import Config

ROUNDS, DATASETS = 3, 900


def seconds(call: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def draw(rng: np.random.Generator, n: int, p: int) -> Simulation:
    return draw_outcomes(rng, ModelPrior(), Columns().draw(rng, n, p), n, 1)[0]


def main() -> None:
    rng, model = np.random.default_rng(0), LinearPFN(robust=False)
    config = Config.from_dict(merge_layers(["linearpfn_paper"]))
    paper = cast(CellNetwork, config.network.build(config.prior)).runner()
    one, many = draw(rng, 758, 9), [draw(rng, 200, 10) for _ in range(DATASETS)]
    (table, *X), (outcome, *y) = zip(
        *(data.problem.rows or () for data in [one, *many]), strict=True
    )
    frame = pd.DataFrame(table).add_prefix("x")

    compile_engines()
    alone = LinearPFN("pfn", robust=False)
    others = (model.fit_many(X, y).method != "pfn").mean()
    calls: dict[str, tuple[Callable[[], object], int, int]] = {  # with repeats and datasets
        "the paper-size network, 758 x 9": (lambda: paper.infer(as_inputs([one])), 1, 1),
        "fit of that array": (lambda: model.fit(table, outcome), 200, 1),
        "fit of it as a DataFrame": (lambda: model.fit(frame, outcome), 100, 1),
        "fit_many, 200 x 10, by auto": (lambda: model.fit_many(X, y), 1, DATASETS),
        "fit_many by pfn": (lambda: alone.fit_many(X, y), 1, DATASETS),
    }
    rounds = [  # in turns, so that a busy spell slows all alike
        [seconds(call, repeats) / count for call, repeats, count in calls.values()]
        for _ in range(ROUNDS)
    ]
    times = np.median(rounds, axis=0)
    for name, own in zip(calls, times, strict=True):
        print(f"{name}: {1e3 * own:.2f} ms, {1 / own:,.0f} a second, {times[0] / own:,.0f} times")
    print(f"auto went on to another method for {others:.1%} of those datasets")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    with threadpool_limits(1):
        main()
