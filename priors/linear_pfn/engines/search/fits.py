"""The A^-1, mu and r of `evidence.py` for many models, each a few steps from another one.

A fit is the gram matrix with its model's effects swept. Where both effects are in, an entry is
then one of -A^-1, and where both are out, what the model leaves of their product. Sweeping one
in or out subtracts one outer product. So a fit keeps only its diagonal and its column for y, and
any other entry follows from the steps that led to it. Weighing a term then costs next to nothing.

Effects are scaled to a diagonal near 1, or else those steps would lose digits.
"""

import math
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.arithmetic import add_multiple, copy, log_bayes_factor
from linear_pfn.engines.jit.loops import each, helper, inlined
from linear_pfn.engines.model_space import ModelSpace, Sums
from linear_pfn.model.types import Floats, Ints, Mask

STEPS, WORK = range(2)  # in `Fits.used`; work counts multiplications
_ROOT = 0  # the step before the first


class Fits(NamedTuple):
    """Room for M fits and S steps."""

    sums: Sums  # scaled
    scale: Floats  # (d,)
    ridge: Floats  # (d,) a scaled coefficient's prior precision, times c s2
    squares: Floats  # (d,) the diagonal of the gram matrix
    used: Ints
    earlier: Ints  # (S,) the step before each
    column: Floats  # (S, d) a step subtracts its outer product, over the pivot
    pivot: Floats  # (S,)
    last: Ints  # (M,) step
    diagonal: Floats  # (M, d)
    cross: Floats  # (M, d) mu where an effect is in, and else its product with the residuals
    unexplained: Floats  # (M,) r
    log_det: Floats  # (M,) of D A
    c: Floats  # (M,) the one in A
    block: Floats  # scratch for the widest term, with a row and a column for y

    @classmethod
    def empty(cls, space: ModelSpace, given: Sums, room: int) -> "Fits":
        d, widest = len(given.moment), (space.starts[1:] - space.starts[:-1]).max()
        usual_ridge = math.exp(-space.log_c[0]) / space.scale**2
        scale = 1 / np.sqrt(np.maximum(given.gram.diagonal(), 0) + usual_ridge)
        gram = given.gram * scale[:, None]
        gram *= scale
        steps = 4 * room + 8 * min(d, 600) + d  # memory that is never written to costs nothing
        return cls(
            sums=Sums(gram, given.moment * scale, given.total, given.noise),
            scale=scale,
            ridge=(scale / space.scale) ** 2,
            squares=gram.diagonal().copy(),
            used=np.zeros(2, int),
            earlier=np.zeros(steps, int),
            column=np.empty((steps, d)),
            pivot=np.empty(steps),
            last=np.zeros(room, int),
            diagonal=np.empty((room, d)),
            cross=np.empty((room, d)),
            unexplained=np.empty(room),
            log_det=np.empty(room),
            c=np.empty(room),
            block=np.empty((widest + 1, widest + 1)),
        )


@helper
def has_room(fits: Fits, steps: int) -> bool:
    return fits.used[STEPS] + steps < len(fits.pivot)


@helper
def noise_variance(fits: Fits, unexplained: float) -> float:
    noise = fits.sums.noise
    return noise.known if noise.known else (noise.squares + max(unexplained, 0.0)) / noise.df


@helper
def fit_afresh(space: ModelSpace, fits: Fits, m: int, model: Mask, c: float) -> None:
    fits.last[m], fits.unexplained[m], fits.log_det[m], fits.c[m] = _ROOT, fits.sums.total, 0.0, c
    copy(fits.diagonal[m], fits.squares)
    copy(fits.cross[m], fits.sums.moment)
    for j in range(len(model)):
        if model[j]:
            sweep(fits, m, space.starts[j], space.starts[j + 1], model[j])


@helper
def copy_fit(fits: Fits, source: int, m: int) -> None:
    fits.last[m], fits.unexplained[m] = fits.last[source], fits.unexplained[source]
    fits.log_det[m], fits.c[m] = fits.log_det[source], fits.c[source]
    copy(fits.diagonal[m], fits.diagonal[source])
    copy(fits.cross[m], fits.cross[source])


