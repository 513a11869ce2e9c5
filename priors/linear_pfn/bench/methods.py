"""Every method under one signature, and the record of one method on one dataset."""

import math
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from linear_pfn.analysis.fitting import Analysis
from linear_pfn.analysis.result import Result
from linear_pfn.analysis.settings import Settings
from linear_pfn.analysis.user_data import UserData
from linear_pfn.bench.baselines.glinternet import glinternet
from linear_pfn.bench.baselines.hiernet import hiernet
from linear_pfn.bench.baselines.lasso import lasso, stability
from linear_pfn.bench.baselines.susie import susie
from linear_pfn.bench.datasets import Dataset
from linear_pfn.bench.selection import Selection, Unavailable
from linear_pfn.engines.ahead import compile_engines
from linear_pfn.engines.networks.loading import load
from linear_pfn.model.terms import z_score
from linear_pfn.model.types import Floats, Ints

NETWORK, REFERENCE = "network", "reference"
REFERENCE_SETTINGS: dict[str, Any] = {"method": "mcmc", "tolerance": 0.003}
SLOW_PER_CELL = 20
_WARM: set[str] = set()


class Method(NamedTuple):
    name: str
    select: Callable[..., Any]  # of x, y and a generator, and then of the groups if it takes them
    is_bayesian: bool = False  # whether it aims at the posterior of our prior
    widest: float = math.inf  # predictors
    per_cell: float = math.inf  # datasets
    is_default: bool = True  # or else it runs only if it is named
    takes_groups: bool = False

    def takes(self, dataset: Dataset, rank: int) -> bool:
        fits = dataset.x.shape[1] <= self.widest and rank < self.per_cell
        return fits and (self.is_bayesian or dataset.truth is not None)


def fit(
    x: Any, y: Floats, rng: np.random.Generator, groups: Ints | None = None, **settings: Any
) -> Result:
    """Under the paper's model, unless the settings say otherwise."""
    settings = {"robust": False, **settings}
    analysis = Analysis(Settings(random_state=int(rng.integers(2**32)), **settings))
    return analysis.fit(UserData(x, y, groups=groups))


def _ours(*data: Any, scale_y: bool = False, **settings: Any) -> Selection:
    result = fit(*data, scale_y=scale_y, **settings)
    kept = ~result.terms.is_curve[result.terms.owner]  # the truth has no curves to compare with
    return Selection.by_pip(result.pip[kept], result.coef[kept], result.posterior.converged)


def network(weights: str | None) -> Method:
    """Named by its file's hash, so that stored results are never taken for other weights'."""
    name = f"{NETWORK}_{load(weights).trained.sha256[:8]}"
    return Method(name, partial(_ours, method="pfn", weights=weights), is_bayesian=True)


OTHERS = [
    Method("exact", partial(_ours, method="exact"), is_bayesian=True, widest=5),
    Method("mcmc", partial(_ours, method="mcmc"), is_bayesian=True),
    Method(REFERENCE, partial(_ours, **REFERENCE_SETTINGS), is_bayesian=True),
    Method("robust", partial(_ours, robust=True, scale_y=True), is_default=False),
    Method("susie", susie),
    Method("lasso", lasso),
    Method("stability", stability, per_cell=SLOW_PER_CELL),
    Method("glinternet", glinternet, per_cell=SLOW_PER_CELL),
    Method("hiernet", hiernet, per_cell=SLOW_PER_CELL),
]


def attempt(method: Method, dataset: Any, rng: np.random.Generator) -> dict[str, Any]:
    """Its time and what either benchmark's dataset makes of its answer, or else its `problem`."""
    groups = [dataset.groups] if method.takes_groups else []
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            _warm_up(method)
            caught.clear()
            start = time.perf_counter()
            found = method.select(dataset.x, dataset.y, rng, *groups)
            seconds = time.perf_counter() - start
        record = {"seconds": seconds} | dataset.score(found)
        stalled = any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
        return record | {"converged": False} if stalled else record
    except Unavailable as error:
        return {"problem": f"missing: {error}"}
    except Exception as error:  # one method's fault must not end hours of the others' work
        return {"problem": f"failed: {type(error).__name__}: {error}"}


def _warm_up(method: Method) -> None:
    """Once in each process, so that no time includes an import or a compiler."""
    if method.name not in _WARM:
        compile_engines()
        rng = np.random.default_rng(0)
        x = z_score(rng.standard_normal((80, int(min(7, method.widest)))))
        groups = [np.arange(80) % 20] if method.takes_groups else []
        method.select(x, x[:, 0] + rng.standard_normal(80), rng, *groups)
        _WARM.add(method.name)
