"""A quick, deterministic fit whose only job is to give residuals.

It is a ridge regression on all main and named terms, joined one at a time by whichever curve, or
else pair, has the most evidence. Curves go first, so that a pair never takes the place of one.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from linear_pfn.model.evidence import Noise, log_bayes_factor
from linear_pfn.model.problem import Problem
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Mask

_PAIR_HURDLE = 2.0  # a log Bayes factor; a curve needs only 0
_VARIANCES = np.geomspace(0.01, 1e5, 30)


class Pilot(NamedTuple):
    is_in: Mask  # (T,)
    coef: Floats  # (d,)
    intercept: float
    prior_root: Floats  # (d, k): the coefficients are this times k independent ones of variance s2
    whitener: Floats  # (d + 1, k + 1): the leverage of a row [1, z] is its image's squared length

    @classmethod
    def of(cls, problem: Problem, grow: bool = True, caution: float = 1) -> "Pilot":
        """Without `grow`, it keeps to the main and named terms. `caution` scales pairs' hurdle."""
        (gram, moment), terms = problem.independent(), problem.terms
        noise = Noise(problem.n - 1, 1e-12 * problem.total, 0.0)

        def variance_for(is_in: Mask) -> float:
            own = is_in[terms.owner]
            evidence = ridge_evidence(
                gram[np.ix_(own, own)], moment[own], problem.total, noise, _VARIANCES
            )
            return float(_VARIANCES[evidence.argmax()])

        is_in = (np.arange(len(terms)) < terms.mains) | ~terms.is_counted
        variance = max(variance_for(is_in), 0.05)
        ridged = gram + np.eye(len(gram)) / variance
        left = np.block([[ridged, moment[:, None]], [moment, problem.total]])
        added = np.flatnonzero(is_in[terms.owner])
        while grow:  # `left` is what the terms so far leave unexplained of the others and y
            left -= left[:, added] @ np.linalg.solve(left[np.ix_(added, added)], left[added])
            gains = _gains(terms, left, is_in, variance, noise)
            gains -= caution * _PAIR_HURDLE * terms.is_pair
            j = np.where(terms.is_curve, gains, 0).argmax()
            j = j if gains[j] > 0 else gains.argmax()
            if gains[j] <= 0 or 2 * is_in[terms.owner].sum() >= problem.n:
                break
            is_in[j], added = True, np.flatnonzero(terms.owner == j)

        own, variance = np.flatnonzero(is_in[terms.owner]), variance_for(is_in)
        chosen = np.zeros((len(gram), len(own)))
        chosen[own, range(len(own))] = 1
        precision = gram[np.ix_(own, own)] + np.eye(len(own)) / variance
        basis, inverse_root = terms.times_root(chosen), np.linalg.inv(np.linalg.cholesky(precision))
        slopes = basis @ inverse_root.T
        coef = slopes @ (inverse_root @ moment[own])
        whitener = block_diag(problem.intercept_precision**-0.5, slopes)
        whitener[0, 1:] = -problem.z_bar @ slopes
        return cls(is_in, coef, problem.intercept(coef), basis * np.sqrt(variance), whitener)

    def held_out_errors(self, a: Floats, weights: Floats) -> Floats:
        """Each row's residual had it been left out, from [1, Z, y]' (d + 2, m)."""
        leverage = weights * ((self.whitener.T @ a[:-1]) ** 2).sum(axis=0)
        errors = a[-1] - self.intercept * a[0] - self.coef @ a[1:-1]
        return errors / (1 - leverage.clip(max=0.999))


def ridge_evidence(
    gram: Floats, moment: Floats, total: float, noise: Noise, variances: Floats
) -> Floats:
    """The log Bayes factor of a model under each of these prior variances for its coefficients."""
    eigenvalues, vectors = np.linalg.eigh(gram)
    ratios = 1 + np.outer(variances, eigenvalues.clip(0))
    explained = variances * ((moment @ vectors) ** 2 / ratios).sum(axis=1)
    return log_bayes_factor(noise, np.log(ratios).sum(axis=1), total, total - explained)


def _gains(terms: Terms, left: Floats, is_in: Mask, variance: float, noise: Noise) -> Floats:
    """Each term's log Bayes factor were it added, (T,)."""
    log_det, explained, widths = *np.zeros((2, len(terms))), np.diff(terms.starts)
    for width in np.unique(widths[~is_in]):
        group = np.flatnonzero((widths == width) & ~is_in)
        own = terms.starts[group, None] + np.arange(width)
        blocks, moments = left[own[:, :, None], own[:, None]], left[own, -1]
        log_det[group] = np.linalg.slogdet(variance * blocks)[1]
        explained[group] = np.vecdot(moments, np.linalg.solve(blocks, moments[..., None])[..., 0])
    before = max(left[-1, -1], 0)
    gains = log_bayes_factor(noise, log_det, before, before - explained)
    return np.where(is_in, -np.inf, gains)
