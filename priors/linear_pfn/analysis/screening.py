"""Which pairs of a wide table are worth forming.

Every allowed pair is weighed against the residuals of a good model, by three products of the table
with itself. That needs no marginal effect of its parents. The likeliest pairs are formed, the model
is fitted again with them, and so on until it stays the same. All that is on a working outcome, from
which the family's link and any exposure, groups and curves have been taken out.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from linear_pfn.engines.networks.term.subproblem import Subproblem
from linear_pfn.model.families.family import Family
from linear_pfn.model.noise.passes import Passes
from linear_pfn.model.notes import Note
from linear_pfn.model.observed import ROWS_AT_ONCE, Observed
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import summarize
from linear_pfn.model.terms import Term, Terms
from linear_pfn.model.types import Floats, Mask

FORMED_WHOLE = 1770  # pairs, as 60 predictors have; any more are screened
_MOST_FORMED = 1200  # effects
_LEAST_CHANCE = 1e-4  # a pair's rough PIP
_ROUNDS = 5
_RATE = 0.1  # roughly, at which eligible pairs are active
_DENSE = 40  # main terms in the model


class Screen(NamedTuple):
    terms: Terms
    notes: list[Note]


def working_rows(family: Family, additive: Terms, prior: ModelPrior, data: Observed) -> Observed:
    """With an outcome that is linear in the main terms, and weights. Any gap counts as the mean."""
    data = replace(data, x=np.nan_to_num(data.x)) if isinstance(data.x, np.ndarray) else data
    fit = replace(family, has_robust_noise=False).linearized(
        additive, prior, replace(data, time=None)
    )
    y, weights = fit.y, fit.precision * data.weights
    if data.groupings or data.absorbed or additive.is_curve.any():
        (_, coef, intercept, *_), is_main = fit.pilot, ~additive.is_curve[additive.owner]
        errors = np.concatenate([np.r_[-intercept, -coef, 1] @ a for _, a in fit.within()])
        y = errors + Passes(additive, data).signal(coef * is_main)
    return Observed(data.x, y, weights * data.n / weights.sum())


def screen(
    predictors: Sequence[str], mains: Sequence[Term], allowed: Mask, data: Observed
) -> Screen:
    """`allowed` is (mains, mains). `data` are `working_rows`."""
    prior, terms = ModelPrior().widened(), Terms.with_pairs(predictors, mains, [], allowed)
    y, widths = (data.y - data.moments[0]) / data.moments[1], np.diff(terms.starts)
    weights = data.weights
    sizes = _product_variances(data)
    model: set[str] | None = None
    for _ in range(_ROUNDS):
        problem = summarize(terms, prior, data.chunks(), y, weights)
        found = Subproblem.of(problem)
        earlier, model = model, {terms.names[j] for j in np.flatnonzero(found.average.best)}
        if model == earlier:
            break
        scale = np.sqrt(prior.slab_ratios(terms))
        coef = terms.times_root(found.average.pip[terms.owner] * found.average.mean * scale)
        chances = np.triu(allowed * _chances(terms, found, _scores(terms, coef, data, y), sizes), 1)
        first, second = np.unravel_index(np.argsort(-chances, axis=None), chances.shape)
        is_formed = (widths[first] * widths[second]).cumsum() <= _MOST_FORMED
        is_formed &= chances[first, second] >= _LEAST_CHANCE
        left_out = chances[first, second][~is_formed].max()
        pairs = sorted(zip(first[is_formed].tolist(), second[is_formed].tolist(), strict=True))
        terms = Terms.with_pairs(predictors, mains, pairs, allowed)
    return Screen(terms, _notes(terms, found, left_out))


def _product_variances(data: Observed) -> Floats:
    """The sum of squares of each product of two predictors around its mean, (p, p)."""
    sums = squares = np.zeros(())
    for x, weights in _rows(data, data.weights):
        sums, squares = sums + (x.T * weights) @ x, squares + (x.T**2 * weights) @ x**2
    return np.maximum(squares - sums**2 / data.n, 0)


def _scores(terms: Terms, coef: Floats, data: Observed, y: Floats) -> Floats:
    """Each product's sum with the residuals, (p, p)."""
    errors = y - np.concatenate([terms.signal(x, coef) for x in data.chunks()])
    errors = data.weights * (errors - np.average(errors, weights=data.weights))
    return np.sum([(x.T * own) @ x for x, own in _rows(data, errors)], axis=0)


def _rows(data: Observed, values: Floats) -> zip:
    parts = np.split(values, range(ROWS_AT_ONCE, len(values), ROWS_AT_ONCE))
    return zip(data.chunks(), parts, strict=True)


def _chances(terms: Terms, found: Subproblem, scores: Floats, sizes: Floats) -> Floats:
    """Each pair's rough PIP, (mains, mains), and 1 for those in the model."""
    average, starts = found.average, terms.starts[: terms.mains]
    precision = sizes + 1 / average.c
    by_effect = (scores**2 / precision / average.noise - np.log(average.c * precision)) / 2
    log_odds = np.add.reduceat(np.add.reduceat(by_effect, starts, 0), starts, 1) + np.log(_RATE)
    parents = np.log(found.chance[: terms.mains] + 1e-12)
    log_odds += parents[:, None] + parents
    # Between two likely parents, a pair may matter in another model than this one.
    chances = np.maximum(expit(log_odds), np.exp(parents[:, None] + parents) / 1000)
    chances[tuple(terms.parents[:, average.best[terms.mains :]])] = 1
    return chances


def _notes(terms: Terms, found: Subproblem, left_out: float) -> list[Note]:
    formed, mains = len(terms) - terms.mains, found.average.best[: terms.mains].sum()
    text = (
        f"Of {terms.allowed_pairs:,} pairs, {formed:,} had any chance and are listed. The others "
        "count as absent."
    )
    if left_out < 0.02 and mains <= _DENSE:
        return [Note.routine("screened_pairs", text)]
    more = (
        "But so many predictors have effects that real pairs may be among those. Allow fewer pairs."
    )
    return [Note.warning("screened_pairs", f"{text} {more}")]
