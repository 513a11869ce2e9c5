"""Interactions that may be squares in disguise.

The model has no squares. If y curves with a, and b correlates with a, then the product of a and b
picks up the curve. Its least-squares t statistic then collapses once both squares are added.
"""

from collections.abc import Iterable

import numpy as np

from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Mask

_CLEAR = 3  # a t statistic that needs no warning
_KEPT = 0.7  # or this share of the statistic without squares


def suspect_interactions(
    terms: Terms, selected: Mask, chunks: Iterable[Floats], y: Floats
) -> list[int]:
    """Among the selected ones, for complete z-scored rows in chunks (m, p) and their y (n,)."""
    chosen, p = np.flatnonzero(selected), len(terms.predictors)
    (first, second), k = (
        np.array([(terms.effects[j] * 2)[:2] for j in chosen], int).reshape(-1, 2).T,
        len(chosen),
    )
    gram, n = np.zeros((k + p + 2,) * 2), 0
    for x in (part for chunk in chunks for part in np.array_split(chunk, 1 + len(chunk) // 2048)):
        z = x[:, first] * np.where(chosen < p, 1, x[:, second])
        columns = np.column_stack([z, x**2, np.ones(len(x)), y[n : n + len(x)] - y.mean()])
        gram, n = gram + columns.T @ columns, n + len(x)

    # Sweep out the model once. Each pair of squares then needs only a 2 by 2 solve.
    base, rest = [*range(k), k + p], [*range(k, k + p), k + p + 1]
    inverse = np.linalg.inv(gram[np.ix_(base, base)] + 1e-8 * n * np.eye(k + 1))
    slopes = inverse @ gram[np.ix_(base, rest)]  # of the squares and y on the model
    left = gram[np.ix_(rest, rest)] - gram[np.ix_(rest, base)] @ slopes
    suspects = []
    for i in np.flatnonzero(chosen >= p):
        both = [first[i], second[i]]
        precision = np.linalg.inv(left[np.ix_(both, both)] + 1e-4 * n * np.eye(2))
        curves, shared = precision @ left[both, -1], slopes[i, both]
        noise = max(left[-1, -1] - curves @ left[both, -1], 1e-12 * n) / max(n - k - 3, 1)
        before = slopes[i, -1] / np.sqrt(noise * inverse[i, i])
        variance = noise * (inverse[i, i] + shared @ precision @ shared)
        after = (slopes[i, -1] - shared @ curves) / np.sqrt(variance)
        if abs(after) < min(_CLEAR, _KEPT * abs(before)):
            suspects.append(int(chosen[i]))
    return suspects
