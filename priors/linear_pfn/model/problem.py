"""All that an engine needs: the terms, the prior, and the table's Z'Z, Z'y, y'y and n.

The intercept is in every model, with prior variance v0 s2. Integrating it out centres Z and y, with
sums divided by w = n + 1/v0 where a mean would divide by n:

    gram = Z'Z - w z_bar z_bar'      moment = Z'y - w z_bar y_bar      total = y'y - w y_bar^2
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import iadd
from typing import TypeAlias

import numpy as np

from linear_pfn.model.observed import slices
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats

_BLOCK_CELLS, _FEWEST_ROWS = 2**17, 2048  # so that a usual block stays in the processor's cache
# The rows of A = [1, Z, y] some at a time: their places, and their part of A', (d + 2, m).
Blocks: TypeAlias = Iterable[tuple[slice, Floats]]


@dataclass(frozen=True, eq=False)
class Problem:
    terms: Terms
    prior: ModelPrior
    n: float  # whole, unless frequency weights are not
    z_bar: Floats  # (d,)
    y_bar: float
    gram: Floats  # (d, d)
    moment: Floats  # (d,)
    total: float
    noise_variance: float | None = None  # if it is known
    rows: tuple[Floats, Floats] | None = None  # x and y, kept only for a network that reads them
    weight: float | None = None  # that of all rows together, if they do not count once each
    # The next three are for what fixed effects, groups or controls take away: see `controls.py`.
    spent: float = 0.0  # degrees of freedom
    noise_unit: float = 1.0  # the variance that the prior of the noise refers to
    usual_information: Floats | None = None  # (T,) as `information` was before that

    @property
    def intercept_precision(self) -> float:
        return (self.weight or self.n) + 1 / self.prior.intercept_variance

    def intercept(self, coef: Floats) -> float:
        """The intercept's posterior mean, given the other coefficients' (d,)."""
        return float(self.y_bar - self.z_bar @ coef)

    def centred_design(self, x: Floats) -> Floats:
        return self.terms.design(x) - self.z_bar

    def information(self) -> Floats:
        """About each term's coefficients, were it alone in the model, (T,)."""
        return self.terms.traces(self.gram)

    def independent(self) -> tuple[Floats, Floats]:
        """`gram` and `moment` for coefficients whose priors are independent: see `Term.root`."""
        turned = partial(self.terms.times_root, transposed=True)
        return turned(turned(self.gram).T).T, turned(self.moment)

    def residual_squares(self, coef: Floats, intercept: float) -> float:
        """The sum of squared residuals."""
        own = self.intercept(coef)
        squares = self.total - coef @ (2 * self.moment - self.gram @ coef)
        squares += self.intercept_precision * (intercept - own) ** 2
        return float(np.maximum(squares - intercept**2 / self.prior.intercept_variance, 0))

    def similarity(self) -> Floats:
        """The largest absolute correlation between the effects of each two terms, (T, T)."""
        scatter = self.under(replace(self.prior, intercept_variance=np.inf)).gram
        spread = scatter.diagonal()
        is_constant = spread <= 1e-9 * (self.weight or self.n)
        spread = np.sqrt(np.where(is_constant, np.inf, spread))
        similarity = self.terms.largest(np.abs(scatter / spread / spread[:, None]).clip(max=1))
        np.fill_diagonal(similarity, 1)
        return similarity

    def under(self, prior: ModelPrior) -> "Problem":
        """The same table under another prior."""
        ratio = self.intercept_precision / ((self.weight or self.n) + 1 / prior.intercept_variance)
        change = self.intercept_precision * (1 - ratio)
        return replace(
            self,
            prior=prior,
            z_bar=self.z_bar * ratio,
            y_bar=self.y_bar * ratio,
            gram=self.gram + change * np.outer(self.z_bar, self.z_bar),
            moment=self.moment + change * self.z_bar * self.y_bar,
            total=self.total + change * self.y_bar**2,
        )


def design_blocks(terms: Terms, chunks: Iterable[Floats], outcomes: Floats) -> Blocks:
    """For z-scored predictors in chunks of rows (m, p), and outcomes (count, n)."""
    d, done = len(terms.effects), 0
    size = max(_FEWEST_ROWS, _BLOCK_CELLS // d)
    for chunk in chunks:
        for x in (chunk[own] for own in slices(len(chunk), size)):
            rows, done = slice(done, done + len(x)), done + len(x)
            a = np.empty((1 + d + len(outcomes), len(x)))
            a[0], a[1 + d :] = 1, outcomes[:, rows]
            terms.design(x, out=a[1 : 1 + d])
            yield rows, a


def cross_products(blocks: Blocks, weights: Floats | None = None) -> Floats:
    """A'WA, which the functions below take as `sums`."""
    scaled = (a if weights is None else a * np.sqrt(weights[rows]) for rows, a in blocks)
    return reduce(iadd, (a @ a.T for a in scaled))


def summarize(
    terms: Terms,
    prior: ModelPrior,
    chunks: Iterable[Floats],
    y: Floats,
    counts: Floats | None = None,
) -> Problem:
    """For one outcome (n,), where a row stands for `counts` equal ones."""
    sums = cross_products(design_blocks(terms, chunks, y[None]), counts)
    return problems(terms, prior, len(y) if counts is None else counts.sum(), sums)[0]


def from_sums(terms: Terms, prior: ModelPrior, n: float, sums: Floats) -> Problem:
    """For one outcome, whose n rows have any weights."""
    return replace(problems(terms, prior, n, sums)[0], weight=sums[0, 0])


def problems(terms: Terms, prior: ModelPrior, n: float, sums: Floats) -> list[Problem]:
    """One for each outcome in the sums. They share the costly Z'Z."""
    w, z = sums[0, 0] + 1 / prior.intercept_variance, slice(1, 1 + len(terms.effects))
    bar = sums[0] / w
    centred = sums - w * (bar[:, None] * bar)
    gram = centred[z, z].copy()
    return [
        Problem(terms, prior, n, bar[z], bar[y], gram, centred[y, z].copy(), centred[y, y])
        for y in range(z.stop, len(sums))
    ]
