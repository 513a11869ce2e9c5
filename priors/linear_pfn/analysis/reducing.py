"""From prepared rows to what an engine needs: one problem, or one for each imputation."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from linear_pfn.data.tables.prepare import Prepared
from linear_pfn.engines.sampler.engine import wander
from linear_pfn.model.controls import free_problem
from linear_pfn.model.families.family import Family
from linear_pfn.model.likelihoods.likelihood import Reduction
from linear_pfn.model.missing.imputation import Evidence, Gaps, RowEvidence, first_fill, sweep
from linear_pfn.model.observed import Observed
from linear_pfn.model.posteriors.controlled import controlled
from linear_pfn.model.posteriors.posterior import JointPosterior, OneModel
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints, Mask

_WARM_UP = 6  # imputations that are thrown away
_WIDEST_SPACING = 6  # rounds between two imputations
_SWEEPS = 30  # of the sampler, between two rounds
_MOST_REPEATED = 10**6  # cases that frequency weights stand for


def reductions(
    family: Family, terms: Terms, prior: ModelPrior, table: Prepared, seed: int
) -> Iterator[tuple[Observed, Reduction]]:
    """Complete versions of the table, as many as are wanted if it has gaps, and their reductions.

    Gaps are filled by data augmentation: in turn, draw a model and its parameters given the filled
    table, and fill the gaps given those.
    """
    if not table.account.imputations:
        yield table.observed, family.reduce(terms, prior, table.observed)
        return
    data, owners, rng = _repeated(table.observed), table.scaling.owners, np.random.default_rng(seed)
    incomplete = np.unique(owners[np.isnan(data.x[:]).any(axis=0)])
    gaps = [Gaps.of(data, np.flatnonzero(owners == j)) for j in incomplete]
    x, model = first_fill(data, gaps, rng), terms.forced | (np.arange(len(terms)) < terms.mains)
    # The more of a column is missing, the more a round depends on the one before.
    share = max(len(own.rows) for own in gaps) / len(x)
    spacing = min(math.ceil(2 * share / (1 - share)), _WIDEST_SPACING)
    for number in count():
        filled = replace(data, x=x.copy())
        reduction = family.reduce(terms, prior, filled)
        if number >= _WARM_UP * spacing and number % spacing == 0:
            yield filled, reduction
        model = wander(free_problem(reduction.problem), model, rng, _SWEEPS)
        sweep(x, data, gaps, _evidence(reduction, model, filled, rng), rng)


def _evidence(
    reduction: Reduction, model: Mask, data: Observed, rng: np.random.Generator
) -> Evidence:
    (likelihood, problem), terms = reduction, reduction.problem.terms
    solve = partial(controlled, partial(OneModel, model=model))
    posterior = likelihood.posterior(problem, solve, tolerance=0.1)
    assert isinstance(posterior, JointPosterior)
    drawn = posterior.draw(rng, 1)
    intercepts = drawn.intercept + likelihood.absorbed(data, drawn.coef[0])

    def of_rows(given: Observed) -> RowEvidence:
        density = likelihood.row_density(terms, given, drawn)

        def evidence(rows: Ints, x: Floats) -> Floats:
            signal = terms.signal(x.reshape(-1, x.shape[2]), drawn.coef[0])
            return density(rows, intercepts[rows, None] + signal.reshape(x.shape[:2]))

        return evidence

    given_the_group = of_rows(data)
    if not likelihood.clusters:
        return Evidence(given_the_group, given_the_group, 0.0)
    return Evidence(
        given_the_group, of_rows(replace(data, groupings={})), likelihood.clusters.share
    )


def _repeated(data: Observed) -> Observed:
    """With a row for each case that whole frequency weights stand for, as each has its own gaps."""
    if data.counts is None or (data.counts % 1).any() or data.n > _MOST_REPEATED:
        return data
    return data.repeated()
