import json

import numpy as np
import pytest
from scipy import special
from sklearn.metrics import roc_auc_score

from pfn_callbacks import selection
from pfnkit import Report
from pfnkit.criteria import likelihood, predictive


@pytest.fixture
def effects():
    """A calibrated exact posterior, and a network that is worse, most of all on interactions."""
    rng = np.random.default_rng(0)
    logit, is_main, coef = rng.normal(0, 3, 4000), np.arange(4000) < 1500, rng.normal(size=4000)
    exact = special.expit(logit)
    pip = special.expit(logit + np.where(is_main, 0.1, 2) * rng.normal(size=4000))
    pip[:20], pip[20:40] = 1, 0
    noisy = coef + 0.2 * rng.normal(size=4000)
    return selection.Effects(rng.random(4000) < exact, is_main, pip, exact, noisy, coef)


def over_bins(pip, active, term):
    bins = np.minimum(pip * 15, 14).astype(int)
    return sum((bins == b).mean() * term(pip[bins == b], active[bins == b]) for b in set(bins))


def auc(pip, active):
    return roc_auc_score(active, pip)


def ece(pip, active):
    return over_bins(pip, active, lambda stated, seen: abs(stated.mean() - seen.mean()))


def murphy(pip, active):
    return over_bins(pip, active, lambda _, seen: (seen.mean() - active.mean()) ** 2)


@pytest.mark.parametrize(
    ("criterion", "score", "compare", "worst"),
    [
        (selection.auc_gap, auc, np.subtract, min),
        (selection.ece_gap, ece, np.subtract, max),
        (selection.resolution, murphy, np.divide, min),
    ],
)
def test_selection_criteria_follow_their_definitions(effects, criterion, score, compare, worst):
    masks = {"all": slice(None), "main": effects.is_main, "interactions": ~effects.is_main}
    expected = {
        name: compare(*(score(p[mask], effects.active[mask]) for p in effects[2:4]))
        for name, mask in masks.items()
    }
    result = criterion(effects)
    assert result.parts == pytest.approx(expected, abs=1e-6)
    assert result.value == pytest.approx(worst(expected.values()), abs=1e-6)
    assert not result.passed
    assert criterion(effects._replace(pip=effects.exact_pip)).passed
    assert not criterion(effects._replace(pip=np.full(4000, np.nan))).passed


def test_coef_r(effects):
    result = selection.coef_r(effects)
    assert result.value == pytest.approx(np.corrcoef(effects.coef, effects.exact_coef)[0, 1])
    assert not result.passed
    assert selection.coef_r(effects._replace(coef=effects.exact_coef)).passed


def test_headroom_takes_the_worst_cell_that_has_room():
    cells = {"a": (1.01, 1.0, 1.5), "b": (1.04, 1.0, 2.0), "narrow": (1.1, 1.0, 1.01)}
    result = likelihood.headroom(cells)
    assert (result.value, result.passed) == (pytest.approx(0.96), True)
    assert result.parts["narrow (not judged)"] == pytest.approx(-9)
    assert not likelihood.headroom({**cells, "c": (1.06, 1.0, 2.0)}).passed
    assert not likelihood.headroom({"narrow": cells["narrow"]}).passed


def test_coverage_is_the_largest_deviation():
    normal = special.ndtri((np.arange(10_000) + 0.5) / 10_000)
    assert predictive.coverage(special.ndtr(normal)).value == pytest.approx(0, abs=1e-3)
    narrow = predictive.coverage(special.ndtr(2 * normal))
    assert narrow.value == pytest.approx(0.8 - (2 * special.ndtr(1.28155 / 2) - 1), abs=1e-3)
    assert not narrow.passed


def test_an_undefined_value_fails_and_stays_valid_json():
    report = Report(criteria=[predictive.coverage(np.array([0.5, np.nan]))], panel="two rows")
    assert not report.passed
    assert json.loads(report.to_json())["criteria"]["coverage"]["value"] is None
