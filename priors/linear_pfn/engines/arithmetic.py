"""Small functions that the compiled loops share."""

import math

import numpy as np

from linear_pfn.engines.jit.loops import each, helper
from linear_pfn.model import evidence
from linear_pfn.model.types import Floats

log_bayes_factor = helper(evidence.log_bayes_factor)


@helper
def sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(min(-x, 700.0)))


@helper
def softplus(x: float) -> float:
    return max(x, 0.0) + math.log(1 + math.exp(-abs(x)))


@helper
def logit(p: float) -> float:
    """Within about 12 of 0."""
    return math.log((max(p, 0.0) + 1e-5) / (max(1 - p, 0.0) + 1e-5))


@helper
def copy(target: np.ndarray, source: np.ndarray) -> None:
    """numba takes seconds to compile an assignment to a slice."""
    for i in each(target):
        target[i] = source[i]


@helper
def add_multiple(total: Floats, factor: float, more: Floats) -> None:
    """To the start of `total`, if that is longer."""
    for i in each(more):
        total[i] += factor * more[i]
