"""The predictive law under any `Law`: an equal mixture over draws of the parameters."""

import math

import numpy as np
from scipy.special import ndtri

from linear_pfn.model.likelihoods.law import Law
from linear_pfn.model.likelihoods.likelihood import NewRows
from linear_pfn.model.posteriors.mixture import Parameters
from linear_pfn.model.posteriors.predictive import CHUNK_CELLS, Predictive, tails
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints, Mask


class DrawnPredictive(Predictive):
    """`logpdf` is the log of a probability wherever an outcome has one."""

    def __init__(self, law: Law, terms: Terms, drawn: Parameters, rows: NewRows) -> None:
        self._law, self._terms, self._own = law, terms, drawn.own
        is_complete = ~np.isnan(rows.x[:, 0] + rows.offset + rows.trials)
        count, self._trials = len(drawn.intercept), np.nan_to_num(rows.trials)[:, None]
        normal = np.random.default_rng(1).standard_normal(count // 2)
        gap_noise = np.append(normal, -normal) / normal.std()
        # Beside a row's effects stand a 1, the sd that its gaps add and its offset, so that eta is
        # one product.
        more = np.ones(len(rows.x)), np.sqrt(rows.doubt), rows.offset
        self._x, self._more = np.nan_to_num(rows.x), np.nan_to_num(np.column_stack(more))
        scaled = law.unit * np.vstack([drawn.coef.T, drawn.intercept, gap_noise])
        self._coef = np.vstack([scaled, np.ones(count)])

        cells, every = count + len(terms.effects), np.arange(len(rows.x))
        parts = np.array_split(every, 1 + len(every) * cells // CHUNK_CELLS)
        super().__init__(np.concatenate([self._means(own).mean(axis=1) for own in parts]), cells)
        self._shift = np.where(is_complete, 0.0, np.nan)

    def mean_interval(self, level: float) -> tuple[Floats, Floats]:
        """The credible interval of each row's mean."""

        def quantile(q: Floats, rows: Ints) -> Floats:
            return np.quantile(self._means(rows), q[0], axis=1)

        lower, upper = (self._per_row(quantile, self._broadcast(q)) for q in tails(level))
        return self._shift + lower, self._shift + upper

    def _means(self, rows: Ints) -> Floats:
        return self._trials[rows] * self._law.mean(self._eta(rows), self._own)

    def _eta(self, rows: Ints) -> Floats:
        """(rows, draws)"""
        return np.hstack([self._terms.design(self._x[rows]), self._more[rows]]) @ self._coef

    def _log_mass(self, y: Floats, rows: Ints, is_possible: Mask, instead: float) -> Floats:
        y = np.where(is_possible, y, instead)[:, None]
        each = self._law.logpmf(y, self._trials[rows], self._eta(rows), self._own)
        mixed = np.logaddexp.reduce(each, axis=1) - np.log(each.shape[1])
        return np.where(is_possible, mixed, -np.inf)

    def _mass_up_to(self, y: Floats, rows: Ints, eta: Floats) -> Floats:
        return self._law.cdf(y[:, None], self._trials[rows], eta, self._own).mean(axis=1)


class DiscretePredictive(DrawnPredictive):
    """For outcomes that are these ascending values, or else whole numbers from 0."""

    def __init__(
        self, law: Law, terms: Terms, drawn: Parameters, rows: NewRows, values: Floats | None = None
    ) -> None:
        super().__init__(law, terms, drawn, rows)
        self._values = values
        self._support = (-1, math.inf) if values is None else (values[0], values[-1])

    def _at(self, places: Floats) -> Floats:
        if self._values is None:
            return places
        return self._values[places.clip(0, len(self._values) - 1).astype(int)]

    def _place(self, y: Floats) -> Floats:
        """That of the largest outcome up to y, or -1."""
        if self._values is None:
            return np.floor(y).clip(-1, 1e100)
        return (self._values.searchsorted(y, "right") - 1).astype(float)

    def _logpdf(self, y: Floats, rows: Ints) -> Floats:
        places = self._place(y)
        is_possible = (places >= 0) & (self._at(places) == y)
        return self._log_mass(y, rows, is_possible, self._at(np.zeros(1))[0])

    def _cdf(self, y: Floats, rows: Ints) -> Floats:
        places = self._place(y)
        below = self._mass_up_to(self._at(places.clip(0)), rows, self._eta(rows))
        return np.where(places < 0, 0, below)

    def _ppf(self, q: Floats, rows: Ints) -> Floats:
        """The least outcome whose cdf reaches q: double a bound, and then bisect."""
        eta = self._eta(rows)

        def reaches(places: Floats, own: Ints) -> Mask:
            return self._mass_up_to(self._at(places), rows[own], eta[own]) >= q[own]

        low, high = np.full(len(q), -1.0), self._place(self._mean[rows]).clip(0)
        todo = np.arange(len(q))
        while (todo := todo[~reaches(high[todo], todo)]).size:
            low[todo], high[todo] = high[todo], 2 * high[todo] + 1
        while (todo := np.flatnonzero(high - low > np.maximum(1, 1e-9 * high))).size:
            middle = np.floor((low[todo] + high[todo]) / 2)
            halves = [low[todo], middle], [middle, high[todo]]
            low[todo], high[todo] = np.where(reaches(middle, todo), *halves)
        return self._at(high)


class BoundedPredictive(DrawnPredictive):
    """For a normal outcome that is cut to these bounds."""

    def __init__(
        self, law: Law, terms: Terms, drawn: Parameters, rows: NewRows, bounds: tuple[float, float]
    ) -> None:
        super().__init__(law, terms, drawn, rows)
        self._support = bounds

    def _logpdf(self, y: Floats, rows: Ints) -> Floats:
        is_possible = np.isfinite(y) & (y == y.clip(*self._support))
        return self._log_mass(y, rows, is_possible, self._law.center)

    def _cdf(self, y: Floats, rows: Ints) -> Floats:
        return self._mass_up_to(y, rows, self._eta(rows))

    def _ppf(self, q: Floats, rows: Ints) -> Floats:
        """By bisection, between the least and the largest of the draws' own quantiles."""
        eta = self._eta(rows)
        each = eta + self._law.unit * self._law.noise_sd(self._own) * ndtri(q)[:, None]
        low, high = each.min(axis=1) - 1e-9 * self._law.unit, each.max(axis=1)
        for _ in range(30):
            middle = (low + high) / 2
            halves = [low, middle], [middle, high]
            low, high = np.where(self._mass_up_to(middle, rows, eta) >= q, *halves)
        return np.where(low < self._support[0], low, high).clip(*self._support)
