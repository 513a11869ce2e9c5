"""A re-implementation of hierNet (Bien, Taylor and Tibshirani 2013): strong, and without squares.

With main effects b and the symmetric matrix T of interactions, its constraints amount to the norm

    sum over j of  max(|b_j|, |T_j|_1) + |T_j|_1 / 2.

Rows overlap, since T_jk = T_kj. ADMM gives each row (b_j, T_j) its own copy, on which the norm has
a closed-form proximal map. All penalties are solved at once.
"""

import math
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from linear_pfn.bench.baselines.paths import cross_validated
from linear_pfn.bench.selection import Selection
from linear_pfn.model.terms import Terms, design
from linear_pfn.model.types import Floats

_MOST_STEPS = 20_000
_CHECK_EVERY = 25
_RELAXATION = 1.7


def hiernet(x: Floats, y: Floats, rng: np.random.Generator) -> Selection:
    largest = np.abs(x.T @ (y - y.mean())).max() / len(y)
    return cross_validated(path, design(x), y, largest * np.geomspace(1, 0.01, 20), rng)


def path(z: Floats, y: Floats, penalties: Floats, tolerance: float = 1e-3) -> Floats:
    """It stops when no coefficient or gradient is off by more than `tolerance` penalties."""
    p = math.isqrt(2 * z.shape[1])
    terms = Terms.every(p)
    first, second = np.hstack([[range(p)] * 2, terms.parents])
    # Row j lists its main effect first. Scaling by the number of copies makes the solve diagonal.
    by_row = np.where(np.eye(p, dtype=bool), np.arange(p), terms.child_of)
    rows = np.array([np.roll(by_row[j], -j) for j in range(p)])
    slots = first * p + (second - first), second * p + (first - second) % p
    root = np.sqrt(np.where(first == second, 1, 2))
    curvature, basis = np.linalg.eigh(z.T @ z / len(y) / root / root[:, None])
    basis, moment = basis / root[:, None], z.T @ y / len(y)

    result, open_ = np.zeros((len(penalties), len(terms))), np.arange(len(penalties))
    own, dual = np.zeros((2, len(penalties), p, p))
    rho = np.ones((len(penalties), 1, 1))
    for step in range(1, _MOST_STEPS + 1):
        pull = (rho * (own - dual)).reshape(len(open_), -1)
        target = moment + (pull[:, slots[0]] + pull[:, slots[1]]) * root**2 / 2
        shared = ((target @ basis / (curvature + rho[:, 0])) @ basis.T)[:, rows]
        before, point = own, _RELAXATION * shared + (1 - _RELAXATION) * own + dual
        own = _shrink(point, penalties[open_, None, None] / rho)
        dual = point - own
        if step % _CHECK_EVERY:
            continue

        a, b = (own.reshape(len(open_), -1)[:, slot] for slot in slots)
        result[open_] = np.where(a * b != 0, (a + b) / 2, 0)
        apart = np.abs(shared - own).max(axis=(1, 2), keepdims=True)
        moving = np.abs(rho * (own - before)).max(axis=(1, 2), keepdims=True)
        going = np.maximum(apart, moving).ravel() > tolerance * penalties[open_]
        if not going.any():
            return result.T
        # Balance the two errors, but ever less, since ADMM converges only once rho settles.
        by = ((apart + 1e-300) / (moving + 1e-300)).clip(0.25, 4) ** min(0.5, 200 / step)
        open_, own, dual, rho = open_[going], own[going], (dual / by)[going], (rho * by)[going]
    warnings.warn("hierNet's solver has not converged", ConvergenceWarning, stacklevel=1)
    return result.T


def _shrink(rows: Floats, size: Floats) -> Floats:
    """The proximal map of `size` times one row's norm, for rows (K, p, p).

    The maximum splits `size` between the main effect and its interactions. They get the share at
    which what is left of them sums to what is left of the main effect.
    """
    left = np.abs(rows)
    left[..., :1] -= size
    left[..., 1:] -= size / 2
    ranked = np.concatenate([-left[..., :1], -np.sort(-left[..., 1:])], axis=-1)
    share = (ranked.cumsum(axis=-1) / np.arange(1, 1 + rows.shape[-1])).max(axis=-1, keepdims=True)
    share = share.clip(0, size)
    left[..., :1] += share
    left[..., 1:] -= share
    return np.copysign(left.clip(0), rows)
