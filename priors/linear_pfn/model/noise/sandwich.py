"""Evidence discounted to what the residuals bear out (Müller 2013). It makes a quasi-posterior.

Let G = Z'WZ, and M be the variance of the score Z'We over s2. Solve M v = k G v. In a direction v
with k > 1 the estimate varies k times as much as G says, so the information there is divided by k.
No direction gains information.

M from the residuals alone is noisy, and singular with more effects than rows or groups. So it is
shrunk towards what the fitted variances and the survey weights imply, the more the fewer those are.
"""

import numpy as np
from scipy.linalg import eigh

from linear_pfn.model.noise.passes import group_products
from linear_pfn.model.noise.residuals import GroupedResiduals, Residuals
from linear_pfn.model.problem import cross_products
from linear_pfn.model.types import Floats


def discounted(sums: Floats, meat: Floats) -> tuple[Floats, float]:
    """What stands in place of A'WA, and the largest k."""
    gram = sums[:-1, :-1]
    inflation, directions = eigh(meat[:-1, :-1], gram + 1e-9 * np.diag(gram.diagonal() + 1e-3))
    inflation = inflation.clip(1)
    along = directions.T @ sums[:-1] * np.sqrt(1 - 1 / inflation)[:, None]
    return sums - along.T @ along, float(inflation.max())


def score_variance(
    fit: Residuals, emphasis: Floats | float = 1.0, whitened: bool = False
) -> Floats:
    """M times s2, for `fit.sums` or else for `fit.whitened`.

    `emphasis` weighs the rows in the mean squared residual that each one's own is shrunk towards.
    """
    variance = _shrunk_variance(fit, emphasis, whitened)
    if fit.passes.data.survey is None:
        return variance
    # Weights that follow the outcome tie M's errors to the score's. Through M's cross terms, every
    # absent effect would then bias the present ones, so the pilot's terms are set apart.
    own = np.flatnonzero(np.append(True, fit.pilot.is_in[fit.passes.terms.owner]))
    part = np.zeros_like(variance)
    part[:, own] = fit.sums[:, own] @ np.linalg.pinv(fit.sums[np.ix_(own, own)], 1e-10)
    rest = np.eye(len(part)) - part
    return part @ variance @ part.T + rest @ variance @ rest.T


def _shrunk_variance(fit: Residuals, emphasis: Floats | float, whitened: bool) -> Floats:
    data, size = fit.passes.data, len(fit.sums) - 1
    design, squares = data.weights**2 / data.copies, fit.precision * fit.errors**2
    typical = np.average(squares, weights=design * emphasis)
    squares = typical + _trust(data.n, size) * (squares - typical)
    if not isinstance(fit, GroupedResiduals):
        return cross_products(fit.passes.blocks(fit.y), design * fit.precision * squares)

    blocks = fit.within if whitened else lambda: fit.passes.blocks(fit.y)
    weights, errors = data.weights * fit.precision, fit.y - fit.passes.signal(fit.pilot.coef)
    errors -= fit.pilot.intercept if whitened else np.average(errors, weights=weights)
    by_row = np.column_stack([errors, fit.loadings * np.sqrt(fit.effects.noise)])
    by_group = group_products(blocks(), by_row * weights[:, None], fit.groups)
    scores, effects = by_group[:, 0], by_group[:, 1:].reshape(-1, size + 1)
    modelled = cross_products(blocks(), design * fit.precision * squares) + effects.T @ effects
    seen = scores.T @ scores * len(scores) / (len(scores) - 1)
    return modelled + _trust(len(scores), size) * (seen - modelled)


def _trust(units: float, size: int) -> float:
    """In an estimate from so many rows or groups, of a matrix of this size."""
    return units / (units + 2 * min(size, units))
