"""Laplace's approximation for many models of one size at a time.

Each model's log-likelihood is expanded at its own mode. That quadratic is then integrated against
the prior, over the coefficients in closed form and over the slab scale c by quadrature. A model's
parameters are its intercept and its k - 1 effects, and `members` (M, k) are their places in [1, Z].

The law's own m parameters climb to the mode with those, and are then integrated out of the
quadratic. With B their curvature across the others and V their covariance given the others, that
takes B'VB off the gram.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import logsumexp

from linear_pfn.model.controls import Controls
from linear_pfn.model.likelihoods.law import Expansion, Law, Outcomes
from linear_pfn.model.noise.passes import Passes
from linear_pfn.model.observed import Observed, slices
from linear_pfn.model.problem import Problem
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints, Mask

_BATCH_CELLS = 2**16  # of the models' designs at a time, which then stay in the processor's cache
_STEPS = 200
_CLOSE = 0.02  # twice the gain that a further step promises; the quadratic takes that step anyway


class Quadratic(NamedTuple):
    """The function constant + moment'b - b'gram b / 2, for each of M models."""

    gram: Floats  # (M, k, k)
    moment: Floats  # (M, k)
    constant: Floats | float = 0.0

    @classmethod
    def of(cls, sums: Floats, members: Ints) -> "Quadratic":
        """From the sums of products of [1, Z, y]."""
        return cls(_squares(sums, members), sums[members, -1])


class Integral(NamedTuple):
    log_evidence: Floats  # (M,) up to what depends on the prior of a model alone
    mean: Floats  # (M, k)
    covariance: Floats  # (M, k, k)
    slab_scale: Floats  # (M,) a typical c


class Mode(NamedTuple):
    """Its first three fields are the expansion there, with the own parameters integrated out."""

    gram: Floats
    moment: Floats
    constant: Floats
    own_center: Floats  # (M, m): given the parameters b, they are normal around this + own_tilt b
    own_tilt: Floats  # (M, m, k)
    own_covariance: Floats  # (M, m, m)
    skew: Floats  # (M, k): how far the posterior's mean lies from its mode, to first order
    leverage: Floats  # (M,) the largest posterior variance of a row's linear predictor

    @property
    def quadratic(self) -> Quadratic:
        return Quadratic(self.gram, self.moment, self.constant)

    def own_mean(self, given: Floats) -> Floats:
        return self.own_center + _times(self.own_tilt, given)

    def with_own(self, integral: Integral) -> tuple[Floats, Floats]:
        """The posterior mean (M, k + m) and covariance, from the integral of its quadratic."""
        mean, across = integral.mean + self.skew, self.own_tilt @ integral.covariance
        among = self.own_covariance + across @ self.own_tilt.mT
        covariance = np.block([[integral.covariance, across.mT], [across, among]])
        return np.hstack([mean, self.own_mean(mean)]), covariance


class Point(NamedTuple):
    """Where a likelihood is expanded, on the problem's scale."""

    intercept: float
    coef: Floats  # (d,)
    own: Floats  # (m,)

    @classmethod
    def null(cls, law: Law, terms: Terms, data: Observed) -> "Point":
        coef = np.zeros(len(terms.effects))
        return cls(law.start(data) / law.unit, coef, law.own_prior(data.y)[0])


class Tempering(NamedTuple):
    """A sandwich, as a change to the log-likelihood: divide it by `worst`, and add a quadratic.

    That has the sandwich's curvature where it was taken, and the likelihood's shape elsewhere.
    """

    worst: float
    rest: Floats  # (d + 2, d + 2) the quadratic's sums


