"""Measures of fit for events and counts, of which a residual sd says little."""

from collections.abc import Callable

import numpy as np
from scipy.special import xlogy

from linear_pfn.analysis.result import Result
from linear_pfn.model.likelihoods.approximate import Approximate
from linear_pfn.model.observed import Observed
from linear_pfn.model.types import Floats


def measures(result: Result) -> dict[str, float]:
    """Those that the family names, at the posterior's mean, averaged over any imputations."""
    found: dict[str, list[float]] = {name: [] for name in result.family.measures}
    for name, values in found.items():
        for (likelihood, _), part in zip(result.reductions, result.posterior.parts, strict=True):
            assert isinstance(likelihood, Approximate)
            data = likelihood.data
            signal = result.terms.signal(data.x[:], part.coef)
            linear = part.intercept + signal + likelihood.absorbed(data, part.coef)
            eta = likelihood.law.center + data.offset + likelihood.factor * linear
            values.append(MEASURES[name](data, likelihood.expected(eta, part)))
    return {name: float(np.mean(values)) for name, values in found.items()}


def _auc(data: Observed, mean: Floats) -> float:
    """The chance that a row with the event gets a higher mean than one without. Ties count half."""
    places = np.unique(mean, return_inverse=True)[1]
    events, others = (np.bincount(places, data.weights * own) for own in (data.y, 1 - data.y))
    return float(events @ (others.cumsum() - others / 2) / events.sum() / others.sum())


def _deviance_explained(data: Observed, mean: Floats) -> float:
    """Poisson's, against one rate for all rows (Cameron and Windmeijer 1996)."""
    y, weights, exposure = data.y, data.weights, np.exp(data.offset)
    overall = exposure * (weights @ y) / (weights @ exposure)
    left, total = (weights @ (xlogy(y, y) - xlogy(y, own) - y + own) for own in (mean, overall))
    return float(1 - left / total) if total > 0 else np.nan


MEASURES: dict[str, Callable[[Observed, Floats], float]] = {
    "auc": _auc,
    "deviance_explained": _deviance_explained,
}
