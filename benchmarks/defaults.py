"""How often a fit with no options errs, on simulated studies that once misled it.

python benchmarks/defaults.py [experiments | series | intervals | traps | screening | times] ...
"""

import sys
import time
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from studies import factorial, pips

from linear_pfn import LinearPFN

Rng = np.random.Generator


def experiments(draws: int = 2000) -> None:
    print("levels, rows a cell: the share found by default and by the F test, null and not")
    for levels, each in (2, 20), (3, 20), (2, 60):
        rng, shares = np.random.default_rng(1), []
        for power in (0.05, 0.8):
            each_one = (factorial(rng, levels, each, power) for _ in range(draws))
            shares += [*np.mean([(pips(X, y)["a:b"] > 0.5, f) for X, y, f in each_one], axis=0)]
        print(levels, each, *(f"{own:.3f}" for own in shares), flush=True)


def autocorrelated(rng: Rng, slope: float = 0, rho: float = 0.85, n: int = 240) -> tuple[Any, Any]:
    """Four predictors and a column of dates, with the rows in no order."""
    values = rng.standard_normal((n + 100, 5))
    for row in range(1, len(values)):
        values[row] += rho * values[row - 1]
    dates = pd.date_range("2000-01-01", periods=n, freq="MS").strftime("%Y-%m-%d")
    frame = pd.DataFrame(values[100:], columns=[*"abcdy"]).assign(date=dates)
    frame = frame.iloc[rng.permutation(n)]
    return frame.drop(columns="y"), frame["y"] + slope * frame["a"]


def series(draws: int = 200) -> None:
    for rho, slope in (0.85, 0), (1, 0), (0.85, 0.3):
        rng = np.random.default_rng(2)
        sure = np.mean([pips(*autocorrelated(rng, slope, rho)).max() > 0.9 for _ in range(draws)])
        print(
            f"autocorrelation {rho}, slope {slope}: some PIP is over 0.9 in {sure:.3f}", flush=True
        )


def noisy(rng: Rng, kind: str, n: int = 200) -> tuple[Any, Any, dict[str, Any], Any]:
    """The mean of y has a slope of 0.5 in the first predictor."""
    x, skewed, options, weights = rng.standard_normal((n, 3)), rng.lognormal(size=n), {}, None
    noise = {
        "normal": rng.standard_normal(n),
        "unequal": rng.standard_normal(n) * np.exp(x[:, 0] / 2),
        "lognormal": skewed,
        "60% zeros, else lognormal": skewed * (rng.random(n) < 0.4),
    }.get(kind, rng.standard_normal(n))
    y = 0.5 * x[:, 0] + noise
    if kind == "lognormal survey weights":
        options, weights = {"weight_type": "survey"}, skewed
    if kind == "an outcome of 60% zeros, as Gaussian":
        x, options = rng.uniform(-1.7, 1.7, (n, 3)), {"family": "gaussian"}
        y = (1 + 0.5 * x[:, 0]) * skewed * (rng.random(n) < 0.4) / (0.4 * np.exp(0.5))
    return x, y, options, weights


def intervals(draws: int = 2000) -> None:
    kinds = "normal", "unequal", "lognormal", "60% zeros, else lognormal"
    for kind in (*kinds, "an outcome of 60% zeros, as Gaussian", "lognormal survey weights"):
        rng, covered = np.random.default_rng(3), []
        for x, y, options, weights in (noisy(rng, kind) for _ in range(draws)):
            table = LinearPFN(**options).fit(x, y, weights).intervals(given_inclusion=True)
            covered.append(table["lower"][0] < 0.5 < table["upper"][0])
        print(f"{kind}: 95% intervals cover {np.mean(covered):.3f}", flush=True)


def misses_joint_effects(rng: Rng) -> bool:
    """y follows the gap between a total and its parts."""
    x, gap = rng.standard_normal((400, rng.integers(70, 101))), rng.standard_normal(400)
    x[:, 0] = x[:, 1:5].sum(axis=1) + 0.1 * gap
    return bool(LinearPFN().fit(x, gap + rng.standard_normal(400)).pip_[:5].min() < 0.5)


def invents_a_term(rng: Rng) -> bool:
    """x3 is x1 x2 plus noise, 30% of it is missing, and y follows it."""
    x = pd.DataFrame(rng.standard_normal((400, 4)), columns=["x1", "x2", "x3", "x4"])
    x["x3"] = x["x1"] * x["x2"] + 0.5 * x["x3"]
    y = x["x3"] + rng.standard_normal(400)
    return bool(pips(x.assign(x3=x["x3"].mask(rng.random(400) < 0.3)), y)["x1:x2"] > 0.5)


def loses_a_pair(rng: Rng, beside: str) -> bool:
    """Among 70 predictors, where something else makes most of the outcome's variance."""
    x, options = pd.DataFrame(rng.standard_normal((600, 70))).add_prefix("x"), {}
    pair, noise, group = x["x0"] * x["x1"], rng.standard_normal(600), np.arange(600) // 15
    if beside == "an exposure":
        x["t"], options = np.exp(2 * noise), {"exposure": "t"}
        y = rng.poisson(x["t"] * np.exp(0.2 * pair))
    elif beside == "groups":
        x["id"], y = group, 0.4 * pair + 5 * rng.standard_normal(40)[group] + noise
    else:
        y = 0.4 * pair + 4 * x["x2"] ** 2 + noise
    return bool(pips(x, y, **options).get("x0:x1", 0) < 0.5)


def traps(draws: int = 20) -> None:
    _count(
        {
            "joint effects are missed": misses_joint_effects,
            "imputation invents a term": invents_a_term,
        },
        draws,
    )


def screening(draws: int = 20) -> None:
    besides = "groups", "a curve", "an exposure"
    _count(
        {f"a pair is lost beside {own}": partial(loses_a_pair, beside=own) for own in besides},
        draws,
    )


def _count(cases: dict[str, Callable[[Rng], bool]], draws: int) -> None:
    for name, fails in cases.items():
        start, count = (
            time.process_time(),
            sum(fails(np.random.default_rng(k)) for k in range(draws)),
        )
        print(f"{name}: {count} of {draws}, in {time.process_time() - start:.0f} s", flush=True)


def times() -> None:
    rng = np.random.default_rng(4)
    x, short = rng.standard_normal((758, 9)), rng.standard_normal((25, 50))
    y = x[:, 0] + 0.5 * x[:, 1] + 0.3 * x[:, 0] * x[:, 1] + rng.standard_normal(758)
    LinearPFN("mcmc").fit(x, y)
    cases = {
        "758 by 9, the paper's model": (LinearPFN(robust=False), x, y, 200),
        "758 by 9": (LinearPFN(), x, y, 100),
        "758 by 9, binary": (LinearPFN(), x, y > 0, 5),
        "25 by 50": (LinearPFN(), short, short[:, 0] + rng.standard_normal(25), 1),
    }
    for name, (model, *data, count) in cases.items():
        each = timeit.repeat(partial(model.fit, *data), number=1, repeat=count)
        print(f"{name}: {np.median(each):.4f} s", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or (
        "experiments",
        "series",
        "intervals",
        "traps",
        "screening",
        "times",
    ):
        globals()[name]()