@helper
def sweep(fits: Fits, m: int, first: int, end: int, enters: bool) -> None:
    """These effects into fit m, or out of it."""
    diagonal, cross, sign = fits.diagonal[m], fits.cross[m], 1.0 if enters else -1.0
    for e in range(first, end):
        fits.used[STEPS] += 1
        new, step, ridge = fits.used[STEPS], fits.last[m], fits.ridge[e] / fits.c[m]
        column = fits.column[new]
        copy(column, fits.sums.gram[e])
        while step != _ROOT:
            add_multiple(column, -fits.column[step, e] / fits.pivot[step], fits.column[step])
            step = fits.earlier[step]
            fits.used[WORK] += len(column)

        # Whatever rounding says, no precision is under the prior's.
        pivot = max(diagonal[e], 0.0) + ridge if enters else -_within(-diagonal[e], 1 / ridge)
        column[e], shift = pivot - sign, cross[e] / pivot
        fits.earlier[new], fits.pivot[new], fits.last[m] = fits.last[m], pivot, new
        fits.unexplained[m] -= shift * cross[e]
        fits.log_det[m] += math.log(pivot / ridge if enters else -pivot * ridge)
        add_multiple(cross, -shift, column)
        for i in each(diagonal):
            diagonal[i] -= column[i] * column[i] / pivot
        diagonal[e], cross[e] = -1 / pivot - (0.0 if enters else ridge), sign * shift


@inlined
def weigh(
    fits: Fits, m: int, first: int, end: int, is_in: bool, c: float, mean: Floats, variance: Floats
) -> float:
    """The log Bayes factor of a term's effects under this c, given the other terms of fit m.

    It also writes their scaled coefficients' mean and variance over s2, were they in.
    """
    if end > first + 1:
        return _weigh_together(fits, m, first, end, is_in, c, mean, variance)
    left, residual, before = fits.diagonal[m, first], fits.cross[m, first], fits.unexplained[m]
    if is_in:
        precision = 1 / max(-left, 1e-30)
        left, before = precision - fits.ridge[first] / fits.c[m], before + residual**2 * precision
        residual *= precision
    ridge = fits.ridge[first] / c
    variance[first] = 1 / (max(left, 0.0) + ridge)
    mean[first] = residual * variance[first]
    log_det = -math.log(variance[first] * ridge)
    return log_bayes_factor(fits.sums.noise, log_det, before, before - residual * mean[first])


@helper
def _weigh_together(
    fits: Fits, m: int, first: int, end: int, is_in: bool, c: float, mean: Floats, variance: Floats
) -> float:
    block, width, step = fits.block, end - first, fits.last[m]
    for i in range(width):
        copy(block[i, :width], fits.sums.gram[first + i, first:end])
    while step != _ROOT:
        own = fits.column[step, first:end]
        for i in range(width):
            add_multiple(block[i, :width], -own[i] / fits.pivot[step], own)
        step = fits.earlier[step]
        fits.used[WORK] += width * (width + 20)
    for i in range(width):
        block[i, i] = fits.diagonal[m, first + i]
        block[i, width] = block[width, i] = fits.cross[m, first + i]
    block[width, width] = fits.unexplained[m]
    fits.used[WORK] += 2 * width**2 * (width + 20)

    if is_in:
        for i in range(width):
            ridge = fits.ridge[first + i] / fits.c[m]
            _sweep_block(block, width + 1, i, -_within(-block[i, i], 1 / ridge))
            block[i, i] -= ridge
    before, log_det = block[width, width], 0.0
    for i in range(width):
        ridge = fits.ridge[first + i] / c
        pivot = max(block[i, i], 0.0) + ridge
        _sweep_block(block, width + 1, i, pivot)
        log_det += math.log(pivot / ridge)
    for i in range(width):
        mean[first + i], variance[first + i] = block[i, width], -block[i, i]
    return log_bayes_factor(fits.sums.noise, log_det, before, block[width, width])


@helper
def _sweep_block(block: Floats, size: int, k: int, pivot: float) -> None:
    """In if the pivot is positive, and else out."""
    for i in range(size):
        if i != k:
            add_multiple(block[i, :size], -block[k, i] / pivot, block[k, :size])
    for i in range(size):
        block[i, k] = block[k, i] = block[k, i] / abs(pivot)
    block[k, k] = -1 / pivot


@helper
def _within(variance: float, largest: float) -> float:
    return min(max(variance, 1e-30), largest)
