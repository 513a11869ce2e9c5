"""The Gaussian evidence: how likely y is under a model, with coefficients and noise integrated out.

For a model whose effects g have prior variances D s2, let

    A = gram[g, g] + 1/D      mu = A^-1 moment[g]      r = total - mu'moment[g].

Up to a constant, log p(y | model) is -log|D A| / 2 - (a0 + n/2) log(2 b0 + r). If the noise
variance s2 is known, the second part is -r / (2 s2). The engines differ only in how they get
log|D A| and the unexplained sum of squares r.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats

GAUSSIAN_DF = 1e9  # with so many degrees of freedom, a Student-t is a Gaussian


class Noise(NamedTuple):
    """What a problem says about s2, in plain numbers that compiled code can take."""

    df: float  # 2 a0 + n
    squares: float  # 2 b0
    known: float  # s2 if it is known, or else 0

    @classmethod
    def of(cls, problem: Problem) -> "Noise":
        if problem.noise_variance is not None:
            return cls(GAUSSIAN_DF, 0.0, float(problem.noise_variance))
        prior, rows = problem.prior, problem.n - problem.spent
        return cls(
            2.0 * prior.noise_shape + rows, 2.0 * prior.noise_scale * problem.noise_unit, 0.0
        )

    def variance(self, unexplained: Floats) -> Floats:
        """Given a model, s2 is this times df over a chi-squared with df degrees of freedom."""
        if self.known:
            return np.full_like(unexplained, self.known)
        return (self.squares + np.maximum(unexplained, 0)) / self.df


def log_bayes_factor(noise: Noise, log_det: Any, before: Any, after: Any) -> Any:
    """For effects that add `log_det` to log|D A|, and lower r from `before` to `after`.

    It takes numbers or arrays, and compiled loops call it too.
    """
    after = after * (after > 0)
    if noise.known:
        return ((before - after) / noise.known - log_det) / 2
    return (noise.df * np.log((noise.squares + before) / (noise.squares + after)) - log_det) / 2


def log_null_evidence(problem: Problem) -> float:
    """log p(y) under the model with the intercept alone."""
    (df, squares, known), prior, n = Noise.of(problem), problem.prior, problem.n
    log_det = math.log(prior.intercept_variance * problem.intercept_precision)
    if known:
        return -(log_det + n * math.log(2 * math.pi * known) + problem.total / known) / 2
    constant = math.lgamma(df / 2) - math.lgamma(prior.noise_shape) - n * math.log(math.pi) / 2
    fit = prior.noise_shape * math.log(squares) - df / 2 * math.log(squares + problem.total)
    return constant + fit - log_det / 2
