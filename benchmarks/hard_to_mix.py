"""On outcomes that defeat plain Gibbs chains, compare runs started from the prior and the truth.

python benchmarks/hard_to_mix.py TABLES_DIR CASES.json

Each case has a "table", its outcome "y", and the indices of the "active" effects.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from linear_pfn import LinearPFN
from linear_pfn.engines.sampler.engine import CHAINS, SampledPosterior
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import summarize
from linear_pfn.model.terms import Terms, z_score
from linear_pfn.model.types import Floats

MODEL = ModelPrior()
BUDGET = 40  # for under a minute


def compare(x: Floats, y: Floats, active: list[int]) -> dict[str, float | bool]:
    problem, rng, runs, seconds = (
        summarize(Terms.every(x.shape[1]), MODEL, [x], y),
        np.random.default_rng(0),
        [],
        [],
    )
    truth = np.isin(np.arange(len(problem.terms)), active)
    from_prior = [MODEL.active.draw(rng, problem.terms) for _ in range(CHAINS)]
    for starts in (from_prior, [truth] * CHAINS):
        start = time.perf_counter()
        runs.append(SampledPosterior(problem, starts, rng, 0.01, BUDGET).pip)
        seconds.append(time.perf_counter() - start)
    default = LinearPFN("mcmc", scale_y=False, robust=False).fit(x, y)
    return {
        "prior to truth": np.abs(runs[0] - runs[1]).max(),
        "slower run, s": max(seconds),
        "default to truth": np.abs(default.pip_ - runs[1]).max(),
        "default converged": default.converged_,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    LinearPFN("mcmc", robust=False).fit(np.eye(3), [1, 2, 4])  # compiles
    rows = []
    with threadpool_limits(1):
        for case in json.loads(Path(sys.argv[2]).read_text()):
            x = z_score(pd.read_csv(Path(sys.argv[1], f"{case['table']}.csv")).to_numpy(float))
            rows.append({"table": case["table"], **compare(x, np.array(case["y"]), case["active"])})
    print("The largest difference in a PIP, by where the chains started:")
    print(pd.DataFrame(rows).round(3).to_string(index=False))
