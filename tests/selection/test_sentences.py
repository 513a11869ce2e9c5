"""Each number in a finding's sentence, against a maximum-likelihood fit of the true model.

Tables are long and effects strong, so that the prior and the other models count for little.
"""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import mean_poisson_deviance, roc_auc_score

from linear_pfn import LinearPFN
from linear_pfn.analysis.contrasts import Size
from linear_pfn.estimators.base import result_of
from linear_pfn.reports import prose, wording
from linear_pfn.reports.findings import Findings
from linear_pfn.reports.formatting import size_cells
from support import paper

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N = 1500
NUMBER = r"([-+]?\d+(?:\.\d+)?)"
DIFFERENCE = rf"(higher|lower) by {NUMBER}[^(]*\(95% CrI {NUMBER} to {NUMBER}\)"
ANY = rf"\((?:\w+ ratio )?{NUMBER}, 95% CrI {NUMBER} to {NUMBER}\)"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def told(fit, X):
    statements = prose.statements(Findings(result_of(fit)), X)
    return {title: text.replace("\u2212", "-") for title, _, text in statements}


def sizes(text):
    """With the signs that the words give them."""
    found = []
    for direction, *numbers in re.findall(f"{DIFFERENCE}|{ANY}", text):
        mean, low, high = (float(own) for own in numbers if own)
        found.append([-mean, -high, -low] if direction == "lower" else [mean, low, high])
    return np.array(found)


def classical(columns, y, family="gaussian", offset=0.0):
    """Gives a function from weights on the columns to an estimate and its standard error."""
    z = np.column_stack([np.ones(len(y)), *columns]).astype(float)
    if family == "gaussian":
        coef, (squares,), *_ = np.linalg.lstsq(z, y)
        covariance = np.linalg.inv(z.T @ z) * squares / (len(y) - len(coef))
    else:
        coef = np.zeros(z.shape[1])
        for _ in range(30):
            mean = (expit if family == "binomial" else np.exp)(z @ coef + offset)
            variance = mean * (1 - mean) if family == "binomial" else mean
            covariance = np.linalg.inv(z.T * variance @ z)
            coef += covariance @ z.T @ (y - mean)
    return lambda *weights: (coef[1:] @ weights, (weights @ covariance[1:, 1:] @ weights) ** 0.5)


def assert_agree(found, expected, slack=0.3):
    """Within so many standard errors."""
    assert len(found) == len(expected)
    for own, (mean, error) in zip(found, expected, strict=True):
        np.testing.assert_allclose((own - mean) / error, [0, -1.96, 1.96], atol=slack)


def test_a_factor_and_the_slopes_within_its_levels(rng):
    levels = np.array(["east", "north", "west"])
    place, age = rng.choice(3, N, p=[0.5, 0.2, 0.3]), rng.normal(40, 12, N)
    X = pd.DataFrame({"grade": levels[place], "age": age})
    y = np.choose(place, [0.5, 0, -0.3]) * (age - 40) + np.choose(place, [0, 4, -3])
    y += rng.normal(0, 6, N)
    texts = told(paper("exact", factors="whole").fit(X, y), X)
    b, c = place == 1, place == 2
    of, mean = classical([b, c, age, b * age, c * age], y), age.mean()

    assert_agree(sizes(texts["grade"]), [of(1, 0, 0, mean, 0), of(0, 1, 0, 0, mean)])
    assert re.search("with grade = east, y is higher .* north .* lower .* west", texts["grade"])
    assert_agree(sizes(texts["age"]), [of(0, 0, 1, b.mean(), c.mean())])
    assert texts["age"].startswith("On average, for each unit more of age, y is higher by")
    pair = texts["grade \u00d7 age"]
    assert_agree(sizes(pair), [of(0, 0, 1, 0, 0), of(0, 0, 1, 1, 0), of(0, 0, 1, 0, 1)])
    assert re.search("higher .* for east .* not clearly different for north .* lower", pair)


def test_slopes_at_a_low_and_a_high_value(rng):
    X = pd.DataFrame({"hours": rng.normal(5, 2, N), "score": rng.integers(0, 101, N)})
    y = X.hours * (X.score - 40) / 20 + 0.1 * X.score + rng.normal(0, 5, N)
    text = told(paper("exact").fit(X, y), X)["hours \u00d7 score"]
    low, high = map(float, re.findall(f"at a (?:low|high) score of {NUMBER}", text))
    assert [low, high] == pytest.approx(X.score.quantile([0.16, 0.84]).tolist(), abs=1)
    of = classical([X.hours, X.score, X.hours * X.score], y)
    assert_agree(sizes(text), [of(1, 0, low), of(1, 0, high)])


