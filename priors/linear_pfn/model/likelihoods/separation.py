"""Separation: some rows' outcomes follow perfectly from the predictors."""

import numpy as np

from linear_pfn.model.likelihoods.laplace import Surface, members_of
from linear_pfn.model.likelihoods.law import Law
from linear_pfn.model.names import listing
from linear_pfn.model.noise.passes import Passes
from linear_pfn.model.notes import Note
from linear_pfn.model.posteriors.posterior import Posterior

_FLAT = 1e-8  # a prior's precision
_UNBOUNDED = 1e4  # the variance of a row's linear predictor under that prior


def separation(law: Law, passes: Passes, posterior: Posterior) -> list[Note]:
    """Whether, for the main terms and the selected pairs, the likelihood has no maximum.

    A nearly flat prior then leaves the linear predictor of some row all but unbounded.
    """
    terms, data = passes.terms, passes.data
    is_in = (posterior.pip > 0.5) & ~terms.is_curve
    if data.n >= 5 * len(terms.predictors):  # with fewer rows, they would separate by chance
        is_in[: terms.mains] = True
    used = (is_in & (terms.roles != "absorbed"))[terms.owner]
    members = members_of(used[None])
    start = np.append(posterior.intercept, posterior.coef)[members]
    flat = np.eye(members.size)[None]
    surface = Surface(law, passes, used)
    mode = surface.modes(members, _FLAT * flat, start, law.own_prior(data.y)[0], close=1e-7)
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
