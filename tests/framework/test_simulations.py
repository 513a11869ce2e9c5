"""Saved and failed simulations, gaps, what is known, and posteriors of any shape."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import parts
import pfnkit
import simulators
from pfnkit import InputError, ParameterBatch, PFNRegressor
from pfnkit.batches import draw
from pfnkit.cli import main
from pfnkit.tasks.parameters.network import ParameterConfig, PosteriorLoss
from pfnkit.tasks.parameters.scores import bounded, unbounded
from pfnkit.tasks.parameters.validation import ParameterValidation, prior_log_density
from support import configure, criteria, jitter, refusal, weights_of

BASE = """
run_dir: run
network: {width: 16, mlp_width: 32, blocks: 1}
optimizer: {warmup_steps: 2, adamw: {lr: 0.01}}
validation: {batches: 10}
trainer: {max_steps: 2, enable_progress_bar: false, log_every_n_steps: 1000}
"""
FIT, CHECK = ("fit", "--config=base.yaml"), ("check", "--config=base.yaml")


@pytest.fixture(autouse=True)
def _base():
    Path("base.yaml").write_text(BASE)


def test_a_prior_that_draws_from_an_array_is_noticed(capsys):
    assert main([*CHECK, "prior.name=simulators:FromArray"]) == 1
    assert "FAIL  unseen panel" in capsys.readouterr().out
    with pytest.warns(UserWarning, match="datasets are also in 10 batches of training"):
        main([*FIT, "prior.name=simulators:FromArray"])
    assert (
        json.loads(Path("run/criteria.json").read_text())["criteria"]["unseen"]["passed"] is False
    )
    assert main([*CHECK, "prior.name=simulators:Dice"]) == 0


def test_stored_simulations_are_judged_unseen_and_the_best_epoch_is_kept():
    data, parameters = simulators.noisy(np.random.default_rng(0), 120)
    np.savez("simulations.npz", data=data, parameters=parameters)
    words = "prior.name=stored", "prior.held_out_share=0.5", "prior.batch_size=40"
    prior = configure(*words).prior
    held = np.concatenate([batch.parameters for batch in prior.held_out()], axis=None)
    trained = np.unique([draw(prior, 0, i).parameters for i in range(20)])
    assert sorted([*held, *trained]) == sorted(parameters[:, 0])

    words = *FIT, *words, "steps_per_epoch=15", "trainer.max_steps=60"
    assert main(words) == 0
    gains = [event.value for event in EventAccumulator("run").Reload().Scalars("criteria/gain")]
    assert gains[3] < max(gains) - 0.5  # so few simulations are soon learned by heart
    assert criteria("run")["gain"] == pytest.approx(max(gains))
    assert pfnkit.validate("run").criteria[1].value == pytest.approx(max(gains))
    assert main([*words, "run_dir=broken", f"trainer.callbacks=[{parts.stop_after(55)}]"])
    assert main([*words, "run_dir=broken", "--resume"]) == 0
    assert weights_of("broken").equal(weights_of("run"))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (None, "not found"),
        ({"x": np.ones((50, 1)), "theta": np.ones((50, 1))}, "holds x, theta, but must"),
        ({"data": np.ones((50, 1)), "parameters": np.ones((40, 1))}, "differ along"),
        ({"data": np.ones((3, 1)), "parameters": np.ones((3, 1))}, "too few"),
        ({"data": np.array([{}])}, "no .npz file of numeric"),
    ],
)
def test_a_file_that_holds_no_simulations_gets_one_line(arrays, message, capsys):
    if arrays:
        np.savez("simulations.npz", **arrays)
    assert message in refusal(main, capsys, *FIT, "prior.name=stored")


def test_failed_simulations_are_dropped_and_counted_if_asked(capsys):
    failing = "prior.name=simulators:Failing"
    assert main([*FIT, failing]) == 0
    assert "a panel of 60 datasets, after dropping 20 that failed" in capsys.readouterr().out
    assert EventAccumulator("run").Reload().Scalars("train/failed")[0].value == 0.25
    assert main([*CHECK, failing]) == 0
    assert "after dropping 40 of 160" in capsys.readouterr().out
    assert main([*CHECK, failing, "prior.drop_failed=false"]) == 1
    assert "in a row failed" in refusal(main, capsys, *CHECK, failing, "prior.failures=8")


def test_known_is_kept_by_a_batch_that_still_unpacks_as_before():
    batch = ParameterBatch(1, parameters=2, known=3)
    for own in (copy.deepcopy(batch), pickle.loads(pickle.dumps(batch)), batch._replace(data=1)):
        assert (*own, own.known) == (1, 2, 3)


def test_a_table_network_learns_from_gaps_and_what_is_known_without_a_context(capsys):
    assert main([*CHECK, "prior.name=simulators:Hinted"]) == 0
    assert main([*CHECK, "prior.name=simulators:Hinted", "prior.has_gaps=false"]) == 1
    network = pfnkit.fit(simulators.Hinted(), "base.yaml", **{"trainer.max_steps": 180})
    empty = np.zeros((2, 0, 1)), np.zeros((2, 0)), [[[0.0], [np.nan]]] * 2
    means = network(*empty, known=[[-1], [1]]).mean.detach()
    np.testing.assert_allclose(means, [[-1, 1], [1, 3]], atol=0.4)
    assert criteria("run")["gain"] > 0.5
    with pytest.raises(InputError, match=r"needs known, of shape \(2, 1\)"):
        network(*empty)
    with pytest.raises(InputError, match="need `known`"):
        PFNRegressor("run").fit(np.eye(3), [1, 2, 3])


@pytest.mark.parametrize("head", ["mixture", "flow"])
def test_a_posterior_is_a_law_within_its_bounds_with_its_own_mean(head):
    prior = simulators.Shifted()
    torch.manual_seed(0)
    network = jitter(ParameterConfig(8, 2, 8, 1, head, transforms=1).build(prior), 0.1)
    batch = draw(prior, 0, 0)
    with torch.no_grad():
        law = network(batch.data[:1], batch.known[:1])
        grid = torch.cartesian_prod((torch.arange(2000) + 0.5) / 2000, torch.arange(1.0, 4))
        mass = law.log_prob(grid[:, None]).exp() / 2000
    assert mass.sum() == pytest.approx(1, abs=0.01)
    np.testing.assert_allclose(law.mean[0], (mass * grid).sum(0), atol=0.04)
    share, count = law.sample((2000,))[:, 0].T
    assert (0 <= share.min() < share.max() <= 1, count.unique().tolist()) == (True, [1, 2, 3])
    assert law.log_prob([[-0.01, 1], [0.5, 1.5], [0.5, 4]]).isneginf().all()
    with pytest.raises(InputError, match="parameter_bounds that hold every draw"):
        PosteriorLoss()(network, batch._replace(parameters=batch.parameters + 1))


def test_a_flow_learns_a_discrete_parameter_from_gappy_data():
    assert main([*CHECK, "prior.name=simulators:Shifted", "network.head=flow"]) == 0
    keys = {"trainer.max_steps": 100, "network.head": "flow", "network.transforms": 1}
    network = pfnkit.fit(simulators.Shifted(), "base.yaml", **keys)
    posterior = network([[[7.5], [np.nan], [7.5]]] * 2, known=[[4], [-2]])
    np.testing.assert_allclose(posterior.mean[:, 1], [1, 3], atol=0.2)
    assert criteria("run")["gain"] > 0.7  # the count alone is worth log 3


def test_a_one_sided_bound_survives_weight_averaging():
    parameters = np.random.default_rng(0).gamma(0.5, size=(200, 1))
    np.savez("simulations.npz", data=np.sin(parameters), parameters=parameters)
    words = "prior.name=stored", "prior.parameter_bounds=[[0,null]]", "prior.batch_size=8"
    assert (
        main([*FIT, *words, "trainer.callbacks=[EMAWeightAveraging]", "trainer.max_steps=3"]) == 0
    )
    assert pfnkit.load_network("run")([[0.1]]).sample((2000,)).min() > 0


def test_bounds_on_either_side_are_a_change_of_variables():
    bounds = torch.tensor([[1, 3], [1, np.inf], [-np.inf, 3], [-np.inf, np.inf]]).double()
    free = torch.linspace(-4, 4, 20).double().view(5, 4).requires_grad_()
    values = bounded(free, bounds)
    back, log_slopes = unbounded(values, bounds)
    torch.testing.assert_close(back, free)
    torch.testing.assert_close(-log_slopes, torch.autograd.grad(values.sum(), free)[0].log())


class Exact(torch.nn.Module):
    """The posterior of `Dice`."""

    def forward(self, data):
        chances = torch.arange(1, 4).double() / 4
        logits = torch.distributions.Binomial(2, chances).log_prob(2 * data)
        law = torch.distributions.Categorical(logits=logits)
        self.sample = lambda shape: law.sample(shape)[..., None] + 1
        self.log_prob = lambda faces: law.log_prob(faces[..., 0] - 1)
        return self


def test_the_criteria_pass_an_exact_discrete_posterior():
    report = ParameterValidation(40).judge(Exact(), simulators.Dice(), None)
    assert report.passed
    parameters = np.vstack([draw(simulators.Shifted(), 0, i).parameters for i in range(40)])
    assert prior_log_density(parameters).mean() == pytest.approx(-np.log(3), abs=0.05)


@pytest.mark.filterwarnings("error:.*outside the prior's range")
def test_a_prior_that_extrapolates_gets_no_warning_within_its_queries_range():
    pfnkit.fit(simulators.Forecast(), "base.yaml")
    x, y, x_query, _ = (field[0] for field in draw(simulators.Forecast(), 0, 0))
    fit = PFNRegressor("run", standardize=False).fit(x, y)
    fit.predict(x_query)
    with pytest.warns(UserWarning, match="outside the prior's range"):
        fit.predict(x_query + 5)
