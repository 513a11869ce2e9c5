import pickle
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch

from linear_pfn import LinearPFN
from linear_pfn.training.networks.cell_transformer import summarize_columns
from linear_pfn.training.simulate.datasets import Simulation, as_inputs
from linear_pfn.training.validation.panel import draw_dataset
from pfnkit import InputError
from pfnkit.formats.network import save_weights
from pfnkit.training.optimizer import MuonAdamW
from pfnkit.training.schedule import Schedule
from support import configure, problem_of, table

PAPER, SMALL = configure("linearpfn_paper"), configure("linearpfn_paper", "paper_cpu")


def answer(runner, datasets):
    (estimate,), law = runner.infer(as_inputs(datasets))
    return np.exp(estimate.log_pip), law


def test_the_paper_config_has_the_papers_size_and_takes_a_step():
    config = configure("linearpfn_paper", "prior.rows=[20,20]", "prior.predictors=[3,3]")
    torch.manual_seed(0)
    network = config.network.build(config.prior)
    assert sum(p.numel() for p in network.parameters()) == 31_541_766
    assert len(network.hidden_matrices()) == 8 * (2 * 4 + 2)

    batch, optimizer = (
        config.prior.sample(np.random.default_rng(0)),
        MuonAdamW(network, config.optimizer),
    )
    for group in optimizer.param_groups:
        group["lr"] /= config.optimizer.warmup_steps
    before = config.loss(network, batch)["loss"]
    before.backward()
    assert all(p.grad is not None for p in network.parameters())
    optimizer.step()
    assert config.loss(network, batch)["loss"] < before


def test_the_paper_config_has_the_papers_recipe():
    assert Schedule.of(PAPER) == Schedule(16, 500, total_steps=37_500)
    assert (
        configure("linearpfn", "linearpfn_paper", "prior.query_rows=32") == PAPER
    )  # an unused key
    rng = np.random.default_rng(0)
    for batch in (PAPER.prior.sample(rng) for _ in range(5)):
        (size, n, _), m = batch.inputs.rows.x.shape, batch.y_query.shape[1]
        assert batch.inputs.n.flatten().tolist() == [n] * size == [n] * 4
        assert 20 <= n + m <= 2000
        assert 0.09 < m / (n + m) < 0.51


def test_a_pairs_summary_has_the_four_parts():
    tokens = torch.randn(2, 7, 4, 5, generator=torch.Generator().manual_seed(0))
    e, e_y = tokens.unbind(2)[:3], tokens[:, :, 3]
    expected = [
        torch.cat(
            [a.mean(1) + b.mean(1), a.mean(1) * b.mean(1), (a * b).mean(1), (a * b * e_y).mean(1)],
            -1,
        )
        for a, b in combinations(e, 2)
    ]
    torch.testing.assert_close(summarize_columns(tokens, True)[1], torch.stack(expected, 1))
    torch.testing.assert_close(
        summarize_columns(tokens, False)[1], torch.stack(expected, 1)[..., :10]
    )


def test_datasets_of_different_lengths_share_a_batch():
    runner = SMALL.network.build(SMALL.prior).runner()
    datasets = [draw_dataset(SMALL.prior, n, 3, i) for i, n in enumerate([30, 30, 9, 30])]
    together, laws = answer(runner, datasets)
    for i, dataset in enumerate(datasets):
        alone, law = answer(runner, [dataset])
        np.testing.assert_allclose(alone[0], together[i], atol=1e-6)
        torch.testing.assert_close(law.logits[0], laws.logits[i])
        without_queries, _ = answer(runner, [dataset._replace(x_query=dataset.x_query[:0])])
        np.testing.assert_allclose(without_queries, alone, atol=1e-6)


def test_the_estimator_takes_these_weights(tmp_path):
    network, (x, y) = SMALL.network.build(SMALL.prior), table(0)
    save_weights(tmp_path / "model.safetensors", network, SMALL)
    fit = LinearPFN(weights=tmp_path, scale_y=False).fit(x, y)
    dataset = Simulation(replace(problem_of(x, y), rows=(x, y)), x[:3], y[:3], None)
    pip, law = answer(network.runner(), [dataset])
    np.testing.assert_allclose(fit.pip_, pip[0], atol=1e-6)

    ours = pickle.loads(pickle.dumps(fit.predict_dist(x[:3])))
    np.testing.assert_allclose(ours.logpdf(y[:3]), law.log_prob(torch.tensor(y[:3]))[0], atol=1e-5)
    np.testing.assert_allclose(ours.cdf(np.array(ours.interval(0.9))).T, [[0.05, 0.95]] * 3)
    notes = LinearPFN(weights=tmp_path).fit(*table(0, n=170)).notes_
    assert "18 to 144 rows" in notes[0]  # prior.rows includes the queries
    with pytest.raises(InputError, match="limit of 5000"):
        LinearPFN(method="pfn", weights=tmp_path).fit(*table(0, n=6000))


def test_pair_summaries_do_not_overflow_in_float16():
    tokens = torch.full((1, 2000, 3, 2), 4.0)
    expected = summarize_columns(tokens, row_products=True)[1]
    found = summarize_columns(tokens.half(), row_products=True)[1]
    torch.testing.assert_close(found.float(), expected, rtol=0.01, atol=0)
