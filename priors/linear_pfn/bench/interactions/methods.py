"""Each method as a score for every pair, with the two scores at which it would report one."""

from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.special import stdtr

from linear_pfn.analysis.audit import audit, selected_pairs
from linear_pfn.bench.baselines.r import ask
from linear_pfn.bench.baselines.susie import susie
from linear_pfn.bench.methods import Method, fit
from linear_pfn.model.types import Floats, Ints

ROBUST = "robust"


def _pips(*data: Any, **settings: Any) -> Floats:
    result = fit(*data, **settings)
    return result.posterior.pip[result.terms.is_pair]


def _with_an_identifier(x: Floats, y: Floats, rng: np.random.Generator, groups: Ints) -> Floats:
    """Nothing tells the fit of the groups but a column of the table."""
    return _pips(pd.DataFrame(x).add_prefix("x").assign(id=groups), y, rng, robust=True)


def _audited(x: Floats, y: Floats, rng: np.random.Generator) -> Floats:
    """The lesser of a pair's two PIPs, if the paper's model selects it."""
    result = fit(x, y, rng)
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
    coef = (new * rest).sum(axis=0) / size
    leverage = (basis**2).sum(axis=1)[:, None] + new**2 / size
    errors = (rest - new * coef) / np.maximum(1 - leverage, 1e-8)
    t = coef / np.maximum(np.linalg.norm(new * errors, axis=0) / size, 1e-300)
    return 2 * stdtr(len(y) - basis.shape[1] - 1, -np.abs(t))


def holm(p_values: Floats) -> Floats:
    """-log10 of the adjusted p-values. They are not cut at 1, so that they still rank."""
    order, adjusted = p_values.argsort(), np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return -np.log10(np.maximum(adjusted, 1e-300))


def cuts(method: str) -> tuple[float, float]:
    """The scores at which it reports a pair, and strictly so."""
    return (-np.log10(0.05), -np.log10(0.01)) if method in ("hc3", "mgcv") else (0.5, 0.9)


METHODS = [
    Method(ROBUST, partial(_pips, robust=True)),
    Method("paper", _pips),
    Method("paper_mcmc", partial(_pips, method="mcmc")),
    Method("grouped", _pips, takes_groups=True),
    Method("robust_grouped", partial(_pips, robust=True), takes_groups=True),
    Method("robust_identifier", _with_an_identifier, takes_groups=True),
    Method("audited", _audited),
    Method("susie", lambda x, y, rng: susie(x, y, rng).score[x.shape[1] :]),
    Method("hc3", lambda x, y, _: holm(hc3(x, y))),
    Method("mgcv", lambda x, y, _: holm(ask("mgcv", x, y))),
]
