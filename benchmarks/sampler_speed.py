"""Time the default sampler on one thread, beside the network on the same 500 datasets.

python benchmarks/sampler_speed.py TABLES_DIR
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import torch
from datasets import draw_datasets
from threadpoolctl import threadpool_limits

from linear_pfn import LinearPFN
from linear_pfn.effects import Floats


def timed_fit(method: str, x: Floats, y: Floats) -> tuple[float, bool]:
    start = time.perf_counter()
    fit = LinearPFN(method, scale_y=False).fit(x, y)
    return time.perf_counter() - start, fit.converged_


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    datasets = list(draw_datasets(Path(sys.argv[1]), per_cell=20, seed=0))
    with threadpool_limits(1):
        timed_fit("mcmc", *datasets[0])  # compiles
        rows = [(*timed_fit("mcmc", *data), timed_fit("pfn", *data)[0]) for data in datasets]
    seconds, converged, network = np.transpose(rows)
    median, ninetieth, worst = np.quantile(seconds, [0.5, 0.9, 1])
    print(f"converged on {converged.sum():.0f} of {len(rows)}")
    print(f"seconds: median {median:.3f}, 90th percentile {ninetieth:.2f}, worst {worst:.1f}")
    print(f"median: {median / np.median(network):.1f} times the network's {np.median(network):.3f}")
