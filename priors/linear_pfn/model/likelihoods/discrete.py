"""The predictive law of an outcome that takes whole numbers from 0."""

import numpy as np

from linear_pfn.model.likelihoods.law import Law
from linear_pfn.model.likelihoods.likelihood import NewRows
from linear_pfn.model.posteriors.mixture import Parameters
from linear_pfn.model.posteriors.predictive import CHUNK_CELLS, Predictive, tails
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints


class DiscretePredictive(Predictive):
    """An equal mixture over draws of the parameters. `logpdf` is the log of a probability."""

    def __init__(self, law: Law, terms: Terms, drawn: Parameters, rows: NewRows) -> None:
        self._law, self._terms, self._own, self._support = law, terms, drawn.own, (-1, law.largest)
        is_complete, count = ~np.isnan(rows.x[:, 0] + rows.log_exposure), len(drawn.intercept)
        normal = np.random.default_rng(1).standard_normal(count // 2)
        gap_noise = np.append(normal, -normal) / normal.std()
        # Beside a row's effects stand a 1, the sd that its gaps add and its offset, so that eta is
        # one product.
        more = np.ones(len(rows.x)), np.sqrt(rows.doubt), rows.log_exposure
        self._x, self._more = np.nan_to_num(rows.x), np.nan_to_num(np.column_stack(more))
        scaled = law.unit * np.vstack([drawn.coef.T, drawn.intercept, gap_noise])
        self._coef = np.vstack([scaled, np.ones(count)])

        cells, every = count + len(terms.effects), np.arange(len(rows.x))
        parts = np.array_split(every, 1 + len(every) * cells // CHUNK_CELLS)
        super().__init__(np.concatenate([self._means(own).mean(axis=1) for own in parts]), cells)
        self._shift = np.where(is_complete, 0.0, np.nan)

    def mean_interval(self, level: float) -> tuple[Floats, Floats]:
        """The credible interval of each row's probability or expected count."""

        def quantile(q: Floats, rows: Ints) -> Floats:
            return np.quantile(self._means(rows), q[0], axis=1)

        lower, upper = (self._per_row(quantile, self._broadcast(q)) for q in tails(level))
        return self._shift + lower, self._shift + upper

    def _means(self, rows: Ints) -> Floats:
        return self._law.mean(self._eta(rows), self._own)

    def _eta(self, rows: Ints) -> Floats:
        """(rows, draws)"""
        return np.hstack([self._terms.design(self._x[rows]), self._more[rows]]) @ self._coef

    def _logpdf(self, y: Floats, rows: Ints) -> Floats:
        is_possible = np.isfinite(y) & (y >= 0) & (y <= self._law.largest) & (y == y.round())
        y = np.where(is_possible, y, 0)[:, None]
        each = self._law.logpmf(y, self._eta(rows), self._own)
        mixed = np.logaddexp.reduce(each, axis=1) - np.log(each.shape[1])
        return np.where(is_possible, mixed, -np.inf)

    def _cdf(self, y: Floats, rows: Ints) -> Floats:
        below = self._mass_up_to(np.floor(y).clip(0, 1e100), self._eta(rows))
        return np.where(y < 0, 0, below)

    def _ppf(self, q: Floats, rows: Ints) -> Floats:
        """The least outcome whose cdf reaches q: double a bound, and then bisect."""
        eta = self._eta(rows)
        low, high = np.full(len(q), -1.0), np.floor(self._mean[rows])
        todo = np.arange(len(q))
        while (todo := todo[self._mass_up_to(high[todo], eta[todo]) < q[todo]]).size:
            low[todo], high[todo] = high[todo], 2 * high[todo] + 1
        while (todo := np.flatnonzero(high - low > np.maximum(1, 1e-9 * high))).size:
            middle = np.floor((low[todo] + high[todo]) / 2)
            reaches = self._mass_up_to(middle, eta[todo]) >= q[todo]
            low[todo], high[todo] = np.where(reaches, [low[todo], middle], [middle, high[todo]])
        return high

    def _mass_up_to(self, y: Floats, eta: Floats) -> Floats:
        return self._law.cdf(y[:, None], eta, self._own).mean(axis=1)
