"""Gaussian noise: of one variance as in the paper, or as `weighted.py` models it."""

from dataclasses import dataclass

import numpy as np

from linear_pfn.model.likelihoods.likelihood import Likelihood, NewRows, Quality, RowDensity
from linear_pfn.model.noise.clusters import RandomEffects
from linear_pfn.model.noise.variance import VarianceModel
from linear_pfn.model.observed import Observed
from linear_pfn.model.posteriors.mixture import Parameters
from linear_pfn.model.posteriors.posterior import GaussianPosterior, Posterior
from linear_pfn.model.posteriors.predictive import COMPONENTS, Averaged, Predictive, rescaled
from linear_pfn.model.problem import Problem
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Mask


@dataclass(frozen=True)
class LeastSquares(Likelihood):
    variance: VarianceModel | None = None  # if it is unequal
    effects: RandomEffects | None = None  # of groups
    within: Problem | None = None  # `plain` after any fixed effects

    @property
    def trims_outliers(self) -> bool:
        return self.variance is not None

    def spread(self, x: Floats, is_new: bool = False) -> Floats:
        """Each row's noise variance, as a multiple of the problem's."""
        own = np.ones(len(x))
        if self.variance:
            own = self.variance.of_new_rows(x) if is_new else self.variance(x)
        if self.effects is None:
            return own
        shared = (self.effects.loadings(x) ** 2).sum(axis=1) + self.effects.crossed.sum()
        return (own + shared) / (1 + self.effects.total)

    def outliers(self, data: Observed, signal: Floats, posterior: Posterior) -> Mask:
        errors = self.scaled(data.y) - posterior.intercept - signal
        if self.variance or self.effects:  # a noisy region is not odd, once it is modelled
            errors /= np.sqrt(np.concatenate([*map(self.spread, data.chunks())]))
        if not (errors * errors).max() > 16 * (errors @ errors) / len(errors):  # a quick first sign
            return super().outliers(data, signal, posterior)
        squares, is_far = _far_out(errors)
        return is_far & (squares[is_far].sum() > squares.sum() / 4)

    def holds_the_noise(self, y: Floats, signal: Floats, posterior: Posterior) -> bool:
        squares, is_far = _far_out(y - self.factor * signal)
        noise_sd = self.quality(posterior).noise_sd
        return bool(squares[~is_far].mean() > 0.85 * noise_sd**2)

    def predict(self, posterior: Posterior, rows: NewRows) -> Floats:
        if np.isnan(posterior.intercept):  # these weights give no coefficients
            return super().predict(posterior, rows)
        signal = posterior.problem.terms.signal(rows.x, posterior.coef)
        return self.shift + rows.offset + self.factor * (posterior.intercept + signal)

    def predictive(self, posterior: Posterior, rows: NewRows, quick: bool) -> Predictive:
        shift = np.where(np.isnan(rows.x[:, 0]), np.nan, self.shift + rows.offset)
        x = np.nan_to_num(rows.x)
        spread, parts, laws = self.spread(x, is_new=True), posterior.parts, []
        if rows.doubt.any():
            spread = spread + np.nan_to_num(rows.doubt / self.noise_variance(posterior))
        components = COMPONENTS // len(parts) if quick or len(parts) > 1 else None
        for part in parts:
            assert isinstance(part, GaussianPosterior)
            laws.append(part.predictive(x, components, spread))
        return rescaled(laws[0] if len(laws) == 1 else Averaged(laws), shift, self.factor)

    def quality(self, posterior: Posterior) -> Quality:
        plain, within = self.plain, self.within
        squares = (within or plain).residual_squares(posterior.coef, posterior.intercept)
        quality = Quality.of(squares * self.factor**2, plain.n * self.sd**2, plain.n, posterior)
        return quality._replace(within_r2=1 - squares / within.total) if within else quality

    def noise_variance(self, posterior: Posterior) -> float:
        return (self.quality(posterior).noise_sd / self.factor) ** 2

    def row_density(self, terms: Terms, data: Observed, drawn: Parameters) -> RowDensity:
        x, y = data.x[:], self.scaled(data.y)
        spread = self.spread(x)
        if self.effects and data.groups is not None:  # a row's mates tell of their common intercept
            errors = y - drawn.intercept[0] - terms.signal(x, drawn.coef[0])
            shared = self.effects.ratios[0] / (1 + self.effects.total)
            own = spread - shared
            precision, moment = (
                np.bincount(data.groups, v)[data.groups] - v for v in (1 / own, errors / own)
            )
            doubt = 1 / (1 / shared + precision)
            y, spread = y - doubt * moment, own + doubt
        variance = spread * drawn.noise_sd[0] ** 2
        return lambda rows, linear: (y[rows, None] - linear) ** 2 / -variance[rows, None] / 2


def _far_out(errors: Floats) -> tuple[Floats, Mask]:
    """Their squares around the median, and which lie beyond six robust sd."""
    squares = (errors - np.median(errors)) ** 2
    return squares, squares > (6 * 1.4826) ** 2 * np.median(squares)
