"""Classification and parameter priors, from `check` to use."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats
from torch import distributions, nn

import parts
from examples.normal_prior import NormalPrior
from pfnkit import InputError, ParameterBatch, load_network
from pfnkit.batches import draw
from pfnkit.cli import main
from pfnkit.tasks.classification.validation import ClassificationValidation
from pfnkit.tasks.parameters.scores import FromScores, quantile_knots
from pfnkit.tasks.parameters.validation import ParameterValidation, prior_log_density
from processes import launch_two_ranks
from support import ROOT, configure, criteria, weights_of

QUIET = "threads=1", "trainer.enable_progress_bar=false", "run_dir=run"


def verdict(validation, network, prior):
    return {c.name: c for c in validation.judge(network, prior, None).criteria}


@pytest.mark.parametrize("name", ["logistic", "normal"])
def test_an_example_is_thirty_lines(name):
    assert len((ROOT / f"examples/{name}_prior.py").read_text().splitlines()) <= 30


def test_the_classification_example_learns():
    short = "trainer.max_steps=150", "optimizer.warmup_steps=10", "optimizer.adamw.lr=0.005"
    small = "network.blocks=2", "validation.batches=20"
    assert main(["fit", f"--config={ROOT}/examples/logistic.yaml", *short, *small, *QUIET]) == 0
    found = criteria("run")
    assert (found["headroom"], found["gain"] > 0.1, found["accuracy"] > 0.5) == (None, True, True)
    x = np.random.default_rng(0).standard_normal((1, 40, 2))
    law = load_network("run")(x, 2 * (x[..., 0] > 0), [[[-1, 0], [1, 0]]], classes=3)
    assert law.probs.argmax(2).tolist() == [[0, 2]]


def test_the_parameter_example_learns():
    short = "trainer.max_steps=150", "optimizer.warmup_steps=10", "validation.batches=20"
    assert main(["fit", f"--config={ROOT}/examples/normal.yaml", *short, *QUIET]) == 0
    assert criteria("run")["headroom"] > 0.9
    data = np.random.default_rng(0).normal(1, 0.7, (1, 30, 1))
    draws = load_network("run")(data).sample((4000,))[:, 0]
    assert draws[:, 0].mean() == pytest.approx(data.sum() / 31, abs=0.06)
    assert draws[:, 1].min() > 0
    assert load_network("run")(data).log_prob([[1, 0.5]]) > 0
    with pytest.raises(InputError, match=r"shape \(B, n, 1\)"):
        load_network("run")(data[0])


@pytest.mark.parametrize("name", ["logistic", "normal", "outliers"])
def test_an_example_resumes_on_two_ranks_where_one_left_off(name):
    words = "fit", f"--config={ROOT}/examples/{name}.yaml", *QUIET, "steps_per_epoch=2"
    words += "trainer.accumulate_grad_batches=2", "validation.batches=2"
    words += "trainer.max_epochs=4", "prior.batch_size=16", "network.blocks=2"
    assert main([*words, "run_dir=unbroken"]) == 0
    for run_dir in ("one", "two"):
        assert main([*words, f"run_dir={run_dir}", f"trainer.callbacks=[{parts.stop_after(3)}]"])
    assert main([*words, "run_dir=one", "--resume"]) == 0
    assert weights_of("one").equal(weights_of("unbroken"))
    two = "run_dir=two", "trainer.strategy=ddp", "trainer.devices=2", "--resume"
    assert [status for status, *_ in launch_two_ranks(*words, *two)] == [0, 0]
    torch.testing.assert_close(weights_of("two"), weights_of("unbroken"), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("parts:Coin prior.mistake=from_one", "whole numbers from 0 to 1"),
        ("parts:Coin prior.mistake=fractions", "whole numbers from 0 to 1"),
        ("parts:Coin prior.mistake=overlap", "are also context rows"),
        ("parts:Coin prior.mistake=logits", "probabilities that sum to 1"),
        ("parts:Crowded", "12 classes are over the network's max_classes of 10"),
        ("parts:Simulator prior.mistake=axis", "shapes (B, n, p) and (B, k)"),
        ("parts:Simulator prior.mistake=spike", "parameter 0 repeats its values"),
        ("parts:Simulator prior.mistake=copy", "a column of the data is parameter 0"),
    ],
)
def test_check_finds_a_mistake(words, message, capsys):
    Path("empty.yaml").touch()
    assert main(["check", "--config=empty.yaml", *f"prior.name={words}".split()]) == 1
    assert message in capsys.readouterr().out


def test_labels_in_a_regression_pass_no_gain(capsys):
    words = "prior.name=mistakes:Prior", "prior.mistake=labels", "validation.batches=5"
    assert main(["fit", "--config=gp_pfn", *words, "trainer.max_steps=1", *QUIET]) == 0
    gain = json.loads(Path("run/criteria.json").read_text())["criteria"]["gain"]
    assert (gain["passed"], "ClassificationBatch" in gain["rule"]) == (False, True)


class Counting(nn.Module):
    def __init__(self, pseudo_rows):
        super().__init__()
        self.pseudo_rows = pseudo_rows

    def forward(self, x_context, y_context, x_query, classes):
        counts = nn.functional.one_hot(y_context, classes).sum(1, keepdim=True) + self.pseudo_rows
        return distributions.Categorical(counts.expand(-1, x_query.shape[1], -1))


def test_the_classification_criteria_tell_right_from_timid():
    exact, timid = (
        verdict(ClassificationValidation(), Counting(k), parts.Coin()) for k in (0.2, 1.0)
    )
    assert exact["headroom"].value == pytest.approx(1)
    assert exact["calibration"].passed
    assert exact["gain"].value > 0.03
    assert timid["gain"].value == pytest.approx(0, abs=1e-6)
    assert timid["calibration"].parts["overconfidence"] < -0.05
    assert not timid["calibration"].passed
    assert not timid["accuracy"].passed  # it only ever names the commonest class


COVARIANCE = torch.tensor([[1, 0.9], [0.9, 1]], dtype=torch.float64)


@dataclass(frozen=True)
class Correlated:
    """Given the data, the parameters are normal around it."""

    def sample(self, rng):
        data = rng.normal(0, 2, (64, 2))
        return ParameterBatch(data, data + rng.multivariate_normal([0, 0], COVARIANCE, 64))

    def exact(self, data, parameters):
        return stats.multivariate_normal([0, 0], COVARIANCE).logpdf(parameters - data)


class Stated(nn.Module):
    def __init__(self, slope, covariance):
        super().__init__()
        self.slope, self.covariance = slope, covariance

    def forward(self, data):
        return distributions.MultivariateNormal(self.slope * data, self.covariance)


def test_the_parameter_criteria_tell_the_posterior_from_its_lookalikes():
    def judged(slope, covariance):
        return verdict(ParameterValidation(40), Stated(slope, covariance), Correlated())

    exact, whole = judged(1, COVARIANCE), COVARIANCE + 4 * torch.eye(2)
    assert all(criterion.passed for criterion in exact.values())
    assert exact["gain"].value == pytest.approx(
        (whole.logdet() - COVARIANCE.logdet()).item() / 2, abs=0.06
    )
    assert not judged(1, COVARIANCE / 2)["calibration"].passed
    prior = judged(0, whole)
    assert (prior["calibration"].passed, prior["gain"].passed) == (True, False)
    apart = judged(1, torch.eye(2).double())["calibration"].parts
    assert apart["parameter 0"] < 0.035 < 0.06 < apart["joint"]


def test_normal_scores_are_a_change_of_variables():
    values = np.random.default_rng(0).gamma([1, 5], size=(20_000, 2))
    transform = FromScores(quantile_knots(values))
    scores = torch.randn(50, 2, dtype=torch.float64).mul(2).requires_grad_()
    mapped = transform(scores)
    torch.testing.assert_close(transform.inv(mapped), scores)
    (slopes,) = torch.autograd.grad(mapped.sum(), scores)
    torch.testing.assert_close(transform.log_abs_det_jacobian(scores, mapped), slopes.log().sum(1))
    expected = stats.gamma([1, 5]).logpdf(values).sum(1).mean()
    assert prior_log_density(values).mean() == pytest.approx(expected, abs=0.02)


def test_the_examples_exact_posterior_is_prior_times_likelihood():
    data, parameters = (field.numpy() for field in draw(NormalPrior(), 0, 0))
    data, (mean, variance) = data[:1].repeat(64, 0), parameters.T
    joint = stats.invgamma(3, scale=2).logpdf(variance) + stats.norm(0, variance**0.5).logpdf(mean)
    joint += stats.norm(mean, variance**0.5).logpdf(data[0]).sum(0)
    assert np.ptp(joint - NormalPrior().exact(data, parameters)) < 1e-9


@pytest.mark.parametrize("words", ["tabular_pfn", "tabular_pfn network.name=cell_transformer"])
def test_a_classifier_ignores_the_order_of_rows_and_the_other_queries(words):
    config = configure(*words.split())
    network, (x, y, x_query, _, k) = config.network.build(config.prior), draw(config.prior, 0, 0)
    expected = network(x, y, x_query, k).probs[:, :3]
    torch.testing.assert_close(network(x.flip(1), y.flip(1), x_query[:, :3], k).probs, expected)


def test_the_gpu_config_takes_a_step_at_its_full_width():
    small = "prior.rows=[16,20]", "prior.batch_size=1", "prior.query_rows=4", "network.blocks=1"
    light = "workers=0", "trainer.precision=32-true", "trainer.max_steps=1", "validation.batches=1"
    assert main(["fit", "--config=tabular_pfn_gpu", *small, *light, *QUIET]) == 0
    assert load_network("run").embed.weight.shape == (512, 100)
