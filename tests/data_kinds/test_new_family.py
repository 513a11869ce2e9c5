"""A family from outside the package, with several parameters of its own: ordered ratings."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from linear_pfn import LinearPFN
from linear_pfn.estimators.base import result_of
from linear_pfn.model.families import FAMILIES
from linear_pfn.model.families.generalized import Generalized
from linear_pfn.model.likelihoods.law import Expansion
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms, design
from pfnkit import InputError
from support import select, table

UNIT = np.pi / np.sqrt(3)


def cut_points(own):
    """The first is 0, and `own` (M, m) are the logarithms of the gaps between them."""
    inner = np.exp(own).cumsum(axis=1)
    return np.pad(np.pad(inner, [(0, 0), (1, 0)]), [(0, 0), (1, 1)], constant_values=(-1e3, 1e3))


class Ratings(Generalized):
    """P(y <= j) = expit(cut point j - eta), for y from 0."""

    title, scale, ratio, unit = "ordered logistic", "log odds", "odds ratio", UNIT
    own_sentence = "The first gap is {gap1}."

    def read(self, outcome):
        if (outcome % 1).any():
            raise InputError("a rating is a whole number")
        return outcome

    def own_prior(self, y):
        return np.zeros(int(y.max()) - 1), np.ones(int(y.max()) - 1)

    def own_estimates(self, own):
        return {f"gap{j}": float(gap) for j, gap in enumerate(np.exp(own), 1)}

    def link(self, mean):
        return 0.0

    def cdf(self, y, eta, own):
        cuts = cut_points(own).T
        return special.expit(cuts[np.minimum(y[:, 0].astype(int) + 1, len(cuts) - 1)] - eta)

    def logpmf(self, y, eta, own):
        return np.log(self.cdf(y, eta, own) - self.cdf(y - 1, eta, own) + 1e-300)

    def mean(self, eta, own):
        return special.expit(eta[..., None] - cut_points(own)[:, 1:-1]).sum(axis=-1)

    def expand(self, data, eta, own):
        y, cuts = data.y.astype(int), cut_points(own)
        upper, lower = special.expit(cuts[:, y + 1] - eta), special.expit(cuts[:, y] - eta)
        mass, high, low = upper - lower + 1e-300, upper * (1 - upper), lower * (1 - lower)
        # How each row's two cut points move with the own parameters, (M, m, rows).
        gaps, j = np.exp(own)[:, :, None], np.arange(own.shape[1])[:, None]
        up, down = gaps * (j < y), gaps * (j < y - 1)
        coupling = -high[:, None] * up - low[:, None] * down
        apart = (up - down) * np.sqrt(high * low)[:, None] / mass[:, None]
        parts = [up * np.sqrt(high)[:, None], down * np.sqrt(low)[:, None], apart]
        return Expansion(
            value=np.log(mass) @ data.weights,
            slope=upper + lower - 1,
            curvature=high + low,
            skew=-(high * (1 - 2 * upper) + low * (1 - 2 * lower)) / (high + low + 1e-300),
            own_slope=((high / mass)[:, None] * up - (low / mass)[:, None] * down) @ data.weights,
            own_curvature=sum((part * data.weights) @ part.mT for part in parts),
            coupling=coupling,
        )


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setitem(FAMILIES, "ratings", f"{__name__}:Ratings")


def ratings(n, slopes):
    x = table(0, n, len(slopes))[0]
    score = x @ slopes + np.random.default_rng(2).logistic(size=n)
    return x, np.digitize(score, [-2.5, -0.8, 0.7, 2.2]).astype(float)


def importance_sample(z, ratios, y):
    """One model's log evidence, and weighted draws of its intercept, log gaps and coefficients."""
    c = np.geomspace(0.01, 1.5, 60)
    c_mass = special.log_softmax(stats.norm.logpdf(np.log(c), np.log(0.15), 0.6))

    def log_joint(theta):
        intercept, log_gaps, coef = np.split(np.atleast_2d(theta), [1, 4], axis=1)
        cuts = np.cumsum(np.c_[-intercept, np.exp(log_gaps)], axis=1)
        below = stats.logistic.cdf(cuts[:, None] - (coef @ z.T)[:, :, None])
        mass = np.diff(below, prepend=0, append=1)[:, range(len(y)), y.astype(int)]
        sd = UNIT * np.sqrt(c[:, None, None] * ratios)
        slab = special.logsumexp(stats.norm.logpdf(coef, 0, sd).sum(axis=2).T + c_mass, axis=1)
        rest = stats.norm.logpdf(np.c_[intercept / (5 * UNIT), log_gaps]).sum(axis=1)
        return np.log(mass + 1e-300).sum(axis=1) + slab + rest

    mode = optimize.minimize(lambda theta: -log_joint(theta)[0], np.zeros(4 + z.shape[1]))
    proposal = stats.multivariate_t(mode.x, 1.3 * mode.hess_inv, df=7, seed=0)
    theta = proposal.rvs(4000)
    log_weights = log_joint(theta) - proposal.logpdf(theta)
    return special.logsumexp(log_weights), special.softmax(log_weights), theta


