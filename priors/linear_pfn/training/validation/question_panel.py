"""Questions beyond the paper's, on tables small enough for exact enumeration."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.exact import ExactPosterior, is_enumerable
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats
from linear_pfn.training.simulate.batches import LinearPrior
from linear_pfn.training.simulate.datasets import draw_outcomes, with_known_noise
from linear_pfn.training.simulate.questions import Posed, other_prior, pose
from pfnkit.batches import PANEL_SEED, PANEL_STREAM

_ROWS, _COLUMNS = (32, 128, 512), (3, 4, 5)
_MOST_CELLS = 2**19  # of an enumeration's step, which keeps it to a few milliseconds
Poser = Callable[[np.random.Generator, Floats, ModelPrior], Posed]
KINDS: dict[str, Poser] = {
    "restricted": lambda rng, x, prior: pose(rng, x, prior, restricted=True),
    "factors": lambda rng, x, prior: pose(rng, x[:, :3], prior, factors=True, whole=True),
    "curves": lambda rng, x, prior: pose(rng, x[:, :3], prior.widened(), curves=True),
    "wide prior": lambda rng, x, prior: pose(rng, x[:, :4], prior.widened()),
    "other prior": lambda rng, x, prior: pose(rng, x[:, :4], other_prior(rng, prior)),
    "known noise": pose,
}


class Solved(NamedTuple):
    kind: str
    problem: Problem
    exact_pip: Floats  # (T,)
    coef: Floats  # (d,) the true ones


def solved_questions(prior: LinearPrior, count: int) -> Iterator[Solved]:
    """So many of each kind. A smaller panel holds the first ones of a larger."""
    for number, (kind, poser) in enumerate(KINDS.items()):
        for index in range(count):
            key = PANEL_STREAM, 0, number, index  # no cell of the paper's panel has 0 rows
            rng = np.random.default_rng(np.random.SeedSequence(PANEL_SEED, spawn_key=key))
            while True:
                n, p = rng.choice(_ROWS), rng.choice(_COLUMNS)
                x, terms, own = poser(rng, prior.columns.draw(rng, n, p), prior.model)
                if is_enumerable(terms, own.nodes_for(len(terms.effects)), _MOST_CELLS):
                    break
            (dataset,) = draw_outcomes(rng, own, x, n, 1, terms=terms)
            dataset = with_known_noise(dataset) if kind == "known noise" else dataset
            assert dataset.truth
            problem = replace(dataset.problem, rows=None)
            yield Solved(kind, problem, ExactPosterior(problem).pip, dataset.truth.coef)
