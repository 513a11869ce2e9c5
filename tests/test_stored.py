"""Runs that version 1 of each format stored. They must open, and answer the same, for ever."""

import json
import shutil

import numpy as np
import pytest
import torch

from linear_pfn import LinearPFN
from pfnkit import load_network
from pfnkit.cli import main
from pfnkit.formats.network import load_weights
from support import ROOT, configure

STORED = ROOT / "tests/stored"
TASKS = ["v1-labels", "v1-parameters", "v1-selection", "v1-tabular"]
each_run = pytest.mark.parametrize("run", ["v1-effect", "v1-cells", "v1-gp", "v1-term", *TASKS])


def answers(run):
    x = np.sin(np.arange(40)[:, None] * [1.0, 2.3, 0.7])
    y = x[:, 0] * (1 + x[:, 1]) + np.cos(5.0 * np.arange(40))
    if run.endswith("parameters"):
        return load_network(STORED / run)(y[None, :, None]).log_prob([[0.1, 0.9]]).tolist()
    if run.endswith("selection"):
        own = load_network(STORED / run)(x[None], y[None], x[None, :3] / 2)
        return torch.cat([own.probabilities, own.values, own.law.log_prob(0.3)], 1)[0].tolist()
    if run in TASKS:
        law = load_network(STORED / run)(x[None, :, :2], y[None] > 0, x[None, :3, :2] / 2, 3)
        return law.probs[0].tolist()
    if run.endswith("gp"):
        law = load_network(STORED / run)(x[None] ** 2, y[None], x[None, :3] / 2)
        return law.log_prob(0.3)[0].tolist()
    fit = LinearPFN("pfn", weights=STORED / run, robust=False).fit(x, y)
    return [*fit.pip_, *fit.coef_, *fit.predict_dist(x[:3]).logpdf(0.3)]


@each_run
def test_stored_weights_answer_as_they_did(run):
    own = STORED / run / "answers.json"
    expected = json.loads((own if own.exists() else STORED / "answers.json").read_text())[run]
    np.testing.assert_allclose(answers(run), expected, atol=1e-5)


@each_run
def test_a_stored_run_resumes_from_its_own_config(run):
    shutil.copytree(STORED / run, "run")
    assert configure("run/config.yaml") == load_weights("run")[1]
    assert main(["fit", "--config=run/config.yaml", "trainer.max_steps=32", "--resume"]) == 0
    assert torch.load("run/last.ckpt", weights_only=True)["global_step"] == 32
