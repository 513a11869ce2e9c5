"""Named hypotheses, groups and fixed effects: error rates on simulated studies, and times.

python benchmarks/studies.py [hypotheses | groups | times] ...
"""

import resource
import sys
import time
import warnings
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from latent_families import OPTIONS, study
from scipy import special, stats

from linear_pfn import LinearPFN
from linear_pfn.model.types import Floats


def pips(frame: pd.DataFrame, y: Floats, groups: Any = None, **options: Any) -> pd.Series:
    return LinearPFN(**options).fit(frame, y, groups=groups).terms().set_index("name")["pip"]


def factorial(rng: np.random.Generator, levels: int, each: int, power: float) -> tuple[Any, ...]:
    """A 2 by `levels` experiment, and whether the F test finds its interaction at 5%."""
    a, b = np.repeat([*product(range(2), range(levels))], each, axis=0).T
    df, contrast = (levels - 1, 2 * levels * (each - 1)), (a - 0.5) * (b - b.mean())
    limit, sizes = stats.f.isf(0.05, *df), np.linspace(1e-9, 40, 2000)
    size = np.interp(power, stats.ncf.sf(limit, *df, sizes), sizes)
    y = 0.4 * a + 0.3 * b + contrast * np.sqrt(size / (contrast @ contrast))
    y += rng.standard_normal(len(y))
    cells = y.reshape(2, levels, each)
    means = cells.mean(axis=2)
    left = means - means.mean(axis=0) - means.mean(axis=1, keepdims=True) + means.mean()
    ratio = each * (left**2).sum() / df[0] / cells.var(axis=2, ddof=1).mean()
    return pd.DataFrame({"a": a, "b": np.array([*"uvwxyz"])[b]}), y, ratio > limit


def hypotheses(draws: int = 300) -> None:
    print("levels, rows a cell, robust: the share found by --test and the F test, null and not")
    for (levels, each), robust in product([(2, 10), (2, 20), (2, 100), (3, 20)], (False, True)):
        rng, shares = np.random.default_rng(1), []
        for power in (0.05, 0.8):
            each_one = (factorial(rng, levels, each, power) for _ in range(draws))
            found = [
                (pips(X, y, test="a:b", robust=robust)["a:b"] > 0.5, f) for X, y, f in each_one
            ]
            shares += [*np.mean(found, axis=0)]
        print(levels, each, robust, *(f"{own:.3f}" for own in shares), flush=True)


def grouped(rng: np.random.Generator, case: str, family: str, count: int) -> tuple[Any, ...]:
    """The predictor in question is `x`."""
    size = 15
    group, n = np.repeat(np.arange(count), size), count * size
    level, slope, shared = rng.standard_normal((3, count))[:, group]
    other, own = rng.standard_normal((2, n))
    x, signal = {
        "null, of the group": (level, 0),
        "real, of the group": (level, 0.5 * level),
        "tracks the level": (level + own, 0.8 * level),
        "slope around 0": (own, 0.5 * slope * own),
        "slope around 0.4": (own, (0.4 + 0.5 * slope) * own),
    }[case]
    eta, frame = signal + 0.5 * other + 0.7 * shared, pd.DataFrame({"x": x, "other": other})
    if family == "gaussian":
        return frame, eta + rng.standard_normal(n), group
    is_binary = family == "binomial"
    y = rng.random(n) < special.expit(1.5 * eta) if is_binary else rng.poisson(np.exp(0.8 * eta))
    return frame, y, group


def groups(draws: int = 100) -> None:
    print("case, family: the share with a PIP over 0.5 and 0.9, for 15 and 40 groups")
    cases = "null, of the group", "real, of the group", "tracks the level"
    for case in (*cases, "slope around 0", "slope around 0.4"):
        for family in ("gaussian", "binomial", "negative_binomial"):
            rng, shares = np.random.default_rng(2), []
            for count in (15, 40):
                each = (grouped(rng, case, family, count) for _ in range(draws))
                found = np.array([pips(*own, family=family)["x"] for own in each])
                shares += [np.mean(found > 0.5), np.mean(found > 0.9)]
            print(case, family, *(f"{own:.2f}" for own in shares), flush=True)


def seconds(frame: pd.DataFrame, y: Floats, **options: Any) -> str:
    start = time.process_time()
    LinearPFN(**options).fit(frame, y)
    return f"{time.process_time() - start:.2f}"


def times() -> None:
    rng = np.random.default_rng(3)
    x, unit, year = (
        rng.standard_normal((100_000, 10)),
        *rng.integers([[10_000], [20]], size=(2, 100_000)),
    )
    signal = 0.3 * x[:, 0] - 0.2 * x[:, 1] + 0.15 * x[:, 0] * x[:, 1]
    panel = pd.DataFrame(x).add_prefix("x").assign(unit=unit, year=year)
    y = signal + np.sin(unit) + np.cos(year) + rng.standard_normal(len(x))
    seconds(panel[:5000], y[:5000], method="mcmc", absorb="year")
    print("100,000 rows by 10, 10,000 units and 20 years: seconds for the paper's model and robust")
    print(*(seconds(panel, y, absorb=["unit", "year"], robust=robust) for robust in (False, True)))
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")
    print("family, robust: seconds for 1,000, 10,000 and 100,000 rows by 10 predictors")
    for (kind, options), robust in product(OPTIONS.items(), (False, True)):
        tables = (study(kind, rng, x[:n], signal[:n]) for n in (1000, 10_000, 100_000))
        print(
            kind, robust, *(seconds(*own, robust=robust, **options) for own in tables), flush=True
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or ("hypotheses", "groups", "times"):
        globals()[name]()
