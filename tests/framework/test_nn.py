from itertools import combinations

import numpy as np
import pytest
import torch
from scipy import special, stats
from torch import nn

from pfnkit.batches import draw
from pfnkit.nn import BarDistribution, CellTransformer, PairNetwork
from pfnkit.nn.cells import Attention
from support import configure, jitter

LOGITS = np.array([0.5, -1.0, 2.0, 0.0, 1.0, -0.5])
EDGES = np.linspace(-1, 2, 5)


def bars(count):
    return BarDistribution(torch.tensor(LOGITS).expand(count, -1), -1.0, 2.0, tail_scale=0.7)


def test_bars_are_a_histogram_between_two_half_normals():
    mass, y = special.softmax(LOGITS), np.arange(-4, 5, 0.0107)
    middle, tail = stats.rv_histogram((mass[1:-1], EDGES), density=False), stats.halfnorm(0, 0.7)
    weights = np.array([mass[0], mass[1:-1].sum(), mass[-1]])
    law = bars(len(y))
    density = weights @ [tail.pdf(-1 - y), middle.pdf(y), tail.pdf(y - 2)]
    below = weights @ [tail.sf(-1 - y), middle.cdf(y), tail.cdf(y - 2)]
    np.testing.assert_allclose(law.log_prob(torch.tensor(y)).exp(), density)
    np.testing.assert_allclose(law.cdf(torch.tensor(y)), below, atol=1e-12)
    np.testing.assert_allclose(law.icdf(torch.tensor(below)), y, atol=1e-6)
    mean = weights @ [-1 - tail.mean(), middle.mean(), 2 + tail.mean()]
    assert law.mean[0].item() == pytest.approx(mean)


def test_bars_at_the_extremes():
    y = torch.tensor([-torch.inf, -1, 2, torch.inf, torch.nan])
    mass = special.softmax(LOGITS)
    np.testing.assert_allclose(bars(5).cdf(y), [0, mass[0], 1 - mass[-1], 1, np.nan], atol=1e-12)
    assert bars(5).log_prob(y).isfinite().tolist() == [False, True, True, False, False]
    assert bars(2).icdf(torch.tensor([0.0, 1.0])).tolist() == [-np.inf, np.inf]


def test_attention_equals_torchs_own():
    torch.manual_seed(0)
    ours, theirs, tokens = (
        Attention(8, 2),
        nn.MultiheadAttention(8, 2, batch_first=True),
        torch.randn(1, 3, 7, 8),
    )
    maps = ours.query, ours.key, ours.value
    theirs.in_proj_weight.data = torch.cat([layer.weight for layer in maps])
    theirs.in_proj_bias.data = torch.cat([layer.bias for layer in maps])
    theirs.out_proj.load_state_dict(ours.out.state_dict())
    x = ours.norm(tokens[0])
    torch.testing.assert_close(ours(tokens, keys=4)[0], theirs(x, x[:, :4], x[:, :4])[0])


def test_tokens_follow_rows_and_columns_and_ignore_other_queries():
    torch.manual_seed(0)
    backbone, x, y = CellTransformer(8, 2, 16, 2), torch.randn(2, 9, 3), torch.randn(2, 6)
    tokens = backbone(x, y)
    rows, columns = [3, 0, 5, 1, 2, 4, 8, 6, 7], [2, 0, 1, 3]
    shuffled = backbone(x[:, rows][:, :, columns[:3]], y[:, rows[:6]])
    torch.testing.assert_close(shuffled, tokens[:, rows][:, :, columns])
    torch.testing.assert_close(backbone(x[:, :7], y), tokens[:, :7])
    assert not torch.allclose(backbone(x, y.flip(1))[:, 6:], tokens[:, 6:], atol=1e-4)


@pytest.mark.parametrize("borders", [None, [-1, -0.9, 0, 0.3, 2]])
def test_bars_have_their_densitys_moments_draws_and_quantiles(borders):
    logits = torch.randn(3, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    law = BarDistribution(logits, -1, 2, 0.7)
    law = BarDistribution.with_borders(logits, logits.new_tensor(borders), 0.7) if borders else law
    grid = torch.arange(-7, 8, 1e-4, dtype=torch.float64)[:, None] + 5e-5
    mass = law.log_prob(grid).exp() * 1e-4
    close = {"atol": 2e-4, "rtol": 0}
    torch.testing.assert_close(mass.cumsum(0) - mass / 2, law.cdf(grid), **close)
    torch.testing.assert_close((mass * grid).sum(0), law.mean, **close)
    torch.testing.assert_close((mass * (grid - law.mean) ** 2).sum(0), law.variance, **close)
    levels = torch.linspace(0.001, 0.999, 50, dtype=torch.float64)[:, None]
    torch.testing.assert_close(law.cdf(law.icdf(levels)), levels.expand(50, 3))
    draws = law.sample((40_000,), torch.Generator().manual_seed(0))
    torch.testing.assert_close(draws.var(0), law.variance, atol=0, rtol=0.03)


def test_quantile_borders_share_out_a_skewed_outcome():
    values = torch.randn(20_000, generator=torch.Generator().manual_seed(0)).exp()
    counts = torch.histogram(values.double(), BarDistribution.quantile_borders(values, 10))[0]
    assert counts.min() > 1950
    assert (BarDistribution.quantile_borders(values.round(), 50).diff() > 0).all()
    config = configure("gp_pfn", "network.borders=quantiles")
    law = config.network.build(config.prior)(*draw(config.prior, 0, 0)[:3])
    assert law.borders.diff()[0] > 5 * law.borders.diff()[64]


def test_checkpointing_keeps_less_and_changes_no_gradient():
    x, y, kept, grads = torch.randn(2, 30, 4), torch.randn(2, 20), [], []
    for checkpointing in (False, True):
        torch.manual_seed(0)
        network, sizes = CellTransformer(16, 2, 32, 4, checkpointing), []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda t, sizes=sizes: sizes.append(t.numel()) or t, lambda t: t
        ):
            network(x, y)[..., 0].square().sum().backward()
        kept.append(sum(sizes))
        grads.append([parameter.grad for parameter in network.parameters()])
    torch.testing.assert_close(*grads)
    assert kept[1] < kept[0] / 8


