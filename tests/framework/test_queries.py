"""Many queries of one context, as in optimization, and columns that are not tame."""

import pickle

import numpy as np
import pytest
import torch
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score

from pfnkit import PFNClassifier, PFNRegressor, load_network
from pfnkit.nn import BarDistribution
from pfnkit.nn.cells import Attention
from support import ROOT, jitter

pytestmark = pytest.mark.filterwarnings("ignore:The network may be inaccurate")
STORED = ROOT / "tests/stored"


def test_the_classifier_withstands_a_wild_cell_long_tails_and_gaps():
    x, y = make_classification(
        400, 5, n_informative=2, n_redundant=0, shuffle=False, random_state=0
    )
    train, test = np.split(np.random.default_rng(0).permutation(400), [100])

    def auc(x):
        fit = PFNClassifier("tabular_pfn").fit(x[train], y[train])
        return roc_auc_score(y[test], fit.predict_proba(x[test])[:, 1])

    wild, holed, least = x.copy(), x.copy(), auc(x) - 0.03
    wild[train[0], :2] = 999
    holed[::40, 0] = holed[::5, 3] = np.nan
    assert least > 0.85
    assert min(auc(wild), auc(np.exp(3 * x)), auc(holed)) > least


@pytest.mark.parametrize("run", ["v1-gp", "v1-labels", "v1-tabular"])
def test_an_encoded_context_gives_the_networks_answers_and_gradients(run):
    network, more = jitter(load_network(STORED / run), 0.3), () if run == "v1-gp" else (2,)
    x = torch.rand(2, 15, 2, generator=torch.Generator().manual_seed(0)).double()
    y = 1.0 * (x[..., 0] > 0.5)
    predict = network.condition(x, y, *more)
    for m in (1, 4):
        x_query = x[:, :m].cos().requires_grad_()
        found = [law.logits for law in (predict(x_query), network(x, y, x_query, *more))]
        torch.testing.assert_close(*found, atol=1e-4, rtol=0)
        slopes = [torch.autograd.grad(own[..., 0].sum(), x_query)[0] for own in found]
        torch.testing.assert_close(*slopes, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    "estimator", [PFNClassifier("tabular_pfn"), PFNRegressor(STORED / "v1-gp")]
)
def test_a_second_prediction_reads_only_its_own_rows(estimator, monkeypatch):
    x = np.random.default_rng(0).random((30, 2))
    first, rows = estimator.fit(x, x[:, 0] > 0.5).predict(x[:3]), set()

    def forward(self, tokens, *rest, real=Attention.forward, **named):
        rows.update(tokens.shape[1:3])
        return real(self, tokens, *rest, **named)

    with monkeypatch.context() as patch:
        patch.setattr(Attention, "forward", forward)
        np.testing.assert_array_equal(estimator.predict(x[:3]), first)
    assert max(rows) == 3
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(estimator)).predict(x[:3]), first)
    assert (estimator.fit(x, x[:, 0] < 0.5).predict(x[:3]) != first).all()


def test_expected_improvement_and_rsample_agree_with_the_quantiles():
    logits = torch.tensor([0.5, 0.0, 1.0, -1.0, 0.2], dtype=torch.float64, requires_grad=True)
    law = BarDistribution.with_borders(logits, [-1, 0, 0.5, 2], 0.7)
    y = law.icdf((torch.arange(50_000).double() + 0.5) / 50_000)[:, None]
    best = torch.tensor([-4, -1.3, -0.2, 0.5, 1.7, 2.4]).double()
    for sign in (1, -1):
        expected = (sign * (y - best)).clamp_min(0).mean(0)
        torch.testing.assert_close(
            law.expected_improvement(best, sign > 0), expected, atol=1e-4, rtol=0
        )
    draws = law.rsample(50_000, torch.Generator().manual_seed(0))
    slopes = (torch.autograd.grad(own, logits)[0] for own in (draws.mean(), law.mean))
    torch.testing.assert_close(*slopes, atol=0.03, rtol=0)
