"""Wide tables, too large to enumerate, with the PIPs of a long run of the sampler.

On small tables the term network's search lists nearly every model that matters, so untrained
weights do well there. With many predictors and few rows no list can, and its layers must help.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.sampler.engine import Sampler
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats
from linear_pfn.training.simulate.batches import LinearPrior
from linear_pfn.training.simulate.datasets import draw_outcomes
from pfnkit.batches import PANEL_SEED, PANEL_STREAM

_ROWS, _COLUMNS = (32, 64, 128), range(15, 31)
_TOLERANCE, _BUDGET = 0.01, 1.0  # of the sampler, which then takes a few tenths of a second


class Sampled(NamedTuple):
    problem: Problem
    pip: Floats | None  # (T,), or None if the sampler has not converged


def sampled_tables(prior: LinearPrior, count: int) -> Iterator[Sampled]:
    """A smaller panel holds the first ones of a larger."""
    for index in range(count):
        key = PANEL_STREAM, 1, 0, index  # no cell of the paper's panel has 1 row
        rng = np.random.default_rng(np.random.SeedSequence(PANEL_SEED, spawn_key=key))
        n, p = rng.choice(_ROWS), rng.choice(_COLUMNS)
        (dataset,) = draw_outcomes(rng, prior.model, prior.columns.draw(rng, n, p), n, 1)
        problem = replace(dataset.problem, rows=None)
        reference = Sampler(int(rng.integers(2**63)), _TOLERANCE, _BUDGET).solve(problem)
        yield Sampled(problem, reference.pip if reference.converged else None)
