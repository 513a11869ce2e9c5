"""Each method as a score for every pair, with the two scores at which it would report one."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import orth
from scipy.special import stdtr

from linear_pfn.analysis.audit import audit, selected_pairs
from linear_pfn.analysis.fitting import Analysis
from linear_pfn.analysis.result import Result
from linear_pfn.analysis.settings import Settings
from linear_pfn.analysis.user_data import UserData
from linear_pfn.bench.baselines.r import ask
from linear_pfn.bench.baselines.susie import susie
from linear_pfn.model.types import Floats, Ints

ROBUST = "robust"
_PIPS, _P_VALUES = (0.5, 0.9), (-np.log10(0.05), -np.log10(0.01))


class Scorer(NamedTuple):
    name: str
    scores: Callable[
        ..., Floats
    ]  # of x, y and a generator, and then of the groups if it takes them
    cuts: tuple[float, float] = _PIPS
    takes_groups: bool = False


def _fit(
    x: Floats, y: Floats, rng: np.random.Generator, groups: Ints | None = None, **settings: Any
) -> Result:
    analysis = Analysis(Settings(random_state=int(rng.integers(2**32)), **settings))
    return analysis.fit(UserData(x, y, groups=groups))


def _pips(*data: Any, **settings: Any) -> Floats:
    result = _fit(*data, **settings)
    return result.posterior.pip[result.terms.is_pair]


def _audited(x: Floats, y: Floats, rng: np.random.Generator) -> Floats:
    """The lesser of a pair's two PIPs, if the default fit selects it."""
    result = _fit(x, y, rng)
    scores, table = np.zeros(len(result.terms)), audit(result, x, y, explain=False)[0]
    scores[selected_pairs(result)] = table[["pip", "robust_pip"]].min(axis=1)
    return scores[result.terms.is_pair]


def hc3(x: Floats, y: Floats) -> Floats:
    """Each pair's p-value when it alone joins the main effects in least squares."""
    basis = orth(np.column_stack([np.ones(len(y)), x]))
    pairs = np.column_stack([a * b for a, b in combinations(x.T, 2)])
    new, rest = (values - basis @ (basis.T @ values) for values in (pairs, y[:, None]))
    size = (new**2).sum(axis=0)
    size[size < 1e-8 * len(y)] = np.inf  # the main effects already hold it
    coef, leverage = (
        (new * rest).sum(axis=0) / size,
        (basis**2).sum(axis=1)[:, None] + new**2 / size,
    )
    errors = (rest - new * coef) / np.maximum(1 - leverage, 1e-8)
    t = coef / np.maximum(np.linalg.norm(new * errors, axis=0) / size, 1e-300)
    return 2 * stdtr(len(y) - basis.shape[1] - 1, -np.abs(t))


def holm(p_values: Floats) -> Floats:
    """-log10 of the adjusted p-values. They are not cut at 1, so that they still rank."""
    order, adjusted = p_values.argsort(), np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return -np.log10(np.maximum(adjusted, 1e-300))


SCORERS = [
    Scorer(ROBUST, partial(_pips, robust=True)),
    Scorer("paper", _pips),
    Scorer("paper_mcmc", partial(_pips, method="mcmc")),
    Scorer("grouped", _pips, takes_groups=True),
    Scorer("robust_grouped", partial(_pips, robust=True), takes_groups=True),
    Scorer("audited", _audited),
    Scorer("susie", lambda x, y, rng: susie(x, y, rng).score[x.shape[1] :]),
    Scorer("hc3", lambda x, y, _: holm(hc3(x, y)), _P_VALUES),
    Scorer("mgcv", lambda x, y, _: holm(ask("mgcv", x, y)), _P_VALUES),
]
