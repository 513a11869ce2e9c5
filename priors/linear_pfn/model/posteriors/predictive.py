"""The predictive distribution of new rows, with the methods of a frozen `scipy.stats` law."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from linear_pfn.model.types import Floats, Ints
from pfnkit.errors import InputError, require

COMPONENTS = 1024  # of a thinned law, whose quantiles cost time for each
CHUNK_CELLS = 2**19  # an exact posterior can have 800,000 components per row


class Predictive(ABC):
    """One law per row. Arguments broadcast against the rows."""

    _support: tuple[float, float] = -math.inf, math.inf

    def __init__(self, mean: Floats, cells_per_row: int) -> None:
        self._mean, self._rows_at_once = mean, max(1, CHUNK_CELLS // cells_per_row)
        self._shift, self._factor = np.zeros_like(mean), 1.0

    def mean(self) -> Floats:
        return self._shift + self._factor * self._mean

    def logpdf(self, y: ArrayLike) -> Floats:
        return self._per_row(self._logpdf, self._unscaled(y)) - math.log(self._factor)

    def cdf(self, y: ArrayLike) -> Floats:
        return self._per_row(self._cdf, self._unscaled(y))

    def ppf(self, q: ArrayLike) -> Floats:
        q = self._broadcast(q)
        inside = (q > 0) & (q < 1)
        y = self._per_row(self._ppf, np.where(inside, q, math.nan))
        y = np.select([q == 0, q == 1], self._support, y)
        return self._shift + self._factor * y

    def interval(self, level: ArrayLike) -> tuple[Floats, Floats]:
        """The central interval that holds `level` of the mass."""
        lower, upper = tails(level)
        return self.ppf(lower), self.ppf(upper)

    def _unscaled(self, y: ArrayLike) -> Floats:
        return (self._broadcast(y) - self._shift) / self._factor

    def _broadcast(self, argument: ArrayLike) -> Floats:
        values, size = np.asarray(argument, dtype=float), len(self._mean)
        try:
            return np.broadcast_arrays(values, self._mean)[0]
        except ValueError as error:
            raise InputError(f"got values of shape {values.shape} for {size} rows") from error

    def _per_row(self, function: Callable[[Floats, Ints], Floats], values: Floats) -> Floats:
        rows = np.broadcast_to(np.arange(len(self._mean)), values.shape)
        result, given = np.full(values.size, math.nan), np.flatnonzero(~np.isnan(values))
        for start in range(0, len(given), self._rows_at_once):
            chunk = given[start : start + self._rows_at_once]
            result[chunk] = function(values.flat[chunk], rows.flat[chunk])
        return result.reshape(values.shape)

    @abstractmethod
    def _logpdf(self, y: Floats, rows: Ints) -> Floats: ...

    @abstractmethod
    def _cdf(self, y: Floats, rows: Ints) -> Floats: ...

    @abstractmethod
    def _ppf(self, q: Floats, rows: Ints) -> Floats: ...


def tails(level: ArrayLike) -> tuple[Floats, Floats]:
    mass = np.asarray(level, dtype=float)
    require(np.all((mass >= 0) & (mass <= 1)), "level must be between 0 and 1")
    return (1 - mass) / 2, (1 + mass) / 2


def rescaled(law: Predictive, shift: Floats, factor: float) -> Predictive:
    """The law of shift + factor * y. A row whose shift is NaN answers NaN."""
    law = copy.copy(law)
    law._shift, law._factor = shift + factor * law._shift, factor * law._factor
    return law


class StudentTMixture(Predictive):
    """Each row's law is a mixture of K Student-t laws, with the same shares (K,)."""

    def __init__(self, mean: Floats, shares: Floats, cells_per_row: int = 0) -> None:
        super().__init__(mean, max(len(shares), cells_per_row))
        self._shares = shares

    @abstractmethod
    def _components(self, rows: Ints) -> tuple[Floats, Floats, Floats]:
        """Their degrees of freedom (rows, 1), locations (rows, K) and scales (rows, K)."""

    def _logpdf(self, y: Floats, rows: Ints) -> Floats:
        return self._log_density(y, *self._components(rows))

    def _cdf(self, y: Floats, rows: Ints) -> Floats:
        return self._mass_below(y, *self._components(rows))

    def _ppf(self, q: Floats, rows: Ints) -> Floats:
        """Newton's method, kept inside a bracket that it bisects when a step would leave it."""
        df, loc, scale = self._components(rows)
        quantiles = loc + scale * special.stdtrit(df, q[:, None])
        low, high, y = quantiles.min(axis=1), quantiles.max(axis=1), quantiles @ self._shares
        tolerance = 1e-6 * scale.min(axis=1)  # on the last step, whose square bounds the error
        todo = np.flatnonzero(high > low)
        for _ in range(100):
            if not todo.size:
                break
            at, law = y[todo], (df[todo], loc[todo], scale[todo])
            excess = self._mass_below(at, *law) - q[todo]
            low[todo] = np.where(excess < 0, at, low[todo])
            high[todo] = np.where(excess > 0, at, high[todo])
            newton = at - excess / np.maximum(np.exp(self._log_density(at, *law)), 1e-300)
            safe = (newton >= low[todo]) & (newton <= high[todo])
            y[todo] = np.where(safe, newton, (low[todo] + high[todo]) / 2)
            todo = todo[np.abs(y[todo] - at) > tolerance[todo]]
        return y

    def _log_density(self, y: Floats, df: Floats, loc: Floats, scale: Floats) -> Floats:
        terms = np.log1p(((y[:, None] - loc) / scale) ** 2 / df)
        terms *= -(df + 1) / 2
        peak = np.nan_to_num(terms.max(axis=1, keepdims=True))
        with np.errstate(divide="ignore"):
            log_sum = np.log((np.exp(terms - peak) / scale) @ self._shares)
        return log_sum + (peak - special.betaln(df / 2, 0.5) - np.log(df) / 2)[:, 0]

    def _mass_below(self, y: Floats, df: Floats, loc: Floats, scale: Floats) -> Floats:
        """Student's cdf is slow, and a thinned law repeats most components many times in a row."""
        t, is_new = (y[:, None] - loc) / scale, np.ones(loc.shape, dtype=bool)
        is_new[:, 1:] = t[:, 1:] != t[:, :-1]
        distinct = special.stdtr(np.broadcast_to(df, t.shape)[is_new], t[is_new])
        return np.minimum(distinct[is_new.cumsum() - 1].reshape(t.shape) @ self._shares, 1)


