"""The validation panel: fixed draws from the prior without oddities, and their exact answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.stats import norm

from linear_pfn.engines.exact import ExactPosterior
from linear_pfn.model.ranges import check_within
from linear_pfn.model.types import Floats, Mask
from linear_pfn.training.simulate.batches import LinearPrior
from linear_pfn.training.simulate.datasets import Simulation, draw_outcomes
from pfnkit.batches import PANEL_SEED, PANEL_STREAM
from pfnkit.errors import require

QUERY_ROWS = 64
EXACT_UP_TO = 5  # predictors
_COMPONENTS = 8192  # of the exact predictive. All of them would move a cell's NLL by about 1e-5.
_GRAM_CELLS = 2**21  # per slice, which bounds the memory of a forward pass


class Exact(NamedTuple):
    pip: Floats  # (B, d)
    coef: Floats  # (B, d)
    nll: Floats  # (B,) the mean over query rows
    marginal_nll: Floats  # (B,) the same for a Gaussian fitted to the context y


class Slice(NamedTuple):
    """B datasets of one cell."""

    cell: str
    datasets: list[Simulation]
    y_query: Floats  # (B, m)
    active: Mask  # (B, d)
    exact: Exact | None


@dataclass(frozen=True)
class Panel:
    """The defaults are the full panel. Any smaller one holds the first datasets of its cells."""

    rows: tuple[int, ...] = (32, 128, 512, 1024, 2000)
    predictors: tuple[int, ...] = (3, 5, 8, 10, 15, 20, 30)
    datasets: int = 100  # per cell

    def __post_init__(self) -> None:
        require(self.rows, "rows must not be empty")
        require(
            any(2 <= p <= EXACT_UP_TO for p in self.predictors),
            f"predictors needs an entry from 2 to {EXACT_UP_TO}, where there is an exact posterior",
        )
        check_within(self, "rows", low=2)
        check_within(self, "predictors", "datasets", low=1)

    def __len__(self) -> int:
        return len(self.rows) * len(self.predictors) * self.datasets

    def __str__(self) -> str:
        name = "the full panel" if vars(self) == vars(Panel()) else "a panel"
        cells = len(self.rows) * len(self.predictors)
        return f"{name} of {cells} cells, {self.datasets} datasets each"

    def slices(self, prior: LinearPrior) -> Iterator[Slice]:
        for p, n in product(self.predictors, self.rows):
            step = max(1, min(100, 4 * _GRAM_CELLS // p**4))
            for start in range(0, self.datasets, step):
                indices = range(start, min(start + step, self.datasets))
                datasets = [draw_dataset(prior, n, p, i) for i in indices]
                yield Slice(
                    f"n={n} p={p}",
                    datasets,
                    np.stack([d.y_query for d in datasets]),
                    np.stack([d.truth.active for d in datasets if d.truth]),
                    _solve(datasets) if p <= EXACT_UP_TO else None,
                )


def draw_dataset(prior: LinearPrior, n: int, p: int, index: int) -> Simulation:
    seed = np.random.SeedSequence(PANEL_SEED, spawn_key=(PANEL_STREAM, n, p, index))
    rng = np.random.default_rng(seed)
    return draw_outcomes(rng, prior.model, prior.columns.draw(rng, n + QUERY_ROWS, p), n, 1)[0]


def _solve(datasets: list[Simulation]) -> Exact:
    answers = []
    for d in datasets:
        posterior = ExactPosterior(d.problem)
        nll = -posterior.predictive(d.x_query, _COMPONENTS).logpdf(d.y_query).mean()
        assert d.problem.rows
        _, y = d.problem.rows
        marginal_nll = -norm.logpdf(d.y_query, y.mean(), y.std()).mean()
        answers.append((posterior.pip, posterior.coef, nll, marginal_nll))
    return Exact(*map(np.array, zip(*answers, strict=True)))
