"""Signs that a binary or count outcome leaves its model without an answer, or overstates it."""

import math

import numpy as np

from linear_pfn.model.families.families import Family, Poisson
from linear_pfn.model.families.laplace import Point, Surface, members_of
from linear_pfn.model.names import listing
from linear_pfn.model.notes import Note
from linear_pfn.model.observed import Observed
from linear_pfn.model.posteriors.posterior import Posterior

_FLAT = 1e-8  # a prior's precision
_UNBOUNDED = 1e4  # the variance of a row's linear predictor under that prior
_OVERDISPERSED = 1.3


def separation(family: Family, data: Observed, posterior: Posterior) -> list[Note]:
    """Whether, for the main terms and the selected pairs, the likelihood has no maximum.

    A nearly flat prior then leaves the linear predictor of some row all but unbounded.
    """
    terms = posterior.problem.terms
    is_in = (posterior.pip > 0.5) & ~terms.is_curve
    if data.n >= 5 * len(terms.predictors):  # with fewer rows, they would separate by chance
        is_in[: terms.mains] = True
    used = is_in[terms.owner]
    members = members_of(used[None])
    start, flat = (
        np.append(posterior.intercept, posterior.coef)[members],
        np.eye(members.size)[None],
    )
    log_dispersion = Point.null(family, terms, data).log_dispersion
    surface = Surface(family, terms, data, used)
    mode = surface.modes(members, _FLAT * flat, start, log_dispersion, close=1e-7)
    if mode.leverage[0] < _UNBOUNDED:
        return []
    covariance = np.linalg.pinv(mode.gram[0] + _FLAT * flat[0], 1e-30, hermitian=True)
    sizes = (np.abs(covariance @ mode.moment[0]) * (covariance.diagonal() > _UNBOUNDED / 100))[1:]
    names = np.array(terms.effect_names, object)[used][sizes >= 0.25 * sizes.max()]
    text = (
        f"Separation: the outcome of some rows follows perfectly from {listing([*names])}. The "
        "data give such a coefficient's sign but no limit to its size, so the size is the prior's."
    )
    if (posterior.pip[terms.is_curve] > 0.5).any():
        text += " A curve in such a predictor may only sharpen the step."
    return [Note.warning("separation", text)]


def overdispersion(family: Family, data: Observed, posterior: Posterior) -> list[Note]:
    if not isinstance(family, Poisson):
        return []
    terms = posterior.problem.terms
    mean = family.mean(data.offset + posterior.intercept + terms.signal(data.x[:], posterior.coef))
    excess, size = data.weights @ ((data.y - mean) ** 2 - data.y), data.weights @ mean**2
    ratio = data.weights @ (data.y - mean) ** 2 / (data.weights @ mean)
    if excess < 3 * math.sqrt(2 * size) or ratio < _OVERDISPERSED:  # Dean and Lawless's score test
        return []
    text = (
        f"The counts vary {ratio:.3g} times as much as a Poisson model allows, so it overstates "
        "the evidence. Use --family negative_binomial (in Python, family='negative_binomial')."
    )
    return [Note.warning("overdispersion", text)]