class Slab:
    """The prior of the parameters, given a model."""

    def __init__(self, problem: Problem) -> None:
        terms, prior, controls = problem.terms, problem.prior, Controls(problem)
        ratios, held = prior.slab_ratios(terms) * controls.widening, controls.held
        self._precision = block_diag(0, terms.precision() * ~held / ratios)  # for c = 1
        self._constant = block_diag(1 / prior.intercept_variance, np.zeros_like(problem.gram))
        self._constant[1:, 1:][np.ix_(held, held)] = controls.precision
        self._held = 1 + held.sum()  # the parameters that c does not scale
        self._c, self._log_weights = prior.slab_quadrature(prior.nodes_for(len(ratios) // 4))

    def precision(self, members: Ints, c: Floats) -> Floats:
        scaled = _squares(self._precision, members) / c[:, None, None]
        return scaled + _squares(self._constant, members)

    def integrate(self, members: Ints, quadratic: Quadratic) -> Integral:
        """One basis makes the posterior precision diagonal for every c."""
        (gram, moment, constant), c = quadratic, self._c
        least = _steadied(gram) + self.precision(members, c[-1:])
        whitener = np.linalg.inv(np.linalg.cholesky(least))
        rates, turn = np.linalg.eigh(whitener @ _squares(self._precision, members) @ whitener.mT)
        basis = whitener.mT @ turn
        variances = 1 / (1 + rates.clip(0)[:, :, None] * (1 / c - 1 / c[-1]))  # (M, k, nodes)
        turned = basis.mT @ moment[:, :, None]
        log_mass = (turned**2 * (variances - 1) + np.log(variances)).sum(axis=1) / 2
        log_mass += self._log_weights - (members.shape[1] - self._held) * np.log(c) / 2
        log_total = logsumexp(log_mass, axis=1)
        mass = np.exp(log_mass - log_total[:, None])[:, None]

        means = basis @ (turned * variances)
        mean = np.vecdot(means, mass)
        apart = means - mean[:, :, None]
        covariance = (basis * np.vecdot(variances, mass)[:, None]) @ basis.mT
        covariance += (apart * mass) @ apart.mT
        log_total += (turned**2).sum(axis=(1, 2)) / 2  # kept apart above, since it can be huge
        log_total += constant + np.log(whitener.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return Integral(log_total, mean, covariance, np.exp(mass[:, 0] @ np.log(c)))


class Surface:
    """The log-likelihood, over the intercept and the `used` effects (d,)."""

    def __init__(
        self, law: Law, passes: Passes, used: Mask, tempering: Tempering | None = None
    ) -> None:
        terms, data = passes.terms, passes.data
        worst, self._rest = tempering or Tempering(1.0, np.zeros((len(used) + 2,) * 2))
        self._law, self._offset, self._own_prior = law, offset(law, passes), law.own_prior(data.y)
        self._outcomes, held = Outcomes(data, worst), terms.is_control[terms.owner]
        self._is_held = np.append(held.any(), held)
        self._design = np.ones((1 + used.sum(), len(data.y)))
        for rows, a in passes.blocks(data.y):
            self._design[1:, rows] = a[1:-1][used]
        self._design *= law.unit
        self._place = np.append(0, used.cumsum())
        self._null = Point.null(law, terms, data).intercept

    def modes(
        self, members: Ints, precision: Floats, start: Floats, own: Floats, close: float = _CLOSE
    ) -> Mode:
        """Under a normal prior of this precision (M, k, k), from `start` (M, k) and `own` (m,)."""
        size = max(1, _BATCH_CELLS // (members.shape[1] * self._design.shape[1]))
        batches = slices(len(members), size)
        found = [self._climb(members[b], precision[b], start[b], own, close) for b in batches]
        return Mode._make(map(np.concatenate, zip(*found, strict=True)))

    def _climb(
        self, members: Ints, precision: Floats, start: Floats, own: Floats, close: float
    ) -> Mode:
        """Newton's method, from the null model if that is the better start. A step that loses is
        halved. The law's own parameters come last, (M, k + m).
        """
        design, rest = self._design[self._place[members]], Quadratic.of(self._rest, members)
        at, k = np.hstack([start, np.tile(own, (len(start), 1))]), start.shape[1]
        best = np.zeros_like(at)
        best[:, 0], best[:, k:] = self._null, own
        alone = Quadratic(rest.gram[:1], rest.moment[:1])
        heights, retreat = self._local(design[:1], alone, precision[:1], best[:1]).height, 0.0
        for _ in range(_STEPS):
            here = self._local(design, rest, precision, at)
            lost = ~(here.height >= heights - 1e-12 * np.abs(heights))
            move = np.linalg.solve(here.curvature, here.slope[:, :, None])[:, :, 0]
            done = ~lost & (np.vecdot(move, here.slope) < close)
            if done.all():
                break
            best, heights = np.where(lost[:, None], best, at), np.where(lost, heights, here.height)
            move /= np.abs(move[:, k:] / 2).max(axis=1, initial=1)[:, None]  # they can run far off
            onward = at + np.where(done[:, None], 0, move)
            at, retreat = np.where(lost[:, None], best + retreat * (at - best), onward), 0.5
        return self._mode(design, precision, at, here, self._is_held[members])

    def _local(self, design: Floats, rest: Quadratic, precision: Floats, at: Floats) -> "_Local":
        k, weights, (mean, sd) = design.shape[1], self._outcomes.weights, self._own_prior
        coef, apart = at[:, :k], (at[:, k:] - mean) / sd
        eta = self._offset + (coef[:, None] @ design)[:, 0]
        near = self._law.expand(self._outcomes, eta, at[:, k:])
        weighted, pull = weights * near.curvature, _times(rest.gram + precision, coef)
        gram = (design * weighted[:, None]) @ design.mT + rest.gram
        height = near.value + np.vecdot(rest.moment - pull / 2, coef) - np.vecdot(apart, apart) / 2
        slope = _times(design, weights * near.slope) + rest.moment - pull
        slope = np.hstack([slope, near.own_slope - apart / sd])

        curvature = np.zeros((*at.shape, at.shape[1]))
        curvature[:, :k, :k] = _steadied(gram) + precision
        curvature[:, k:, k:] = own_precision(near, sd)
        if near.coupling is not None:
            curvature[:, k:, :k] = (weights * near.coupling) @ design.mT
            curvature[:, :k, k:] = curvature[:, k:, :k].mT
        return _Local(height, slope, curvature, gram, weighted * near.skew)

    def _mode(
        self, design: Floats, precision: Floats, at: Floats, here: "_Local", held: Mask
    ) -> Mode:
        k = design.shape[1]
        coef, rise, across = at[:, :k], here.slope[:, k:], here.curvature[:, k:, :k]
        variance = _inverse(here.curvature[:, k:, k:])
        step, tilt = _times(variance, rise), -variance @ across
        own = at[:, k:] + step - _times(tilt, coef), tilt, variance

        gram, pull = here.gram + across.mT @ tilt, _times(precision, coef)
        slope, bend = here.slope[:, :k] + pull - _times(across.mT, step), _times(gram, coef)
        constant = here.height + np.vecdot(pull / 2 - slope - bend / 2, coef)
        constant += (np.vecdot(step, rise) + np.linalg.slogdet(variance)[1]) / 2

        covariance = _inverse(here.curvature[:, :k, :k])  # given the own parameters
        leverage = _leverage(covariance, design)
        lean = whole = _times(design, here.third * leverage) / -2
        if held.any():  # Jeffreys' prior, under which the controls' mean is the likelihood's mode
            among = held[:, :, None] & held[:, None]
            theirs = _inverse(np.where(among, here.curvature[:, :k, :k], np.eye(k))) * among
            lean = whole + _times(design, here.third * _leverage(theirs, design)) / 2
        skew = _times(covariance, lean)
        # The intercept keeps its whole lean, so that predictions keep the outcome's mean.
        skew[:, 0] += (whole - lean)[:, 0] / here.curvature[:, 0, 0]
        size = np.vecdot(skew, _times(here.curvature[:, :k, :k], skew))
        skew /= np.sqrt(np.maximum(size / k, 1))[:, None]  # to one sd
        return Mode(gram, slope + bend, constant, *own, skew, leverage.max(1))


class _Local(NamedTuple):
    """The log posterior around M points."""

    height: Floats  # (M,)
    slope: Floats  # (M, k + m)
    curvature: Floats  # (M, k + m, k + m)
    gram: Floats  # (M, k, k): the curvature of the likelihood alone
    third: Floats  # (M, rows): the derivative of each row's curvature


def own_precision(near: Expansion, prior_sd: Floats) -> Floats:
    """Given the other parameters, (M, m, m). Far from the mode a curvature may be negative."""
    shape = len(near.value), len(prior_sd), len(prior_sd)
    bends, turn = np.linalg.eigh(np.broadcast_to(near.own_curvature, shape))
    return (turn * bends.clip(0)[:, None]) @ turn.mT + np.diag(prior_sd**-2)


def offset(law: Law, passes: Passes) -> Floats:
    """All in each row's eta that no coefficient changes."""
    return law.center + passes.data.offset + law.unit * passes.absorbed


def members_of(effects: Mask) -> Ints:
    """For models with equally many effects, (M, d)."""
    return np.nonzero(np.insert(effects, 0, True, axis=1))[1].reshape(len(effects), -1)


def _leverage(covariance: Floats, design: Floats) -> Floats:
    return np.einsum("mkn,mkn->mn", covariance @ design, design)


def _squares(matrix: Floats, members: Ints) -> Floats:
    return matrix[members[:, :, None], members[:, None, :]]


def _steadied(gram: Floats) -> Floats:
    """Positive definite despite rounding, even with copied columns and huge counts."""
    return gram * (1 + 1e-14 * np.eye(gram.shape[1]))


def _inverse(matrices: Floats) -> Floats:
    return np.linalg.inv(matrices).astype(float)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[:, :, None])[:, :, 0]