def pair_network(symmetric=False):
    torch.manual_seed(0)
    return jitter(PairNetwork(16, 4, 3, symmetric), 0.1).double()


def rows(p=4, m=5):
    """x, y and x_query, with correlated columns that are not centred."""
    rng = np.random.default_rng(0)
    x = torch.tensor(rng.normal(0.3 + rng.standard_normal((2, 20 + m, 1)), 1, (2, 20 + m, p)))
    y = x[:, :20, 0] * (1 + x[:, :20, -1]) + torch.tensor(rng.standard_normal((2, 20)))
    return x[:, :20], y, x[:, 20:]


def outputs(answer):
    return answer.logits, answer.values, answer.law.loc, answer.law.scale, answer.law.df


def test_pairs_ignore_the_order_of_rows_but_not_which_y_is_whose():
    network, (x, y, x_query) = pair_network(), rows()
    expected, order = network(x, y, x_query), torch.randperm(20)
    torch.testing.assert_close(
        outputs(network(x[:, order], y[:, order], x_query)), outputs(expected)
    )
    assert (network(x, y[:, order], x_query).logits - expected.logits).abs().max() > 0.01


def test_pairs_follow_the_order_of_columns():
    network, (x, y, x_query), order = pair_network(), rows(), [2, 0, 3, 1]
    terms = [{*term} for size in (1, 2) for term in combinations(range(4), size)]
    places = [terms.index({order[j] for j in term}) for term in terms]
    logits, values, *law = outputs(network(x, y, x_query))
    found = outputs(network(x[..., order], y, x_query[..., order]))
    torch.testing.assert_close(found, (logits[..., places], values[..., places], *law))


@pytest.mark.parametrize(("columns", "of_y"), [([1, -1, -1, 1], 1), ([1, 1, 1, 1], -1)])
def test_only_symmetric_pairs_follow_signs(columns, of_y):
    network, (x, y, x_query), signs = pair_network(symmetric=True), rows(), torch.tensor(columns)
    flipped = x * signs, y * of_y, x_query * signs
    of_terms = of_y * torch.cat([signs, torch.combinations(signs).prod(1)])
    logits, values, loc, *rest = outputs(network(x, y, x_query))
    expected = logits, values * of_terms, loc * of_y, *rest
    torch.testing.assert_close(outputs(network(*flipped)), expected)
    plain = pair_network()
    assert not torch.allclose(plain(*flipped).logits, plain(x, y, x_query).logits, atol=1e-3)


@pytest.mark.parametrize("m", [0, 2])
def test_neither_query_rows_nor_other_tables_change_what_pairs_say(m):
    network, (x, y, x_query) = pair_network(), rows()
    logits, values, *law = outputs(network(x, y, x_query))
    expected = logits[:, :1], values[:, :1], *(own[:1, :m] for own in law)
    torch.testing.assert_close(outputs(network(x[:1], y[:1], x_query[:1, :m])), expected)


def backward(network, x, y, x_query):
    answer = network(x, y, x_query)
    loss = answer.logits.square().mean() + answer.values.square().mean()
    (loss - answer.law.log_prob(x_query[..., 0]).mean()).backward()
    return answer


@pytest.mark.parametrize("symmetric", [False, True])
def test_every_parameter_of_pairs_is_trained(symmetric):
    network = pair_network(symmetric)
    backward(network, *rows())
    assert [name for name, own in network.named_parameters() if not own.grad.any()] == []
    assert {own.ndim for own in network.hidden_matrices()} == {2}


@pytest.mark.parametrize("oddity", ["zeros", "constant", "copies", "one column", "two rows"])
def test_pairs_stay_finite_on_an_odd_table(oddity):
    network = pair_network().float()
    x, y, x_query = (own.float() for own in rows(1 if oddity == "one column" else 4))
    if oddity in ("zeros", "constant"):
        x[..., 1] = x_query[..., 1] = 3.7 * (oddity == "constant")
    if oddity == "copies":
        x[..., 1] = x[..., 2]
    n = 2 if oddity == "two rows" else 20
    answer = backward(network, x[:, :n], y[:, :n], x_query)
    assert all(own.isfinite().all() for own in outputs(answer))
    assert all(own.grad.isfinite().all() for own in network.parameters())
    if oddity == "copies":
        torch.testing.assert_close(*answer.logits[..., 1:3].unbind(-1), atol=1e-3, rtol=0)
    if oddity in ("zeros", "constant"):
        assert answer.values[..., 1].abs().max() < 1e-3
