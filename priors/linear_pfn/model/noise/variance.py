"""How the noise variance changes from row to row.

Its logarithm is a shrunk regression of the log squared residuals on the ranks of the predictors and
of the fitted mean, and on their squares. With ranks, an extreme row gets no extreme variance.
"""

from dataclasses import dataclass, replace

import numpy as np

from linear_pfn.model.curves import mid_ranks
from linear_pfn.model.evidence import Noise
from linear_pfn.model.noise.pilot import ridge_evidence
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats

_FLOOR = 0.2  # of the typical variance: where noise is lower still, misfit would pass for signal
_RANK_POINTS = 200
_VARIANCES = np.geomspace(1e-4, 3, 30)


@dataclass(frozen=True, eq=False)
class VarianceModel:
    terms: Terms
    mean_coef: Floats  # (d,) which rank the rows by their fitted mean
    ranks: list[tuple[Floats, Floats]]  # values and their ranks, by predictor and then for the mean
    coef: Floats  # (features,)
    intercept: float
    power: float  # which undoes how an offset under the logarithm flattens that regression
    unit: float = 1.0
    level: float = 1.0  # for that power

    @classmethod
    def fit(cls, terms: Terms, mean_coef: Floats, x: Floats, errors: Floats) -> "VarianceModel":
        ranks = []
        for values, own in map(mid_ranks, [*x.T, terms.signal(x, mean_coef)]):
            kept = np.unique(np.linspace(0, len(values) - 1, _RANK_POINTS).round().astype(int))
            ranks.append((values[kept], own[kept]))
        model = cls(terms, mean_coef, ranks, np.empty(0), 0.0, 1.0)
        features, squares = model._features(x), errors**2
        lifted = squares + 0.1 * np.median(squares) + 1e-9 * squares.mean() + 1e-300
        y, power = np.log(lifted), 1 / max(np.mean(squares / lifted), 0.7)
        means, y = features.mean(axis=0), y - y.mean()
        gram, moment = (features - means).T @ (features - means), y @ features

        evidence = ridge_evidence(gram, moment, y @ y, Noise(len(y), 1e-9, 0.0), _VARIANCES)
        variance = _VARIANCES[(evidence - np.log1p(100 * _VARIANCES) / 2).argmax()]  # prefer none
        coef = np.linalg.solve(gram + np.eye(len(gram)) / variance, moment)
        return replace(model, coef=coef, intercept=-means @ coef, power=power)

    def scaled(self, unit: float, variances: Floats, squares: Floats) -> "VarianceModel":
        """So that `of_new_rows` keeps the mean of the squared residuals over their variances."""
        level = np.average((unit * variances) ** (1 - self.power), weights=squares)
        return replace(self, unit=unit, level=level)

    def of_new_rows(self, x: Floats) -> Floats:
        """Weights may be too even at little cost, but intervals must follow the variance."""
        return self.level * self(x) ** self.power

    def __call__(self, x: Floats) -> Floats:
        """For z-scored rows (m, p). The fitted rows' geometric mean is about `unit`."""
        variance = np.exp(self.intercept + self._features(x) @ self.coef)
        return self.unit * np.maximum(variance, _FLOOR)

    def _features(self, x: Floats) -> Floats:
        def ranked(values: Floats, j: int) -> list[Floats]:
            rank = 2 * np.interp(values, *self.ranks[j]) - 1
            return [rank, 0.7 * rank**2]

        features = [2 * own for own in ranked(self.terms.signal(x, self.mean_coef), -1)]
        for term in self.terms.items[: self.terms.mains]:
            own = [j for (j,) in term.effects]
            if term.root is None:
                features += [feature for j in own for feature in ranked(x[:, j], j)]
            else:  # on a rank's scale, and with no level special
                features += [*(x[:, own] @ term.root).T / np.sqrt(3)]
        return np.column_stack(features)
