import json

import numpy as np
import pytest
import torch
from real_outcomes import pooled_pips

from linear_pfn.engines.exact import ExactPosterior
from linear_pfn.engines.networks.loading import SHIPPED, SHIPPED_EFFECT_NETWORK
from linear_pfn.training.validation.panel import Panel
from linear_pfn.training.validation.question_panel import solved_questions
from pfnkit.cli import main
from pfnkit.formats.network import load_weights, save_weights
from support import configure


def exact_coverage():
    """Of 95% intervals on the panel's questions, where chance alone can move it by a point."""
    hits = []
    for _, problem, _, coef in solved_questions(configure("linearpfn_term").prior, 100):
        _, _, lower, upper = ExactPosterior(problem).coefficients.summarize(
            0.95, np.ones_like(coef)
        )
        hits += [*((lower <= coef) & (coef <= upper))[coef != 0]]
    return np.mean(hits)


def validate(capsys, *words):
    status = main(["validate", *map(str, words), "--json"])
    return status, json.loads(capsys.readouterr().out)


def test_the_shipped_weights_beat_the_papers_on_the_panel(capsys):
    """It has all the full panel's cells with an exact posterior. The others serve only coverage."""
    status, report = validate(capsys, SHIPPED, "validation.predictors=[3,5,10]")
    value = {name: criterion["value"] for name, criterion in report["criteria"].items()}
    assert (status, report["panel"]) == (0, "a panel of 15 cells, 100 datasets each")
    assert value["headroom"] >= 0.98
    assert value["coef_r"] >= 0.999
    assert value["coverage"] <= 0.01
    assert value["auc_gap"] >= -0.0025
    assert value["ece_gap"] <= 0.003
    assert value["resolution"] >= 0.98
    assert value["questions"] <= 0.012
    assert value["intervals"] == pytest.approx(exact_coverage(), abs=0.005)
    assert report["criteria"]["wide_tables"]["passed"]


def test_the_shipped_weights_come_from_the_committed_config():
    assert load_weights(SHIPPED)[1] == configure("linearpfn_term", "run_dir=runs/linearpfn")
    assert load_weights(SHIPPED_EFFECT_NETWORK)[1] == configure(
        "linearpfn_effect", "run_dir=runs/linearpfn"
    )
    assert SHIPPED.stat().st_size < 5_000_000


def test_the_shipped_weights_match_the_sampler_on_real_outcomes(shared):
    pips = pooled_pips(shared / "data/real_outcomes", shared / "golden/real_outcomes.json")
    assert pips.shape == (2, 278)
    assert np.corrcoef(pips)[0, 1] >= 0.99


def test_an_untrained_effect_network_fails(capsys, tmp_path):
    config = configure("linearpfn_effect")
    torch.manual_seed(0)
    save_weights(tmp_path / "model.safetensors", config.network.build(config.prior), config)
    status, report = validate(
        capsys, tmp_path, "validation.predictors=[3,5]", "validation.rows=[32]"
    )
    failed = {name for name, criterion in report["criteria"].items() if not criterion["passed"]}
    assert status == 1
    assert "ece_gap" in failed  # before training it is a crude algorithm, so it passes others


def test_an_untrained_cell_transformer_fails_all_six(capsys, tmp_path):
    config = configure("linearpfn_paper", "paper_cpu")
    torch.manual_seed(0)
    save_weights(tmp_path / "model.safetensors", config.network.build(config.prior), config)
    status, report = validate(capsys, tmp_path, "validation.predictors=[3]", "validation.rows=[32]")
    assert status == 1
    assert [criterion["passed"] for criterion in report["criteria"].values()] == [False] * 6


def test_the_panel_ignores_where_the_network_practises():
    panel = Panel(rows=(32,), predictors=(3,), datasets=5)
    ours, papers = (
        next(panel.slices(configure(*words).prior))
        for words in (["linearpfn"], ["prior.name=linear_pfn", "seed=5"])
    )
    np.testing.assert_array_equal(ours.y_query, papers.y_query)
    assert ours.y_query.shape == (5, 64)


@pytest.mark.parametrize("balanced", [False, True])
def test_the_loss_is_the_weighted_sum_of_three_terms(balanced):
    weights = "loss.predictive=2", "loss.selection=3", "loss.coefficients=5", "loss.drafts=0"
    config = configure(
        "linearpfn_effect", *weights, f"loss.balanced={balanced}", "prior.predictors=[5,5]"
    )
    network = load_weights(SHIPPED_EFFECT_NETWORK)[0]
    batch = config.prior.sample(np.random.default_rng(0))
    estimates, law = network(batch.inputs)
    log_pip, coef = estimates[-1]
    errors = ((coef - batch.coef) ** 2).mean(dim=1, keepdim=True)
    if balanced:
        errors = torch.log(1 + 3 * batch.inputs.n.clamp(max=2000) ** 0.5 * errors)
    entropy = torch.nn.functional.binary_cross_entropy(log_pip.exp(), batch.pip.double())
    log_density = law.log_prob(batch.y_query)[batch.is_drawn > 0].sum() / batch.y_query.numel()
    expected = -2 * log_density + 5 * errors.mean()
    expected = expected + 3 * entropy * (3 if balanced else 1)
    assert config.loss(network, batch)["loss"].item() == pytest.approx(expected.item(), rel=1e-4)
