"""Random effects of groups: an intercept, and on request a slope for each main term.

The noise of a group's rows has the covariance s2 (1/W + U U'). U holds a column of ones and the
predictors, each times the sd of its random effect over s. By Woodbury's identity, generalized least
squares then only takes S'B off each sum of products, with S = U'WA and B = (U'WU + I)^-1 S.

Further groupings, crossed with the first or around it, have intercepts alone. Those count as
coefficients of dummy columns, each with its grouping's variance as its prior.

The variances are those of highest marginal likelihood, with the coefficients integrated out as in
REML. MacKay's (1992) fixed point finds them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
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
    between_sd: float  # of the grouping with the most groups, which `groups` counts
    within_sd: float
    slope_sd: dict[str, float]  # per sd of each predictor whose slope varies between groups
    crossed_sd: dict[str, float]  # of each further grouping's intercepts

    @classmethod
    def averaged(cls, each: Sequence["Clusters"]) -> "Clusters":
        """Over imputations."""
        share, between, within = np.mean([own[1:4] for own in each], axis=0).tolist()
        slopes, crossed = _mean([own.slope_sd for own in each]), [own.crossed_sd for own in each]
        return cls(each[0].groups, share, between, within, slopes, _mean(crossed))


def _mean(each: Sequence[dict[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for own in each for name in own)
    return {name: sum(own.get(name, 0) for own in each) / len(each) for name in names}


@dataclass(frozen=True, eq=False)
class RandomEffects:
    columns: Floats  # (1 + p, q): which turn [1, x] into U, but for the scale
    owner: Ints  # (q,) each one's main term, or -1 for the intercept
    ratios: Floats  # (q,) variances over s2, equal within a term
    crossed: Floats = field(default_factory=lambda: np.empty(0))  # the same, by further grouping
    noise: float = 1.0  # s2

    @classmethod
    def candidates(cls, terms: Terms, sloped: list[int], crossed: int) -> "RandomEffects":
        """The levels of a whole factor stay exchangeable."""
        identity = np.eye(1 + len(terms.predictors))
        columns, owner = [identity[:, :1]], [-1]
        for j in sloped:
            term = terms.items[j]
            columns.append(identity[:, [1 + k for (k,) in term.effects]] @ term.prior_root)
            owner += [j] * len(term.effects)
        ratios = np.where(np.array(owner) < 0, 0.3, 0.03)
        return cls(np.hstack(columns), np.array(owner), ratios, np.full(crossed, 0.3))

    def unscaled(self, x: Floats) -> Floats:
        return self.columns[0] + x @ self.columns[1:]

    def loadings(self, x: Floats) -> Floats:
        """U, (m, q)."""
        return self.unscaled(x) * np.sqrt(self.ratios)

    @property
    def total(self) -> float:
        """The variance that all of them add to an average row, over s2."""
        return float(self._by_term()[1].sum() + self.crossed.sum())

    def fitted(
        self, inner: Floats, cross: Floats, sums: Floats, n: float, levels: Ints
    ) -> "RandomEffects":
        """With estimated variances, and without the slopes that hardly vary.

        For C = [D, 1, X, y] and U unscaled, `inner` is U'WU (groups, q, q), `cross` U'WC, and
        `sums` C'WC. X has coefficients of prior variance s2, and D the dummies of the further
        groupings, which `levels` (L,) number.
        """
        ratios, is_tied = self.ratios, self.owner[:, None] == self.owner
        crossed, dummies = self.crossed, slice(len(levels))
        for _ in range(_ROUNDS):
            prior = np.r_[1 / crossed[levels], 1e-9, np.ones(len(sums) - len(levels) - 2)]
            root = np.sqrt(ratios)[:, None]
            covariance = np.linalg.inv(root * inner * root.T + np.eye(len(root)))
            predicted = covariance @ (root * cross)
            left = sums - np.tensordot(root * cross, predicted, ([0, 1], [0, 1]))
            spread = np.linalg.inv(left[:-1, :-1] + np.diag(prior))
            coef, fixed = spread @ left[:-1, -1], predicted[..., :-1]
            noise = max(left[-1, -1] - coef @ left[:-1, -1], 1e-12 * sums[-1, -1]) / (n - 1)

            effects = predicted[..., -1] - fixed @ coef
            doubt = covariance.diagonal(axis1=1, axis2=2) + np.vecdot(fixed @ spread, fixed)
            freedom = np.maximum(is_tied @ (1 - doubt).sum(axis=0), 1e-9)
            updated = np.clip(ratios * (is_tied @ (effects**2).sum(0)) / noise / freedom, *_RATIOS)
            reliability = freedom / is_tied.sum(axis=1) / len(inner)
            change, ratios = np.abs(np.log(updated / ratios)) * reliability, updated

            known = np.bincount(levels, 1 - (spread.diagonal() * prior)[dummies]).clip(1e-9)
            updated = np.clip(np.bincount(levels, coef[dummies] ** 2) / noise / known, *_RATIOS)
            moved, crossed = (
                np.abs(np.log(updated / crossed)) * known / np.bincount(levels),
                updated,
            )
            if max(change.max(), moved.max(initial=0)) < 3e-4:
                break
        kept = (self.owner < 0) | (reliability >= _LEAST_RELIABILITY)
        own = {"columns": self.columns[:, kept], "owner": self.owner[kept], "ratios": ratios[kept]}
        return replace(self, noise=float(noise), crossed=crossed, **own)

    def summary(
        self, terms: Terms, groups: int, crossed: Iterable[str], precision: float, unit: float
    ) -> Clusters:
        """`precision` is the rows' mean W, and `unit` the user's for 1 on the problem's scale."""
        owners, ratios = self._by_term()
        sd, within = unit * np.sqrt(self.noise * ratios), 1 / precision
        slopes = {terms.names[j]: float(own) for j, own in zip(owners[1:], sd[1:], strict=True)}
        others = dict(
            zip(crossed, (unit * np.sqrt(self.noise * self.crossed)).tolist(), strict=True)
        )
        share = float((ratios[0] + self.crossed.sum()) / (self.total + within))
        within_sd = unit * (self.noise * within) ** 0.5
        return Clusters(groups, share, float(sd[0]), within_sd, slopes, others)

    def _by_term(self) -> tuple[Ints, Floats]:
        owners, first = np.unique(self.owner, return_index=True)
        return owners, self.ratios[first]
