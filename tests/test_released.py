"""Every method still answers as it did when it was released."""

import json

import numpy as np
import pytest

from linear_pfn.engines.networks.loading import SHIPPED_EFFECT_NETWORK
from released import CASES, JOINT, TOLERANCE, answers, notes_of_auto
from support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FIRST, AUTO = (
    json.loads((ROOT / f"tests/stored/{name}.json").read_text())
    for name in ("v1-answers", "v1-auto-answers")
)
UNCHANGED = [case for case in CASES if case != "controls"]  # which were shrunk then
BY_MODELS = [(case, method) for case in UNCHANGED for method in JOINT if method in FIRST[case]]
# Two runs of the sampler each have an error of up to TOLERANCE. This allows 3.5 sd of their gap.
ALLOWED = {"exact": 1e-9, "pfn": 1e-6, "mcmc": 3.5 * np.sqrt(2) * TOLERANCE}


def assert_unchanged(now, then, allowed):
    assert now["texts"] == {name: text for name, text in then["texts"].items() if name != "auto"}
    for name, expected in then["fixed"].items():
        np.testing.assert_allclose(now["fixed"][name], expected, rtol=1e-9, err_msg=name)
    for name, expected in then["numbers"].items():
        np.testing.assert_allclose(now["numbers"][name], expected, 0, allowed, err_msg=name)


@pytest.mark.parametrize("case", UNCHANGED)
def test_the_default_answer_is_unchanged(case):
    assert_unchanged(answers(case, "auto"), AUTO[case], ALLOWED["pfn"])


@pytest.mark.parametrize(("case", "method"), BY_MODELS)
def test_the_posterior_is_unchanged(case, method):
    assert_unchanged(answers(case, method), FIRST[case][method], ALLOWED[method])


@pytest.mark.parametrize("method", JOINT)
def test_flat_controls_move_the_other_answers_only_a_little(method):
    now, then = answers("controls", method), FIRST["controls"][method]
    np.testing.assert_allclose(now["fixed"]["prior"], then["fixed"]["prior"], rtol=1e-9)
    for name in ("pip", "coef_std", "predictions"):
        np.testing.assert_allclose(now["numbers"][name], then["numbers"][name], atol=0.05)


@pytest.mark.parametrize("case", CASES)
def test_the_first_weights_answer_as_they_did(case):
    then = FIRST[case]
    assert notes_of_auto(case, SHIPPED_EFFECT_NETWORK) == then["mcmc"]["texts"]["auto"]
    if "pfn" in then:
        assert_unchanged(answers(case, "pfn", SHIPPED_EFFECT_NETWORK), then["pfn"], ALLOWED["pfn"])