def test_it_matches_an_integral_over_all_parameters_of_each_model():
    x, y = ratings(80, [1.6, 0.3])
    models = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0], [1, 1, 1]], dtype=bool)
    each = [importance_sample(design(x)[:, m], np.array([1, 1, 0.5])[m], y) for m in models]
    log_prior = ModelPrior().active.log_probability(Terms.every(2), models)
    expected = special.softmax([evidence for evidence, *_ in each] + log_prior) @ models
    assert 0.1 < expected[1] < 0.9
    for method in ("exact", "mcmc"):
        fit = LinearPFN(method, family="ratings", tolerance=0.004).fit(x, y)
        np.testing.assert_allclose(fit.pip_, expected, atol=0.02)

    _, weights, theta = each[3]
    mean, covariance = weights @ theta, np.cov(theta.T, aweights=weights)
    sd = np.sqrt(covariance.diagonal())
    fit = LinearPFN(family="ratings", always=[0, 1], interactions="none").fit(x, y)
    found = [fit.intercept_, *np.log([*fit.family_parameters_.values()]), *fit.coef_]
    np.testing.assert_allclose(found / sd, mean / sd, atol=0.25)
    np.testing.assert_allclose(fit.intervals()["sd"], sd[4:], rtol=0.06)
    drawn = result_of(fit).posterior.draw(np.random.default_rng(0), 20_000)
    correlations = np.corrcoef(np.c_[drawn.intercept, drawn.own, drawn.coef].T)
    np.testing.assert_allclose(correlations, covariance / np.outer(sd, sd), atol=0.08)
    assert correlations[0, 1] > 0.5  # so the coupling cannot be ignored


def test_the_stand_in_allows_for_unknown_cut_points():
    x, y = ratings(2000, [3, 0])
    fit = LinearPFN(family="ratings", always=[0, 1], interactions="none").fit(x, y)
    stand_in = result_of(fit).posterior.answers[0].coefficients
    np.testing.assert_allclose(UNIT * stand_in.scale[:, 0], fit.intervals()["sd"], rtol=0.02)


def test_select_offers_it_with_every_kind_of_data(capsys):
    x, y = ratings(300, [1.6, 0])
    frame = pd.DataFrame(x, columns=["a", "b"]).assign(score=y, ward=np.arange(300) // 10)
    frame.loc[::20, "b"] = np.nan
    frame.to_csv("t.csv", index=False)
    words = "--family Ratings --cluster ward --missing impute --imputations 2 --predict t.csv"
    found = select(capsys, "t.csv", *words.split(), "--report", "page.html")
    fit = LinearPFN(family="ratings", missing="impute", imputations=2)
    fit.fit(frame.drop(columns="score"), frame["score"], groups="ward")
    assert fit.selected_.tolist() == ["a"]
    np.testing.assert_allclose([effect["pip"] for effect in found["effects"]], fit.pip_, atol=1e-9)
    assert found["family_parameters"] == pytest.approx(fit.family_parameters_)
    assert [*found["family_parameters"].values()] == pytest.approx([1.7, 1.5, 1.5], abs=0.4)
    predicted = pd.DataFrame(found["predictions"])
    assert predicted["prediction"].mean() == pytest.approx(y.mean(), abs=0.03)
    assert (predicted["lower"].min(), predicted["upper"].max()) == (0, 4)
    page = Path("page.html").read_text("utf-8")
    assert "ordered logistic regression model" in page
    assert f"The first gap is {fit.family_parameters_['gap1']:.2f}." in page
    with pytest.raises(InputError, match="a rating is a whole number"):
        LinearPFN(family="ratings").fit(x, y / 2)
