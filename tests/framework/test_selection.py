"""Selection priors, from `check` to use."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import outliers
import pytest
import torch
from scipy import special, stats
from sklearn.metrics import roc_auc_score
from torch import nn

import pfnkit
from examples.outlier_prior import OutlierPrior
from pfnkit import InputError, Selection, SelectionBatch
from pfnkit.batches import draw, for_network
from pfnkit.cli import main
from pfnkit.criteria import binary
from pfnkit.registry import name_of
from pfnkit.tasks.selection.loss import SelectionLoss
from pfnkit.tasks.selection.network import SelectionConfig, StudentT
from pfnkit.tasks.selection.validation import SelectionValidation
from support import ROOT, jitter

SMALL = OutlierPrior(rows=(30, 40), columns=(1, 3), effect_sd=1.5, batch_size=16)


def built(prior):
    torch.manual_seed(0)
    return jitter(SelectionConfig(width=8, fits=2, blocks=2).build(prior))


def verdict(network, prior, batches):
    report = SelectionValidation(batches).judge(network, prior, None)
    return {c.name: c for c in report.criteria}


@dataclass(frozen=True)
class Orthogonal:
    """Two orthogonal columns and no pairs. An active one has a coefficient of 0.5."""

    soft: bool = False
    mistake: str = "none"

    def sample(self, rng):
        x = np.linalg.qr(rng.standard_normal((64, 12, 2)))[0] * 12**0.5
        x = np.concatenate([x, rng.standard_normal((64, 4, 2))], axis=1)
        selected = rng.random((64, 2)) < 0.3
        y = rng.normal((x @ selected[..., None])[..., 0] / 2)
        labels = self.exact(x[:, :12], y[:, :12]) if self.soft else selected
        if self.mistake == "zeroed":
            x *= selected[:, None]
        if self.mistake == "appended":
            x[:, 11] = selected
        labels = {"signs": 2 * selected - 1, "axis": labels[:, :1]}.get(self.mistake, labels)
        return SelectionBatch(x[:, :12], y[:, :12], x[:, 12:], y[:, 12:], labels, labels / 2)

    def exact(self, x, y):
        log_odds = special.logit(0.3) + np.einsum("bnp,bn->bp", x, y) / 2 - 12 / 8
        return log_odds if self.mistake == "logits" else special.expit(log_odds)


class Stated(nn.Module):
    """The exact answer to `Orthogonal`, with its log odds times a factor."""

    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, x, y, x_query):
        logits = self.factor * torch.tensor(Orthogonal().exact(x.numpy(), y.numpy())).logit()
        values = logits.sigmoid() / 2
        law = StudentT(100.0, (x_query @ values[..., None])[..., 0], 1.03)
        return Selection([(0,), (1,)], logits, values, law)


@dataclass(frozen=True)
class Peeking(SelectionLoss):
    at: str = "values"

    def __call__(self, network, batch):
        y = batch.y_context + getattr(batch, self.at)[:, :1]
        return super().__call__(network, batch._replace(y_context=y))


@dataclass(frozen=True)
class InUnits:
    x: tuple[float, float, float] = (1, 1, 1)
    y: float = 1
    level: float = 0
    values: float = 1

    def sample(self, rng):
        x, y, x_query, y_query, selected, values = replace(SMALL, columns=(3, 3)).sample(rng)
        a, b, c = self.x
        values = values * self.values * self.y / [a, b, c, a * b, a * c, b * c]
        y, y_query = (self.y * own + self.level for own in (y, y_query))
        return SelectionBatch(x * self.x, y, x_query * self.x, y_query, selected, values)


def test_the_example_learns_what_untrained_weights_fail():
    untrained = verdict(SelectionConfig().build(SMALL), SMALL, 10)
    judged = "gain", "auc", "calibration", "values", "prediction"
    assert [untrained[name].passed for name in judged] == [False] * 5
    short = {"trainer.max_steps": 80, "optimizer.warmup_steps": 5, "validation.batches": 1}
    config = f"{ROOT}/examples/outliers.yaml"
    network = pfnkit.fit(SMALL, config, network={"blocks": 2}, threads=1, **short)
    trained = verdict(network, SMALL, 10)
    assert (trained["gain"].value > 0.1, trained["values"].value > 0.5) == (True, True)
    assert (trained["auc"].passed, trained["prediction"].passed) == (True, True)

    rng = np.random.default_rng(0)
    x = rng.standard_normal((1, 40, 3))
    answer = network(x, rng.normal(x[..., 0] - x[..., 2] + x[..., 0] * x[..., 2], 0.4))
    assert answer.terms == [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2)]
    assert (answer.probabilities[0] > 0.5).tolist() == [1, 0, 1, 0, 1, 0]
    np.testing.assert_allclose(answer.values[0].detach(), [1, 0, -1, 0, 1, 0], atol=0.35)
    with pytest.raises(InputError, match="must be arrays of shapes"):
        network(x[0], x[0, :, 0])
    with pytest.raises(InputError, match="are for a SelectionBatch"):
        pfnkit.PFNRegressor("runs/outliers").fit(x[0], x[0, :, 0])
    assert main(["validate", "runs/outliers", "validation.batches=1", "prior.effect_sd=0"]) == 1


@pytest.mark.parametrize(
    "prior", [InUnits(y=1e-6, values=100), InUnits(x=(1e7, 1e-5, 1e-5), y=300, level=1e9)]
)
def test_units_change_no_loss(prior):
    def terms(prior):
        network = built(prior)
        found = SelectionLoss()(network, for_network(draw(prior, 0, 0), network))
        return {name: value.item() for name, value in found.items()}

    assert terms(prior) == pytest.approx(terms(InUnits()), rel=1e-3)


def test_columns_that_are_alike_can_change_places():
    prior = replace(SMALL, columns=(3, 3))
    network, (x, y, *_) = built(prior), draw(prior, 0, 0)
    flipped = network(x.flip(2), y).values[:, [2, 1, 0, 5, 4, 3]]
    torch.testing.assert_close(flipped, network(x, y).values, atol=1e-4, rtol=0)


def test_without_pairs_the_answer_has_none_and_ignores_where_x_lies():
    network, (x, y, *_) = built(Orthogonal()), draw(Orthogonal(), 0, 0)
    assert network(x, y).terms == [(0,), (1,)]
    torch.testing.assert_close(network(x + 500, y).logits, network(x, y).logits)
    with pytest.raises(InputError, match="pairs in every batch or in none"):
        SelectionLoss()(network, draw(InUnits(), 0, 0))


def test_a_constant_outcome_gives_a_finite_gradient():
    network, batch = built(SMALL), draw(SMALL, 0, 0)
    batch.y_context[0] = 1
    SelectionLoss()(network, batch)["loss"].backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize("soft", [False, True])
def test_the_criteria_tell_the_posterior_from_its_lookalikes(soft):
    exact, timid, blind = (verdict(Stated(k), Orthogonal(soft), 40) for k in (1, 0.5, 0))
    assert all(criterion.passed for criterion in exact.values())
    assert exact["headroom"].value == pytest.approx(1)
    assert (timid["auc"].value, timid["calibration"].passed) == (exact["auc"].value, False)
    assert (blind["auc"].value, blind["values"].passed) == (pytest.approx(0.5), False)
    assert blind["gain"].value == pytest.approx(stats.entropy([0.3, 0.7]) - np.log(2), abs=0.015)


def test_auc_counts_a_probability_as_part_of_a_one_and_of_a_zero():
    stated, labels = np.random.default_rng(0).random((2, 200)).round(1)
    both = np.repeat([1, 0], 200), np.tile(stated, 2)
    expected = roc_auc_score(*both, sample_weight=np.append(labels, 1 - labels))
    assert binary.auc(stated, labels) == pytest.approx(expected)


def test_the_law_has_quantiles():
    law, reference = StudentT(3.0, torch.tensor([1.0, 2.0]), 0.5), stats.t(3, [1, 2], 0.5)
    np.testing.assert_allclose(law.icdf(0.9), reference.ppf(0.9), rtol=1e-6)
    np.testing.assert_allclose(law.cdf([0, 3]), reference.cdf([0, 3]), rtol=1e-6)
    np.testing.assert_allclose(law.log_prob([0, 3]), reference.logpdf([0, 3]), rtol=1e-6)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("prior.soft=true", None),
        ("prior.mistake=axis", "of shape (64, 2), or (64, 3) with pairs"),
        ("prior.mistake=signs", "0 or 1, or probabilities"),
        ("prior.mistake=logits", "must be probabilities"),
        ("prior.mistake=zeroed", "being constant gives away its entry in selected"),
        ("prior.mistake=appended", "last row gives away its entry in selected"),
        *(
            (f"loss.name={name_of(Peeking)} loss.at={label}", f"activations change with {label}")
            for label in ("y_query", "selected", "values")
        ),
    ],
)
def test_check_finds_a_mistake(words, message, capsys):
    Path("own.yaml").write_text(f"prior: {{name: '{name_of(Orthogonal)}'}}\nnetwork: {{blocks: 1}}")
    assert main(["check", "--config=own.yaml", *words.split()]) == bool(message)
    assert (message or "") in capsys.readouterr().out


def test_the_benchmarks_rival_is_the_true_posterior_under_gaussian_noise():
    """Against the prior's draws, weighted by their likelihood for one short table."""
    prior = OutlierPrior(rows=(8, 8), columns=(2, 2), df=1e6, most_outliers=0, batch_size=1)
    rng = np.random.default_rng(0)
    x, y = (own[0] for own in prior.sample(rng)[:2])
    models, counts = np.unique(
        replace(prior, batch_size=50_000).sample(rng).selected, axis=0, return_counts=True
    )
    terms, weights = np.column_stack([x, x.prod(axis=1)]), []
    for model, count in zip(models, counts, strict=True):
        shape = np.eye(8) + 1 + prior.effect_sd**2 * terms[:, model] @ terms[:, model].T
        weights.append(count * stats.multivariate_t(shape=shape / 3, df=6).pdf(y))
    rival = outliers.exact_posteriors(prior)["exact, gaussian noise, own constants"]
    expected = np.average(models, axis=0, weights=weights)
    np.testing.assert_allclose(rival.fit(x, y).pip_, expected, atol=0.01)
