import json
from pathlib import Path

import numpy as np
import pytest

from linear_pfn import LinearPFN
from linear_pfn.cli import main as select
from pfnkit import InputError
from pfnkit.cli import main
from pfnkit.config.schema import leaves
from support import ROOT, configure, table

BASES = {
    "pair": ["linearpfn"],
    "effect": ["linearpfn_effect"],
    "cells": ["linearpfn_paper", "paper_cpu"],
}
CHANGED_KEY = {
    "adamw_only": "optimizer.muon.enabled",
    "binary_labels": "prior.label_sweeps",
    "no_coefficient_loss": "loss.coefficients",
    "no_predictive_loss": "loss.predictive",
    "no_row_products": "network.row_products",
}
CASES = [(b, a) for b in BASES for a in CHANGED_KEY if b == "cells" or a != "no_row_products"]


def train(base, ablation):
    """The criteria that do not apply."""
    configs = [f"--config={name}" for name in (*BASES[base], "smoke", f"ablations/{ablation}.yaml")]
    assert main(["fit", *configs, "run_dir=run", "trainer.max_steps=2", "threads=1"]) == 0
    criteria = json.loads(Path("run/criteria.json").read_text())["criteria"]
    return [name for name, criterion in criteria.items() if criterion["passed"] is None]


def test_every_ablation_is_listed_here():
    assert {path.stem for path in (ROOT / "configs/ablations").iterdir()} == CHANGED_KEY.keys()


@pytest.mark.parametrize(("base", "ablation"), CASES)
def test_an_ablation_changes_one_thing(base, ablation):
    full, ablated = (dict(leaves(configure(*BASES[base], *a).to_dict())) for a in ([], [ablation]))
    assert {key for key in full if full[key] != ablated[key]} == {"run_dir", CHANGED_KEY[ablation]}


@pytest.mark.parametrize(("base", "ablation"), [c for c in CASES if "loss" not in c[1]])
def test_with_all_losses_all_criteria_apply(base, ablation):
    assert train(base, ablation) == []


@pytest.mark.parametrize("base", BASES)
def test_without_the_predictive_loss(base, capsys):
    assert train(base, "no_predictive_loss") == ["headroom", "coverage"]
    capsys.readouterr()
    main(["validate", "run", "validation.rows=[32]", "validation.predictors=[3]"])
    assert capsys.readouterr().out.count("not applicable: loss.predictive is 0") == 2

    x, y = table(0)
    with pytest.warns(UserWarning, match=r"loss\.predictive=0"):
        fit = LinearPFN(weights="run").fit(x, y)
    with pytest.raises(InputError, match=r"loss\.predictive=0"):
        fit.predict_dist(x)
    assert np.isfinite(LinearPFN("exact", weights="run").fit(x, y).predict_dist(x[:1]).cdf(0))


@pytest.mark.parametrize("base", BASES)
def test_without_the_coefficient_loss(base, capsys):
    assert train(base, "no_coefficient_loss") == ["coef_r"]
    x, y = table(0, p=2)
    with pytest.warns(UserWarning, match=r"loss\.coefficients=0"):
        fit = LinearPFN(weights="run").fit(x, y)
    assert np.isnan(fit.coef_).all()
    assert np.isfinite([*fit.pip_, *fit.predict(x)]).all()

    np.savetxt("data.csv", np.column_stack([x, y]), delimiter=",", header="a,b,y", comments="")
    capsys.readouterr()
    assert select(["select", "data.csv", "--target=y", "--weights=run", "--json"]) == 0
    out, err = capsys.readouterr()
    assert [effect["coef"] for effect in json.loads(out)["effects"]] == [None] * 3
    assert "loss.coefficients=0" in err
