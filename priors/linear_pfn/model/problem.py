"""All that an engine needs: the terms, the prior, and the table's Z'Z, Z'y, y'y and n.

The intercept is in every model, with prior variance v0 s2. Integrating it out centres Z and y, with
sums divided by w = n + 1/v0 where a mean would divide by n:

    gram = Z'Z - w z_bar z_bar'      moment = Z'y - w z_bar y_bar      total = y'y - w y_bar^2
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats

_CHUNK_CELLS = 2**20  # of the design matrix at a time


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

    @property
    def intercept_precision(self) -> float:
        return (self.weight or self.n) + 1 / self.prior.intercept_variance

    def intercept(self, coef: Floats) -> float:
        """The intercept's posterior mean, given the other coefficients' (d,)."""
        return float(self.y_bar - self.z_bar @ coef)

    def centred_design(self, x: Floats) -> Floats:
        return self.terms.design(x) - self.z_bar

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


def from_sums(terms: Terms, prior: ModelPrior, n: float, sums: Floats) -> Problem:
    """From the weighted sums of products of [1, Z, y], (d + 2, d + 2)."""
    w = sums[0, 0] + 1 / prior.intercept_variance
    bar = sums[0, 1:] / w
    centred = sums[1:, 1:] - w * np.outer(bar, bar)
    gram, moment = centred[:-1, :-1].copy(), centred[:-1, -1].copy()
    total, weight = centred[-1, -1], sums[0, 0]
    return Problem(terms, prior, n, bar[:-1], bar[-1], gram, moment, total, weight=weight)


def summarize(
    terms: Terms,
    prior: ModelPrior,
    chunks: Iterable[Floats],
    y: Floats,
    counts: Floats | None = None,
) -> Problem:
    """For z-scored predictors in chunks of rows (m, p), one outcome (n,), and the rows' counts."""
    return summarize_each(terms, prior, chunks, y[:, None], counts=counts)[0]


def summarize_each(
    terms: Terms,
    prior: ModelPrior,
    chunks: Iterable[Floats],
    outcomes: Floats,
    as_rows: int | None = None,
    counts: Floats | None = None,
) -> list[Problem]:
    """For several outcomes (n, count), which share the costly Z'Z. Only the terms' part is formed.

    With `as_rows`, each row counts as_rows / n times.
    """
    n, d = 0, len(terms.effects)
    z_sum, gram, moments = np.zeros(d), np.zeros((d, d)), np.zeros((outcomes.shape[1], d))
    step = max(2048, _CHUNK_CELLS // d)
    weighted = outcomes if counts is None else outcomes * counts[:, None]
    for x in chunks:
        for start in range(0, len(x), step):
            z = terms.design(x[start : start + step])
            rows, n = slice(n, n + len(z)), n + len(z)
            counted = z if counts is None else z * counts[rows, None]
            z_sum += counted.sum(axis=0)
            gram += counted.T @ z
            moments += weighted[rows].T @ z

    cases = n if counts is None else counts.sum()
    copies, cases = (as_rows or cases) / cases, as_rows or cases
    w = cases + 1 / prior.intercept_variance
    z_bar, y_bar = z_sum * (copies / w), weighted.sum(axis=0) * (copies / w)
    gram *= copies
    gram -= w * np.dot(z_bar[:, None], z_bar[None])
    moments = copies * moments - (w * y_bar[:, None]) * z_bar
    totals = copies * np.einsum("nc,nc->c", weighted, outcomes) - w * y_bar**2
    return [
        Problem(terms, prior, cases, z_bar, mean, gram, moment, total)
        for mean, moment, total in zip(y_bar, moments, totals, strict=True)
    ]
