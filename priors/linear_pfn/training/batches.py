"""The prior as pfnkit sees it: a source of labelled batches."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from linear_pfn.effects import Floats, design, effect_count
from linear_pfn.networks.interface import Rows, Tables
from linear_pfn.posterior.statistics import Statistics, summarize_each
from linear_pfn.prior.checks import check_ordered, check_within
from linear_pfn.prior.columns import Columns
from linear_pfn.prior.model import LinearModel, Truth
from linear_pfn.prior.oddities import add_oddities


class Batch(NamedTuple):
    tables: Tables
    y_query: Tensor  # (B, m)
    pip: Tensor  # (B, d) labels: 0 or 1, or an average of such
    coef: Tensor  # (B, d) labels


class Dataset(NamedTuple):
    stats: Statistics  # of the context rows
    x: Floats  # (n, p)
    y: Floats  # (n,)
    x_query: Floats  # (m, p)
    y_query: Floats  # (m,)
    truth: Truth


def draw_outcomes(
    rng: np.random.Generator, model: LinearModel, x: Floats, n: int, count: int
) -> list[Dataset]:
    """`count` datasets on the table x (n + m, p), whose first n rows are the context."""
    z = design(x)
    truths = [model.draw(rng, x.shape[1]) for _ in range(count)]
    y = np.stack([truth.outcome(rng, z) for truth in truths])
    stats = summarize_each(model, [x[:n]], y[:, :n].T)
    return [Dataset(stats[i], x[:n], y[i, :n], x[n:], y[i, n:], truths[i]) for i in range(count)]


def as_tables(datasets: list[Dataset]) -> Tables:
    """For either network."""
    stats, x, y, x_query, _, _ = zip(*datasets, strict=True)
    return Tables.stack(stats, x_query, Rows.stack(x, y, x_query))


@dataclass(frozen=True)
class LinearPrior:
    """Only `model` decides the posterior. The other fields decide where a network practises."""

    model: LinearModel = LinearModel()
    columns: Columns = Columns()
    oddities: float = 0.0  # the share of tables that get real tables' oddities
    rows: tuple[int, int] = (20, 2000)  # context rows
    rows_power: float = 0.0  # n is drawn with weight n^power: 0 is uniform, -1 log-uniform
    predictors: tuple[int, int] = (2, 30)
    predictors_power: float = 0.0
    query_rows: int = 32
    # The paper's batches instead: datasets share n, and a share of those n rows are the queries.
    query_share: tuple[float, float] | None = None
    batch_size: int = 4  # datasets, which share p
    batch_effects: int | None = None  # wide batches shrink to about this many effects in all
    outcomes_per_table: int = 1  # datasets that share X, and so the cost of Z'Z
    label_sweeps: int = 0  # Gibbs sweeps that labels are averaged over; 0 gives 0/1 labels

    def __post_init__(self) -> None:
        check_ordered(self, "rows", "predictors")
        check_within(self, "rows", low=2)
        check_within(self, "predictors", "query_rows", "batch_size", "outcomes_per_table", low=1)
        check_within(self, "rows_power", "predictors_power", low=-10, high=10)
        check_within(self, "oddities", high=1)
        check_within(self, "label_sweeps")
        if self.batch_effects is not None:
            check_within(self, "batch_effects", low=1)
        if self.query_share is not None:
            check_ordered(self, "query_share")
            check_within(self, "query_share", high=1)

    def sample(self, rng: np.random.Generator) -> Batch:
        p = _draw_size(rng, self.predictors, self.predictors_power)
        size, datasets = self._batch_size(p), list[Dataset]()
        shared = self._split(rng) if self.query_share else None
        while len(datasets) < size:
            n, m = shared or self._split(rng)
            count = min(self.outcomes_per_table, size - len(datasets))
            datasets += draw_outcomes(rng, self.model, self._table(rng, n + m, p), n, count)

        pip, coef = zip(*(self._labels(rng, dataset) for dataset in datasets), strict=True)
        targets = [dataset.y_query for dataset in datasets], pip, coef
        return Batch(
            as_tables(datasets),
            *(torch.as_tensor(np.stack(target), dtype=torch.float32) for target in targets),
        )

    def context_rows(self) -> tuple[int, int]:
        """The fewest and the most that a network trained on this prior has seen."""
        least, most = self.query_share or (0, 0)
        return max(2, round(self.rows[0] * (1 - most))), max(2, round(self.rows[1] * (1 - least)))

    def _batch_size(self, p: int) -> int:
        if self.batch_effects is None:
            return self.batch_size
        tables = max(1, round(self.batch_effects / effect_count(p) / self.outcomes_per_table))
        return min(self.batch_size, tables * self.outcomes_per_table)

    def _split(self, rng: np.random.Generator) -> tuple[int, int]:
        """The numbers of context and query rows."""
        n = _draw_size(rng, self.rows, self.rows_power)
        if self.query_share is None:
            return n, self.query_rows
        m = max(1, round(n * rng.uniform(*self.query_share)))
        return max(2, n - m), m

    def _table(self, rng: np.random.Generator, rows: int, p: int) -> Floats:
        x = self.columns.draw(rng, rows, p)
        return add_oddities(rng, x) if rng.random() < self.oddities else x

    def _labels(self, rng: np.random.Generator, dataset: Dataset) -> tuple[Floats, Floats]:
        truth = dataset.truth
        if self.label_sweeps == 0:
            return truth.active.astype(float), truth.coef
        from linear_pfn.training.labels import sweep_averages  # inference must not wait for numba

        start = truth.active, truth.slab_scale
        return sweep_averages(self.model, dataset.stats, *start, self.label_sweeps, rng)


def _draw_size(rng: np.random.Generator, bounds: tuple[int, int], power: float) -> int:
    sizes = np.arange(bounds[0], bounds[1] + 1)
    weights = sizes ** float(power)
    return int(rng.choice(sizes, p=weights / weights.sum()))
