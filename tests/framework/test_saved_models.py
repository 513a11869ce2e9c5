"""Weights that need no prior, and networks that leave Python."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from pfnkit import InputError, PFNClassifier, PFNRegressor, load_network
from pfnkit.cli import main
from pfnkit.scikit.estimators import _loaded
from support import ROOT

X = np.sin(np.arange(20)[:, None] * [1.0, 2.3])
Y = X[:, 0] * (1 + X[:, 1])
STORED = ROOT / "tests/stored"
# Each example's class, an edit that changes its units, and what a user asks of its weights.
USES = {
    "sine": (
        "SinePrior",
        ("rng.uniform(-1, 1", "rng.uniform(-9, 9"),
        lambda source: PFNRegressor(source).fit(X[:, :1], Y).predict(X[:3, 1:]),
    ),
    "logistic": (
        "LogisticPrior",
        ("x = rng.", "x = 9 * rng."),
        lambda source: PFNClassifier(source).fit(X, Y > 0).predict_proba(X[:3] / 2),
    ),
    "normal": (
        "NormalPrior",
        ("data[..., None]", "np.dstack([data, data])"),
        lambda source: load_network(source)(Y[None, :, None]).log_prob([[0.1, 0.9]]).tolist(),
    ),
    "outlier": (
        "OutlierPrior",
        ("class OutlierPrior", "class Renamed"),
        lambda source: load_network(source)(X[None], Y[None]).logits.tolist(),
    ),
}


@pytest.mark.filterwarnings("ignore:The network may be inaccurate")
@pytest.mark.parametrize("name", USES)
def test_weights_answer_the_same_after_the_prior_is_edited_and_deleted(name, monkeypatch, tmp_path):
    (prior, edit, use), file = USES[name], Path(f"my_{name}.py")
    text = (ROOT / f"examples/{name}_prior.py").read_text()
    assert edit[0] in text
    file.write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("mine.yaml").write_text(f"prior: {{name: my_{name}.{prior}, batch_size: 4}}")
    tiny = "network.blocks=1", "validation.batches=1", "trainer.max_steps=1", "trainer.logger=false"
    assert main(["fit", "--config=mine.yaml", "run_dir=run", *tiny]) == 0
    expected = use("run")
    for change in (lambda: file.write_text(text.replace(*edit)), file.unlink):
        change()
        sys.modules.pop(file.stem, None)
        _loaded.cache_clear()
        for source in ("run", "run/last.ckpt"):
            np.testing.assert_array_equal(use(source), expected)
        assert file.stem not in sys.modules
    assert main(["validate", "run"]) == 2  # which alone needs the prior


def format_2_answers():
    data = np.array([[[0.3], [np.nan], [1.4]]])
    posterior = load_network(STORED / "v2-flow")(data, known=[[0.5]])
    predictions = PFNRegressor(STORED / "v2-sine").fit(X[:, :1], Y).predict(X[:3, 1:])
    return [*posterior.log_prob([[0.4, 1], [0.9, 2]]).tolist(), *predictions.tolist()]


def test_stored_weights_of_format_2_answer_as_they_did():
    expected = json.loads((STORED / "v2-answers.json").read_text())
    np.testing.assert_allclose(format_2_answers(), expected, atol=1e-5)
    kept = (load_network(STORED / own).state_dict() for own in ("v2-sine", "v2-sine/last.ckpt"))
    torch.testing.assert_close(*kept)
    with pytest.raises(InputError, match="are for a ParameterBatch"):
        PFNRegressor(STORED / "v2-flow").fit(X, Y)


class Asking(nn.Module):
    def __init__(self, network, question):
        super().__init__()
        self.network, self.question = network, question

    def forward(self, x):
        return self.question(self.network, x, x[..., 0].sin())


QUESTIONS = {
    "v1-gp": lambda network, x, y: network(x, y, x[:, :3] / 2).mean,
    "v1-labels": lambda network, x, y: network(x, y > 0, x[:, :3] / 2, 3).probs,
    "v1-parameters": lambda network, x, y: network(y[..., None]).log_prob(x[:, 0].abs()),
    "v1-selection": lambda network, x, y: network(x, y, x[:, :3]).probabilities,
}


@pytest.mark.parametrize("run", QUESTIONS)
def test_a_built_in_network_exports(run):
    module, x = Asking(load_network(STORED / run), QUESTIONS[run]), torch.tensor(X[None])
    exported = torch.export.export(module, (x,)).module()
    torch.testing.assert_close(exported(x.cos()), module(x.cos()))
