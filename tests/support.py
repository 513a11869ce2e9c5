"""What several test files need."""

import json
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from linear_pfn import LinearPFN, LinearPFNClassifier
from linear_pfn.cli import main as select_main
from linear_pfn.model.names import position_names
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import summarize
from linear_pfn.model.terms import Terms, z_score
from pfnkit import load_network
from pfnkit.config.layering import merge_layers
from pfnkit.config.run import Config

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
# For tests of the paper's model, or of one change to it.
paper = partial(LinearPFN, robust=False)
paper_classifier = partial(LinearPFNClassifier, robust=False)
# A few steps of a tiny network on narrow tables.
TINY = (
    "run_dir=run",
    "steps_per_epoch=3",
    "threads=1",
    "trainer.max_epochs=2",
    "trainer.accelerator=cpu",
    "trainer.enable_progress_bar=false",
    "network.width=8",
    "network.layers=2",
    "prior.predictors=[2,5]",
    "validation.datasets=20",
)
FIT = ("fit", "--config", "linearpfn_effect", "--config", "smoke", *TINY)


def singles(p, pairs, always=()):
    return Terms.singles(position_names(p), pairs, always)


QUESTIONS = {
    "open": Terms.every(5),
    "always": singles(4, combinations(range(4), 2), always=(1, 3)),
    "none": singles(6, ()),
    "moderator": singles(5, ((0, 2), (1, 2), (2, 3), (2, 4))),
    "both": singles(6, ((0, 1), (0, 5), (1, 2), (3, 4)), always=(0,)),
}


def problem_of(x, y, prior=None, terms=None):
    """By default with all pairs, under the paper's prior."""
    return summarize(terms or Terms.every(x.shape[1]), prior or ModelPrior(), [x], y)


def configure(*words):
    """A Config from config names and key=value overrides."""
    files = [word for word in words if "=" not in word]
    return Config.from_dict(merge_layers(files, [word for word in words if "=" in word]))


def weights_of(run_dir):
    return torch.cat([parameter.flatten() for parameter in load_network(run_dir).parameters()])


def table(seed, n=80, p=4):
    """Correlated z-scored predictors, and an outcome with two main effects and their product."""
    rng = np.random.default_rng(seed)
    x = z_score(rng.standard_normal((n, p)) + 0.8 * rng.standard_normal((n, 1)))
    return x, 0.3 + 0.4 * x[:, 0] - 0.2 * x[:, -1] * (1 - x[:, 0]) + 0.7 * rng.standard_normal(n)


def outcomes(family, n=200, p=4):
    """Such predictors and effects, with an outcome of any family."""
    rng, (x, y) = np.random.default_rng(1), table(0, n, p)
    eta = 0.3 + 0.6 * x[:, 0] - 0.3 * x[:, -1] * (1 - x[:, 0])
    noise = rng.gamma(2, 0.5, n) if family == "negative_binomial" else 1
    if family == "binomial":
        return x, 1.0 * (rng.logistic(size=n) < 1.5 * eta)
    return x, y if family == "gaussian" else 1.0 * rng.poisson(noise * np.exp(eta))


def named_table(n=150):
    """The same with three named predictors, in units far from z-scores."""
    x, y = table(0, n, p=3)
    return pd.DataFrame(x * [10, 1, 30] + [40, 0, 200], columns=["age", "dose", "cost"]), 5 * y + 9


def survey():
    """A small table with the outcome "score", which it also saves as clean.csv."""
    x, y = table(0, n=60, p=3)
    frame = pd.DataFrame(x, columns=["age", "größe", "hours"]).assign(score=y).round(3)
    frame.to_csv("clean.csv", index=False)
    return frame


def select(capsys, path, *options):
    """What `select --json` prints."""
    assert select_main(["select", path, "--target", "score", "--json", *options]) == 0
    return json.loads(capsys.readouterr().out)


def without_pictures(monkeypatch):
    """For a test of a report's text, since drawing takes most of a page's time."""
    monkeypatch.setattr("linear_pfn.reports.page._drawn", lambda *_: "data:,")


_CLEAN_EFFECTS = {}  # by the file's contents, which many tests share


def assert_clean_result(capsys, path, *options):
    found, clean = select(capsys, path, *options), Path("clean.csv").read_bytes()
    if clean not in _CLEAN_EFFECTS:
        _CLEAN_EFFECTS[clean] = pd.DataFrame(select(capsys, "clean.csv")["effects"])
    pd.testing.assert_frame_equal(pd.DataFrame(found["effects"]), _CLEAN_EFFECTS[clean])
    return found


def uses(result):
    return {use["column"]: use for use in result["account"]["columns"]}


def jitter(network, size=0.05):
    """Move every weight, since output layers that start at zero hide what comes before them."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += size * torch.randn(parameter.shape, generator=generator)
    return network


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def refusal(main, capsys, *argv):
    """The one line with which a command refuses its input."""
    capsys.readouterr()
    status = main([str(word) for word in argv])
    out, err = capsys.readouterr()
    assert (status, out, err.count("\n")) == (2, "", 1), err
    return err


def saved_step(run_dir="run"):
    return torch.load(f"{run_dir}/last.ckpt", weights_only=True)["global_step"]


def criteria(run_dir):
    report = json.loads(Path(run_dir, "criteria.json").read_text())
    return {name: criterion["value"] for name, criterion in report["criteria"].items()}