class ListedMixture(StudentTMixture):
    """Of equally likely components, given for every row in the shapes of `_components`."""

    def __init__(self, df: Floats, loc: Floats, scale: Floats) -> None:
        super().__init__(loc.mean(axis=1), np.full(loc.shape[1], 1 / loc.shape[1]))
        self._df, self._loc, self._scale = df, loc, scale

    def _components(self, rows: Ints) -> tuple[Floats, Floats, Floats]:
        return self._df[rows], self._loc[rows], self._scale[rows]


class Averaged(Predictive):
    """An equal mixture of continuous laws that are close to each other, and not yet rescaled."""

    def __init__(self, laws: Sequence[Predictive]) -> None:
        super().__init__(np.mean([law.mean() for law in laws], axis=0), 1)
        self._laws, self._rows_at_once = laws, min(law._rows_at_once for law in laws)

    def _logpdf(self, y: Floats, rows: Ints) -> Floats:
        each = [law._logpdf(y, rows) for law in self._laws]
        return special.logsumexp(each, axis=0) - math.log(len(each))

    def _cdf(self, y: Floats, rows: Ints) -> Floats:
        return np.mean([law._cdf(y, rows) for law in self._laws], axis=0)

    def _ppf(self, q: Floats, rows: Ints) -> Floats:
        from scipy.optimize.elementwise import find_root  # late, as it is slow to import

        each = np.array([law._ppf(q, rows) for law in self._laws])
        bracket = each.min(axis=0), each.max(axis=0)
        found = find_root(
            lambda y, q, rows: self._cdf(y, rows.astype(int)) - q,
            bracket,
            args=(q, rows),
            tolerances={"fatol": 1e-10},
        )
        return np.where(found.success, found.x, each.mean(axis=0))  # it fails if they are all equal
