"""All three methods still answer as they did when they were released."""

import json

import numpy as np
import pytest

from released import CASES, TOLERANCE, answers
from support import ROOT

STORED = json.loads((ROOT / "tests/stored/v1-answers.json").read_text())
# Two runs of the sampler each have an error of up to TOLERANCE. This allows 3.5 sd of their gap.
ALLOWED = {"exact": 1e-9, "pfn": 1e-6, "mcmc": 3.5 * np.sqrt(2) * TOLERANCE}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("case", "method"), [(c, m) for c in CASES for m in CASES[c][2]])
def test_a_released_answer_is_unchanged(case, method):
    now, then = answers(case, method), STORED[case][method]
    assert now["texts"] == then["texts"]
    for name, expected in then["fixed"].items():
        np.testing.assert_allclose(now["fixed"][name], expected, rtol=1e-9, err_msg=name)
    for name, expected in then["numbers"].items():
        found = now["numbers"][name]
        np.testing.assert_allclose(found, expected, rtol=0, atol=ALLOWED[method], err_msg=name)