def test_a_curve_is_told_in_two_stretches_and_not_by_its_one_slope(rng):
    X = pd.DataFrame({"dose": rng.choice([1.0, 2.0, 6.0], N)})
    y = X.dose.map({1: 0, 2: 3, 6: 1}) + rng.normal(0, 2, N)
    (text,) = told(paper("exact", curves=True).fit(X, y), X).values()
    assert re.search("higher .* from 1 to 2 .* lower .* from 2 to 6", text)
    of = classical([X.dose == 2, X.dose == 6], y)
    assert_agree(sizes(text), [of(1, 0), of(-1, 1)])


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_ratios_within_groups_and_the_measure_of_fit(family, rng):
    X = pd.DataFrame({"age": rng.normal(50, 15, N), "arm": rng.choice([1, 3], N)})
    eta = np.where(X.arm == 3, 0.05, -0.03) * (X.age - 50) - 0.3 * X.arm
    years = rng.uniform(1, 3, N) if family == "poisson" else np.ones(N)
    y = rng.poisson(years * np.exp(eta)) if family == "poisson" else rng.binomial(1, expit(eta))
    exposure = {"exposure": "years"} if family == "poisson" else {}
    X = X.assign(years=years) if exposure else X
    fit = paper("exact", family=family, **exposure).fit(X, y)
    texts = told(fit, X)
    of = classical([X.age, X.arm, X.age * X.arm], y, family, np.log(years))

    pair = texts["age \u00d7 arm"]
    subject = "rate of y per years is" if exposure else "odds of y = 1 are"
    assert f"For each 10 units more of age, the {subject} lower where arm is 1 (" in pair
    assert_agree(np.log(sizes(pair)), [of(10, 0, 10), of(10, 0, 30)], 0.4)
    assert "where arm is 3 rather than 1" in texts["arm"]
    assert_agree(np.log(sizes(texts["arm"])), [of(0, 2, 2 * X.age.mean())], 0.4)

    summary, mean = wording.fit_summary(result_of(fit))[0], fit.predict(X)
    if exposure:
        overall = years * y.sum() / years.sum()
        expected = 1 - mean_poisson_deviance(y, mean) / mean_poisson_deviance(y, overall)
    else:
        expected = roc_auc_score(y, mean)
    assert float(re.search(NUMBER, summary)[1]) == pytest.approx(expected, abs=1e-3)
    assert "Residual sd" not in summary


def test_fixed_effects_leave_only_a_difference_in_differences(rng):
    unit, year = np.divmod(np.arange(600), 6)
    X = pd.DataFrame({"unit": unit, "year": year, "treated": 2 * (unit % 2), "post": year // 3})
    y = 0.7 * X.treated * X.post + rng.normal(size=100)[unit] + rng.normal(size=600)
    fit = paper("exact", absorb=["unit", "year"], test="treated:post").fit(X, y)
    (text,) = told(fit, X).values()
    assert "differences, where treated is 2 rather than 0 and where post is 1 rather" in text
    dummies = [*(unit == k for k in range(1, 100)), *(year == k for k in range(1, 6))]
    of = classical([X.treated * X.post, *dummies], y)
    assert_agree(sizes(text), [of(2, *[0] * len(dummies))])


def test_a_hypothesis_without_support_still_gets_its_size(rng):
    X = pd.DataFrame(rng.normal(size=(N, 2)), columns=["a", "b"])
    y = X.a + rng.normal(size=N)
    texts = told(paper("exact", test="b", always="a").fit(X, y), X)
    of, text = classical([X.a, X.b], y), texts["The data do not support the hypothesis b"]
    assert text.startswith("In the models that hold it:")
    assert_agree(sizes(text), [of(0, 1)])
    assert_agree(sizes(texts["a"]), [of(1, 0)])


def test_a_predictor_within_groups_and_its_group_mean(rng):
    group = np.arange(N) % 100
    X = pd.DataFrame({"ses": rng.normal(size=100)[group] + rng.normal(size=N)})
    means = X.ses.groupby(group).transform("mean")
    y = (X.ses - 2 * means).to_numpy() + rng.normal(size=N)
    texts = told(LinearPFN(method="exact", curves=False).fit(X, y, groups=group), X)
    assert texts["ses"].startswith("Within a group, for each unit more of ses, y is higher")
    of = classical([X.ses, means], y)
    for name, (mean, error) in {"ses": of(1, 0), "mean(ses)": of(0, 1)}.items():
        assert sizes(texts[name])[0, 0] == pytest.approx(mean, abs=error / 2)


def test_the_ends_of_a_narrow_interval_differ():
    assert size_cells(Size(1000.3, 1000.2, 1000.4), False) == ("1000.3", "1000.2 to 1000.4")
    assert size_cells(Size(800.0, 750.0, 900.0), True) == ("-", "- to -")
