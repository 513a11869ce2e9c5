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
from linear_pfn.model.prior import ModelPrior
from linear_pfn.training.datasets import Dataset, as_inputs, draw_outcomes
from linear_pfn.training.networks.cell_transformer import CellNetwork
from linear_pfn.training.predictors import Columns
from pfnkit.config import Config
from pfnkit.layers import merge_layers

ROUNDS, DATASETS = 3, 900


def seconds(call: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def draw(rng: np.random.Generator, n: int, p: int) -> Dataset:
    return draw_outcomes(rng, ModelPrior(), Columns().draw(rng, n, p), n, 1)[0]


def main() -> None:
    rng, model = np.random.default_rng(0), LinearPFN()
    config = Config.from_dict(merge_layers(["linearpfn_paper"]))
    paper = cast(CellNetwork, config.network.build(config.prior)).runner()
    one, many = draw(rng, 758, 9), [draw(rng, 200, 10) for _ in range(DATASETS)]
    (table, *X), (outcome, *y) = zip(
        *(data.problem.rows or () for data in [one, *many]), strict=True
    )
    frame = pd.DataFrame(table).add_prefix("x")

    rounds = [  # in turns, so that a busy spell slows all alike
        [
            seconds(lambda: paper.infer(as_inputs([one]))),
            seconds(lambda: model.fit(table, outcome), 200),
            seconds(lambda: model.fit(frame, outcome), 200),
            seconds(lambda: model.fit_many(X, y), 3) / DATASETS,
        ]
        for _ in range(ROUNDS)
    ]
    large, array, named, batched = np.median(rounds, axis=0)
    print(f"the paper-size network, 758 x 9: {large:.1f} s")
    for name, own in (("an array", array), ("a DataFrame", named)):
        print(f"fit of {name}: {1e3 * own:.1f} ms, or {large / own:,.0f} times as fast")
    print(f"fit_many, 200 x 10: {1 / batched:,.0f} a second, {array / batched:.1f} per single fit")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    with threadpool_limits(1):
        main()
