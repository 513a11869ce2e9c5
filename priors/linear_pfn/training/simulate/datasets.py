"""Datasets on a given table x (n + m, p), whose first n rows are the context.

With `as_rows`, the statistics are those of a context that repeats each row as_rows / n times. So a
million rows cost no more than n: y is a row's mean outcome, and y'y adds the scatter around it.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.networks.inputs import Inputs
from linear_pfn.model.prior import ModelPrior, Truth
from linear_pfn.model.problem import Problem, cross_products, design_blocks, problems
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats
from linear_pfn.training.simulate.strays import stray_outcome

_STRAY_COPIES = 64  # that are drawn; more would change little


class Simulation(NamedTuple):
    problem: Problem  # of the context rows, which it keeps
    x_query: Floats  # (m, p)
    y_query: Floats  # (m,)
    truth: Truth | None  # a stray outcome has none


def draw_outcomes(
    rng: np.random.Generator,
    prior: ModelPrior,
    x: Floats,
    n: int,
    count: int,
    as_rows: int = 0,
    terms: Terms | None = None,
) -> list[Simulation]:
    """`count` outcomes from the prior. Their statistics have the exact law at any `as_rows`."""
    terms = terms or Terms.every(x.shape[1])
    z, copies, extra = terms.design(x), np.ones(len(x)), max(as_rows - n, 0)
    copies[:n] += extra / n
    truths = [prior.draw_for(rng, terms) for _ in range(count)]
    y = np.stack([truth.outcome(rng, z, copies) for truth in truths])
    scatters = [truth.noise_variance * rng.chisquare(extra) if extra else 0 for truth in truths]
    datasets = _split(terms, prior, x, y, n, extra, scatters)
    return [data._replace(truth=truth) for data, truth in zip(datasets, truths, strict=True)]


def stray_outcomes(
    rng: np.random.Generator,
    prior: ModelPrior,
    x: Floats,
    n: int,
    count: int,
    as_rows: int = 0,
    terms: Terms | None = None,
    outcome: Callable[[np.random.Generator, Floats, int], Floats] = stray_outcome,
) -> list[Simulation]:
    terms, extra = terms or Terms.every(x.shape[1]), max(as_rows - n, 0)
    copies = min(1 + math.ceil(extra / n), _STRAY_COPIES)
    y = np.stack([outcome(rng, x, copies) for _ in range(count)])  # (count, copies, n + m)
    variances = y.var(axis=1).mean(axis=1) * copies / max(copies - 1, 1)
    return _split(terms, prior, x, y.mean(axis=1), n, extra, list(extra * variances))


def _split(
    terms: Terms, prior: ModelPrior, x: Floats, y: Floats, n: int, extra: int, scatters: list[float]
) -> list[Simulation]:
    sums = cross_products(design_blocks(terms, [x[:n]], y[:, :n]))
    each = problems(terms, prior, n + extra, sums * ((n + extra) / n))
    return [
        Simulation(
            replace(own, total=own.total + scatter, rows=(x[:n], ys[:n])), x[n:], ys[n:], None
        )
        for own, scatter, ys in zip(each, scatters, y, strict=True)
    ]


def with_known_noise(dataset: Simulation) -> Simulation:
    assert dataset.truth
    known = replace(dataset.problem, noise_variance=dataset.truth.noise_variance)
    return dataset._replace(problem=known)


def as_inputs(datasets: list[Simulation]) -> Inputs:
    """For the effect network and the cell transformer."""
    return Inputs.stack([data.problem for data in datasets], [data.x_query for data in datasets])
