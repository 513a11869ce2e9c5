"""A model's evidence with the slab scale c integrated out, from its fit at one value of c.

Near that value, the log evidence changes like -g/2 log c - q/(2c). Here g counts the coefficients
that the data determine, and q sums the squares of their means over s2 (MacKay, 1992).
"""

import math

import numpy as np

from linear_pfn.engines.jit.loops import helper, inlined
from linear_pfn.engines.model_space import ModelSpace
from linear_pfn.engines.search.fits import Fits, noise_variance
from linear_pfn.model.types import Mask

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_NEAR = 0.6


@inlined
def integrate_c(space: ModelSpace, fits: Fits, m: int, model: Mask) -> tuple[float, float, bool]:
    """What that adds to fit m's log evidence, up to a constant, and the mean of log c.

    Also whether that mean is so near the fit's c that both are accurate.
    """
    (middle, sd, low, high), fitted = space.log_c, fits.c[m]
    count = squares = 0.0
    for j in range(len(model)):
        if model[j]:
            for e in range(space.starts[j], space.starts[j + 1]):
                count += min(max(1 + fits.diagonal[m, e] * fits.ridge[e] / fitted, 0.0), 1.0)
                squares += fits.cross[m, e] ** 2 * fits.ridge[e]
    squares /= noise_variance(fits, fits.unexplained[m])

    mode = math.log((squares + 2 * math.exp(middle) / sd**2) / (count + 2 / sd**2))
    for _ in range(4):  # Newton's method
        peak = min(max(mode, low), high)
        pull = squares * math.exp(-peak) / 2
        slope, bend = pull - count / 2 - (peak - middle) / sd**2, pull + 1 / sd**2
        mode = peak + min(max(slope / bend, -1.5), 1.5)
        if abs(mode - peak) < 0.05:
            break

    radius = 3.6 / math.sqrt(bend)
    if not low < peak < high:  # at an end of its range, the density may be steep
        radius = min(radius, 9 / (abs(slope) + 1e-9))
    start, end = max(peak - radius, low), min(peak + radius, high)
    top, mass, moment = _log_density(space, fits, m, count, squares, peak), 1e-300, 0.0
    for i in range(len(_NODES)):
        log_c = (start + end + (end - start) * _NODES[i]) / 2
        height = _log_density(space, fits, m, count, squares, log_c) - top
        own = _WEIGHTS[i] * math.exp(min(height, 600.0))
        mass, moment = mass + own, moment + own * log_c
    log_c, log_fitted = moment / mass, math.log(fitted)
    is_near = (log_c - log_fitted) ** 2 * (1 + squares / fitted / 8) < _NEAR
    return top + count / 2 * log_fitted + math.log(mass * (end - start) + 1e-300), log_c, is_near


@helper
def _log_density(
    space: ModelSpace, fits: Fits, m: int, count: float, squares: float, log_c: float
) -> float:
    (middle, sd, _, _), df = space.log_c, fits.sums.noise.df
    more = max(squares * (math.exp(-log_c) - 1 / fits.c[m]), -0.9 * df)  # unexplained, over s2
    return -(df * math.log1p(more / df) + count * log_c + ((log_c - middle) / sd) ** 2) / 2
