"""The predictive distribution of new rows, with the methods of a frozen `scipy.stats` law."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from linear_pfn.effects import Floats, Ints
from pfnkit.errors import InputError, require

# Row indices (r,) to the degrees of freedom (r, 1), locations (r, K) and scales (r, K).
Components: TypeAlias = Callable[[Ints], tuple[Floats, Floats, Floats]]
_CHUNK_CELLS = 2**19  # an exact posterior can have 800,000 components per row


class StudentTMixture:
    """One mixture of K Student-t laws per row. Arguments broadcast against the rows."""

    def __init__(self, mean: Floats, weights: Floats, components: Components) -> None:
        self._mean, self._weights, self._components = mean, weights, components

    @classmethod
    def single(cls, df: Floats, loc: Floats, scale: Floats) -> "StudentTMixture":
        """One Student-t per row, from three arrays (rows,)."""
        return cls(
            loc, np.ones(1), lambda rows: (df[rows, None], loc[rows, None], scale[rows, None])
        )

    def mean(self) -> Floats:
        return self._mean.copy()

    def logpdf(self, y: ArrayLike) -> Floats:
        return self._per_row(self._logpdf, y)

    def cdf(self, y: ArrayLike) -> Floats:
        return self._per_row(self._cdf, y)

    def ppf(self, q: ArrayLike) -> Floats:
        return self._per_row(self._ppf, q)

    def interval(self, level: ArrayLike) -> tuple[Floats, Floats]:
        """The central interval that holds `level` of the mass."""
        mass = np.asarray(level, dtype=float)
        require(np.all((mass >= 0) & (mass <= 1)), "level must be between 0 and 1")
        return self.ppf((1 - mass) / 2), self.ppf((1 + mass) / 2)

    def rescaled(self, shift: float, factor: float) -> "StudentTMixture":
        """The law of shift + factor * y."""

        def components(rows: Ints) -> tuple[Floats, Floats, Floats]:
            df, loc, scale = self._components(rows)
            return df, shift + factor * loc, factor * scale

        return StudentTMixture(shift + factor * self._mean, self._weights, components)

    def _per_row(self, function: Callable[..., Floats], argument: ArrayLike) -> Floats:
        values, size = np.asarray(argument, dtype=float), len(self._mean)
        try:
            values, rows = np.broadcast_arrays(values, np.arange(size))
        except ValueError as error:
            raise InputError(f"got values of shape {values.shape} for {size} rows") from error
        result = np.empty(values.size)
        step = max(1, _CHUNK_CELLS // len(self._weights))
        for start in range(0, values.size, step):
            chunk = slice(start, start + step)
            result[chunk] = function(values.flat[chunk], *self._components(rows.flat[chunk]))
        return result.reshape(values.shape)

    def _logpdf(self, y: Floats, df: Floats, loc: Floats, scale: Floats) -> Floats:
        terms = np.log1p(((y[:, None] - loc) / scale) ** 2 / df)
        terms *= -(df + 1) / 2
        peak = np.nan_to_num(terms.max(axis=1, keepdims=True))
        with np.errstate(divide="ignore"):
            log_sum = np.log((np.exp(terms - peak) / scale) @ self._weights)
        return log_sum + (peak - special.betaln(df / 2, 0.5) - np.log(df) / 2)[:, 0]

    def _cdf(self, y: Floats, df: Floats, loc: Floats, scale: Floats) -> Floats:
        return np.minimum(special.stdtr(df, (y[:, None] - loc) / scale) @ self._weights, 1)

    def _ppf(self, q: Floats, df: Floats, loc: Floats, scale: Floats) -> Floats:
        """Newton's method, kept inside a bracket that it bisects when a step would leave it."""
        inside = (q > 0) & (q < 1)
        quantiles = loc + scale * special.stdtrit(df, np.where(inside, q, 0.5)[:, None])
        low, high, y = quantiles.min(axis=1), quantiles.max(axis=1), quantiles @ self._weights
        tolerance = 1e-6 * scale.min(axis=1)  # on the last step, whose square bounds the error
        todo = np.flatnonzero(inside & (high > low))
        for _ in range(100):
            if not todo.size:
                break
            at, law = y[todo], (df[todo], loc[todo], scale[todo])
            excess = self._cdf(at, *law) - q[todo]
            low[todo] = np.where(excess < 0, at, low[todo])
            high[todo] = np.where(excess > 0, at, high[todo])
            newton = at - excess / np.maximum(np.exp(self._logpdf(at, *law)), 1e-300)
            safe = (newton >= low[todo]) & (newton <= high[todo])
            y[todo] = np.where(safe, newton, (low[todo] + high[todo]) / 2)
            todo = todo[np.abs(y[todo] - at) > tolerance[todo]]
        return y + np.select([inside, q == 0, q == 1], [0, -math.inf, math.inf], math.nan)
