"""Random effects of groups: an intercept, and on request a slope for each main term.

The noise of a group's rows has the covariance s2 (1/W + U U'). U holds a column of ones and the
predictors, each times the sd of its random effect over s. By Woodbury's identity, generalized least
squares then only takes S'B off each sum of products, with S = U'WA and B = (U'WU + I)^-1 S.

The variances are those of highest marginal likelihood, with the coefficients integrated out as in
REML. MacKay's (1992) fixed point finds them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints

_LEAST_RELIABILITY = 0.05  # of a group's own slope; with less, no variance would grow by 5%
_RATIOS = 1e-9, 1e7  # of a random effect's variance to s2
_ROUNDS = 200


class Clusters(NamedTuple):
    """How the noise divides. The sd are on the scale of the linear predictor."""

    groups: int
    share: float  # of the noise variance that lies between groups: the intraclass correlation
    between_sd: float
    within_sd: float
    slope_sd: dict[str, float]  # per sd of each predictor whose slope varies between groups

    @classmethod
    def averaged(cls, each: Sequence["Clusters"]) -> "Clusters":
        """Over imputations."""
        share, between, within = np.mean([own[1:4] for own in each], axis=0).tolist()
        names = dict.fromkeys(name for own in each for name in own.slope_sd)
        slopes = {n: sum(own.slope_sd.get(n, 0) for own in each) / len(each) for n in names}
        return cls(each[0].groups, share, between, within, slopes)


@dataclass(frozen=True, eq=False)
class RandomEffects:
    columns: Floats  # (1 + p, q): which turn [1, x] into U, but for the scale
    owner: Ints  # (q,) each one's main term, or -1 for the intercept
    ratios: Floats  # (q,) variances over s2, equal within a term
    noise: float = 1.0  # s2

    @classmethod
    def candidates(cls, terms: Terms, sloped: list[int]) -> "RandomEffects":
        """The levels of a whole factor stay exchangeable."""
        identity = np.eye(1 + len(terms.predictors))
        columns, owner = [identity[:, :1]], [-1]
        for j in sloped:
            term = terms.items[j]
            columns.append(identity[:, [1 + k for (k,) in term.effects]] @ term.prior_root)
            owner += [j] * len(term.effects)
        return cls(np.hstack(columns), np.array(owner), np.where(np.array(owner) < 0, 0.3, 0.03))

    def unscaled(self, x: Floats) -> Floats:
        return self.columns[0] + x @ self.columns[1:]

    def loadings(self, x: Floats) -> Floats:
        """U, (m, q)."""
        return self.unscaled(x) * np.sqrt(self.ratios)

    @property
    def total(self) -> float:
        """The variance that all of them add to an average row, over s2."""
        return float(self._by_term()[1].sum())

    def fitted(self, inner: Floats, cross: Floats, sums: Floats, n: float) -> "RandomEffects":
        """With estimated variances, and without the slopes that hardly vary.

        For C = [1, X, y], where X has k coefficients of prior variance s2, and U unscaled:
        `inner` is U'WU (groups, q, q), `cross` U'WC (groups, q, k + 2), and `sums` C'WC.
        """
        ratios, is_tied = self.ratios, self.owner[:, None] == self.owner
        prior = np.diag(np.append(1e-9, np.ones(len(sums) - 2)))
        for _ in range(_ROUNDS):
            root = np.sqrt(ratios)[:, None]
            covariance = np.linalg.inv(root * inner * root.T + np.eye(len(root)))
            predicted = covariance @ (root * cross)
            left = sums - np.tensordot(root * cross, predicted, ([0, 1], [0, 1]))
            spread = np.linalg.inv(left[:-1, :-1] + prior)
            coef, fixed = spread @ left[:-1, -1], predicted[..., :-1]
            noise = max(left[-1, -1] - coef @ left[:-1, -1], 1e-12 * sums[-1, -1]) / (n - 1)

            effects = predicted[..., -1] - fixed @ coef
            doubt = covariance.diagonal(axis1=1, axis2=2) + np.vecdot(fixed @ spread, fixed)
            freedom = np.maximum(is_tied @ (1 - doubt).sum(axis=0), 1e-9)
            updated = np.clip(ratios * (is_tied @ (effects**2).sum(0)) / noise / freedom, *_RATIOS)
            reliability = freedom / is_tied.sum(axis=1) / len(inner)
            change, ratios = np.abs(np.log(updated / ratios)) * reliability, updated
            if change.max() < 3e-4:
                break
        kept = (self.owner < 0) | (reliability >= _LEAST_RELIABILITY)
        own = {"columns": self.columns[:, kept], "owner": self.owner[kept], "ratios": ratios[kept]}
        return replace(self, noise=float(noise), **own)

    def summary(self, terms: Terms, groups: int, precision: float, unit: float) -> Clusters:
        """`precision` is the rows' mean W, and `unit` the user's for 1 on the problem's scale."""
        owners, ratios = self._by_term()
        sd, within = unit * np.sqrt(self.noise * ratios), 1 / precision
        slopes = {terms.names[j]: float(own) for j, own in zip(owners[1:], sd[1:], strict=True)}
        share = float(ratios[0] / (ratios.sum() + within))
        return Clusters(groups, share, float(sd[0]), unit * (self.noise * within) ** 0.5, slopes)

    def _by_term(self) -> tuple[Ints, Floats]:
        owners, first = np.unique(self.owner, return_index=True)
        return owners, self.ratios[first]
