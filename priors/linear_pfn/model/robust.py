"""Noise of unequal variance and heavy tails, reduced to a Gaussian problem in three steps.

1. Each row is weighted by the inverse of its modelled variance.
2. A lone outlier loses weight, until it holds only a small share of the squared residuals. The
   limit grows with the rows, so a long tail keeps its weight and the fit stays one of the mean.
3. A sandwich (Müller 2013) covers what is left. With G = Z'WZ, and M the same sum with each row
   multiplied by its squared standardized residual, solve M v = k G v. In a direction v with k > 1
   the estimate varies k times as much as G says, so the information there is divided by k.

No direction gains information, and k is shrunk towards 1 when there are few rows for each effect.
So it also works with more effects than rows. The residuals are those of `pilot.py`, each taken with
its own row left out, so a row of high leverage cannot hide. The result is a quasi-posterior.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import eigh

from linear_pfn.model.likelihood import Chunks, Gaussian
from linear_pfn.model.pilot import Pilot
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import Problem
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats
from linear_pfn.model.variance import VarianceModel

_SHARE, _LEAST_LIMIT = 0.1, 3.3  # a row may hold this share, and lie this many sd out in any case
_ROUNDS = 5  # at most; one is enough unless an outlier has dragged the first fit
_VARIANCE_ROWS = 20_000
_BLOCK_CELLS = 2**21


@dataclass(frozen=True)
class RobustGaussian(Gaussian):
    plain: Problem
    variance: VarianceModel
    variance_unit: float  # the weight of a row whose modelled variance is 1

    @classmethod
    def reduce(
        cls, terms: Terms, prior: ModelPrior, chunks: Chunks, y: Floats, scale_y: bool
    ) -> tuple[Self, Problem]:
        scale = Gaussian.of(y, scale_y)
        rows, flat = _Rows(terms, chunks, (y - scale.shift) / scale.factor), prior.widened()
        weights, step = np.ones(len(y)), 1 + len(y) // _VARIANCE_ROWS
        sums = rows.sums(weights)
        plain, sample = _as_problem(terms, prior, len(y), sums), np.vstack([*chunks(step)])
        pilot = Pilot.of(plain.under(flat))
        errors = rows.errors(pilot, weights)
        has_bulk = (y == np.median(y)).mean() < 0.5  # or else the outliers are all that there is
        for _ in range(_ROUNDS):
            variance = VarianceModel.fit(terms, pilot.coef, sample, errors[::step])
            weights = 1 / np.concatenate([variance(x) for x in chunks()])
            if has_bulk:
                weights /= np.maximum(_excess(weights * errors**2), 1)
            unit = 1 / weights.mean()
            weights *= unit
            sums = rows.sums(weights)
            pilot = Pilot.of(_as_problem(terms, flat, len(y), sums))
            errors = rows.errors(pilot, weights)
            if not has_bulk or _excess(weights * errors**2).max() < 4:
                break

        squares = weights * errors**2 + 1e-300
        sums = _sandwich(sums, rows.sums(weights * squares / squares.mean()), len(y))
        likelihood = cls(**vars(scale), plain=plain, variance=variance, variance_unit=unit)
        return likelihood, replace(_as_problem(terms, prior, len(y), sums), weight=sums[0, 0])

    def unweighted(self, problem: Problem) -> Problem:
        return self.plain

    def spread(self, x: Floats) -> Floats:
        return self.variance(x) / self.variance_unit


class _Rows:
    """Passes over the design, which is kept only if it is small."""

    def __init__(self, terms: Terms, chunks: Chunks, y: Floats) -> None:
        self._terms, self._chunks, self._y = terms, chunks, y
        self._kept = [*self._form()] if len(y) * len(terms.effects) <= _BLOCK_CELLS else None

    def sums(self, weights: Floats) -> Floats:
        """A'WA for A = [1, Z, y], (d + 2, d + 2)."""
        sums = np.zeros((len(self._terms.effects) + 2,) * 2)
        for rows, z in self._kept or self._form():
            a = np.vstack([np.ones(len(z)), z.T, self._y[rows]]) * np.sqrt(weights[rows])
            sums += a @ a.T
        return sums

    def errors(self, pilot: Pilot, weights: Floats) -> Floats:
        y, blocks = self._y, self._kept or self._form()
        return np.concatenate(
            [pilot.held_out_errors(z, y[i], weights[i], len(y)) for i, z in blocks]
        )

    def _form(self) -> Iterator[tuple[slice, Floats]]:
        size, seen = max(1024, _BLOCK_CELLS // len(self._terms.effects)), 0
        for chunk in self._chunks():
            for x in np.split(chunk, range(size, len(chunk), size)):
                yield slice(seen, seen + len(x)), self._terms.design(x)
                seen += len(x)


def _excess(squares: Floats) -> Floats:
    """Squared residuals over their limit, which is a share of their sum once all are cut to it."""
    share, ascending = max(_SHARE, _LEAST_LIMIT**2 / len(squares)), np.sort(squares)
    room = 1 - share * np.arange(len(squares))[::-1]  # were all larger ones cut
    fits = (room > 0) & (ascending * room <= share * ascending.cumsum())
    last = np.flatnonzero(fits).max(initial=0)
    return squares / max(share * ascending[: last + 1].sum() / room[last], 1e-300)


def _sandwich(sums: Floats, meat: Floats, n: int) -> Floats:
    gram, size = sums[:-1, :-1], min(len(sums) - 1, n)
    inflation, directions = eigh(meat[:-1, :-1], gram + 1e-9 * np.diag(gram.diagonal() + 1e-3))
    excess = (inflation - 1).clip(0) * n / (n + 2 * size)
    along = directions.T @ sums[:-1] * np.sqrt(excess / (1 + excess))[:, None]
    return sums - along.T @ along


def _as_problem(terms: Terms, prior: ModelPrior, n: int, sums: Floats) -> Problem:
    """With the intercept integrated out, as in `problem.py`."""
    w = sums[0, 0] + 1 / prior.intercept_variance
    bar = sums[0, 1:] / w
    centred = sums[1:, 1:] - w * np.outer(bar, bar)
    gram, moment = centred[:-1, :-1].copy(), centred[:-1, -1].copy()
    return Problem(terms, prior, n, bar[:-1], bar[-1], gram, moment, centred[-1, -1])
