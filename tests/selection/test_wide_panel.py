"""The criterion that tells a trained term network from its search alone."""

import json

import numpy as np
import pytest

from linear_pfn.training.validation import wide_panel
from pfn_callbacks.questions import wide_tables
from pfnkit.cli import main
from support import configure

SMALL = "validation.rows=[32]", "validation.predictors=[3]"


def judged_untrained(capsys, *words):
    untrained = "run_dir=run", "trainer.max_steps=0", "workers=0", "trainer.limit_val_batches=0"
    assert main(["fit", "--config=linearpfn_term", *untrained]) == 0
    capsys.readouterr()
    status = main(["validate", "run", *SMALL, *words, "--json"])
    return status, json.loads(capsys.readouterr().out)["criteria"]["wide_tables"]


def test_untrained_term_weights_fail_on_wide_tables(capsys):
    """The shipped ones pass, in test_validation.py."""
    status, criterion = judged_untrained(capsys, "validation.datasets=12")
    assert (status, criterion["passed"]) == (1, False)


def test_a_reference_that_has_not_converged_judges_nothing(capsys, monkeypatch):
    monkeypatch.setattr(wide_panel, "_BUDGET", 0.001)
    _, criterion = judged_untrained(capsys, "validation.datasets=3")
    assert criterion["passed"] is None
    assert "converged on no wide table" in criterion["rule"]


def test_the_wide_tables_ignore_the_seed_and_where_the_network_practises():
    ours, papers = (
        next(wide_panel.sampled_tables(configure(*words).prior, count))
        for words, count in ((["linearpfn_term"], 1), (["prior.name=linear_pfn", "seed=5"], 9))
    )
    np.testing.assert_array_equal(ours.problem.moment, papers.problem.moment)
    np.testing.assert_array_equal(ours.pip, papers.pip)


@pytest.mark.parametrize(("far_off", "passed"), [(2, True), (3, False)])
def test_one_table_in_ten_may_be_far_off(far_off, passed):
    criterion = wide_tables([0.01] * (21 - far_off) + [0.9] * far_off, left_out=4)
    assert criterion.passed is passed
    assert "21 wide tables, leaving out 4" in criterion.rule
