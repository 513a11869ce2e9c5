"""Exact copies of a predictor have one posterior, but a search has to meet one of them first."""

import numpy as np

from linear_pfn.engines.networks.term.forward import Marginals
from linear_pfn.model.problem import Problem


def shared_among_copies(problem: Problem, found: Marginals) -> Marginals:
    """For the questions that treat all predictors alike."""
    terms, p = problem.terms, problem.terms.mains
    gram = problem.gram[:p, :p]
    squares = gram.diagonal()
    is_copy = gram * gram >= (1 - 1e-10) * squares * squares[:, None]
    if np.count_nonzero(is_copy) == p:
        return found
    if terms.forced.any() or not (terms.is_complete or len(terms.effects) == p):
        return found

    original = is_copy.argmax(axis=1)
    sign, (a, b) = np.sign(gram[original, range(p)]), np.sort(original[terms.parents], axis=0)
    sign = np.append(sign, sign[terms.parents].prod(axis=0))
    group = np.unique(np.append(original, p + p * a + b), return_inverse=True)[1]
    mass, signed = np.bincount(group, found.pip + 1e-300), sign * found.mean
    share = (found.pip + 1e-300) / mass[group]
    mean = np.bincount(group, share * signed)[group]
    squares = share * (found.variance + (signed - mean) ** 2)
    variance = np.bincount(group, squares).astype(float)[group]
    pip = (np.bincount(group, found.pip) / np.bincount(group))[group]
    return found._replace(pip=pip, mean=sign * mean, variance=variance)
