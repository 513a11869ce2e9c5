"""All that the posterior needs from a table, with the intercept integrated out.

The intercept is in every model, with prior variance v0 s2. Eliminating it centres Z and y, with
sums divided by w = n + 1/v0 where a mean would divide by n:

    gram = Z'Z - w z_bar z_bar'      moment = Z'y - w z_bar y_bar      total = y'y - w y_bar^2
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from linear_pfn.effects import Candidates, Floats, design, effect_count
from linear_pfn.prior.model import LinearModel

_CHUNK_CELLS = 2**20  # of the design matrix at a time


@dataclass(frozen=True)
class Statistics:
    n: int
    candidates: Candidates
    intercept_precision: float  # w
    z_bar: Floats  # (d,)
    y_bar: float
    gram: Floats  # (d, d)
    moment: Floats  # (d,)
    total: float

    @property
    def p(self) -> int:
        return self.candidates.p

    def intercept(self, coef: Floats) -> float:
        """The intercept's posterior mean, given the other coefficients' (d,)."""
        return float(self.y_bar - self.z_bar @ coef)

    def centred_design(self, x: Floats) -> Floats:
        return self.candidates.design(x) - self.z_bar

    def correlations(self) -> Floats:
        """Between the effects' columns, (d, d). A constant column correlates with no other."""
        scatter = self._centred_by(self.n).gram
        spread = scatter.diagonal()
        spread = np.sqrt(np.where(spread > 1e-9 * self.n, spread, np.inf))
        correlations = (scatter / spread / spread[:, None]).clip(-1, 1)
        np.fill_diagonal(correlations, 1)
        return correlations

    def restricted_to(self, candidates: Candidates) -> "Statistics":
        """From the statistics of all effects."""
        kept = candidates.positions
        parts = self.z_bar[kept], self.y_bar, self.gram[np.ix_(kept, kept)], self.moment[kept]
        return Statistics(self.n, candidates, self.intercept_precision, *parts, self.total)

    def under(self, model: LinearModel) -> "Statistics":
        """The same table's, under a prior with another v0."""
        return self._centred_by(self.n + 1 / model.intercept_variance)

    def _centred_by(self, w: float) -> "Statistics":
        ratio = self.intercept_precision / w
        change = self.intercept_precision * (1 - ratio)
        return replace(
            self,
            intercept_precision=w,
            z_bar=self.z_bar * ratio,
            y_bar=self.y_bar * ratio,
            gram=self.gram + change * np.outer(self.z_bar, self.z_bar),
            moment=self.moment + change * self.z_bar * self.y_bar,
            total=self.total + change * self.y_bar**2,
        )


def summarize(model: LinearModel, x: Floats, y: Floats) -> Statistics:
    """For z-scored predictors (n, p) and one outcome (n,)."""
    return summarize_each(model, [x], y[:, None])[0]


def summarize_each(
    model: LinearModel, chunks: Iterable[Floats], outcomes: Floats, as_rows: int | None = None
) -> list[Statistics]:
    """For x in chunks of rows, and several outcomes (n, count) that share the costly Z'Z.

    With `as_rows`, each row counts as_rows / n times.
    """
    n, p, z_sum, zz, zy = 0, 0, np.zeros(1), np.zeros(1), np.zeros(1)
    for x in chunks:
        p = x.shape[1]
        step = max(2048, _CHUNK_CELLS // effect_count(p))
        for start in range(0, len(x), step):
            z = design(x[start : start + step])
            z_sum, zz, zy = z_sum + z.sum(axis=0), zz + z.T @ z, zy + outcomes[n : n + len(z)].T @ z
            n += len(z)

    copies, n = (as_rows or n) / n, as_rows or n
    w, effects = n + 1 / model.intercept_variance, Candidates.every(p)
    z_bar, y_bar = copies * z_sum / w, copies * outcomes.sum(axis=0) / w
    gram, moments = (
        copies * zz - w * np.outer(z_bar, z_bar),
        copies * zy - w * np.outer(y_bar, z_bar),
    )
    totals = copies * np.einsum("nc,nc->c", outcomes, outcomes) - w * y_bar**2
    return [
        Statistics(n, effects, w, z_bar, mean, gram, moment, total)
        for mean, moment, total in zip(y_bar, moments, totals, strict=True)
    ]
