"""Every network on other devices and in bf16. The tests marked `gpu` skip without CUDA."""

import numpy as np
import pytest
import torch
from lightning.pytorch.utilities import move_data_to_device

from pfnkit.batches import draw
from pfnkit.cli import main
from pfnkit.training.optimizer import MuonAdamW
from support import ROOT, configure, jitter, weights_of

RECIPES = {
    "effect": ["linearpfn_effect", "prior.predictors=[2,6]"],
    "pair": ["linearpfn", "prior.predictors=[2,6]", "prior.rows=[20,60]"],
    "term": ["linearpfn_term", "prior.batch_size=4"],
    "cells": ["linearpfn_paper", "paper_cpu"],
    "regression": ["gp_pfn"],
    "rows": ["tabular_pfn", "prior.batch_size=2"],
    "labels": [f"{ROOT}/examples/logistic.yaml", "prior.batch_size=2"],
    "parameters": [f"{ROOT}/examples/normal.yaml", "prior.batch_size=8"],
    "selection": [f"{ROOT}/examples/outliers.yaml", "prior.batch_size=2"],
}
pytestmark = pytest.mark.parametrize("recipe", RECIPES)


def set_up(recipe):
    config = configure(*RECIPES[recipe])
    torch.manual_seed(0)
    return config, jitter(config.network.build(config.prior)), draw(config.prior, 0, 0)


def test_no_tensor_is_made_on_the_default_device(recipe):
    """With another default, such a tensor clashes with the network as it would on a GPU."""
    config, network, batch = set_up(recipe)
    expected = config.loss(network, batch)["loss"].item()
    with torch.device("meta"):
        loss = config.loss(network, batch)["loss"]
    assert loss.item() == expected


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_bf16_gives_nearly_the_same_loss_and_a_finite_step(recipe, device):
    config, network, batch = set_up(recipe)
    expected = config.loss(network, batch)["loss"].item()
    with torch.autocast(device, torch.bfloat16):
        loss = config.loss(network.to(device), move_data_to_device(batch, device))["loss"]
    assert loss.dtype != torch.bfloat16
    assert loss.item() == pytest.approx(expected, rel=1e-3 if recipe == "effect" else 0.02)
    loss.backward()
    MuonAdamW(network, config.optimizer).step()
    assert all(parameter.isfinite().all() for parameter in network.parameters())


@pytest.mark.gpu
def test_cuda_trains_like_the_cpu(recipe):
    words = [word if "=" in word else f"--config={word}" for word in RECIPES[recipe]]
    words += ["workers=0", "optimizer.warmup_steps=1"]
    words += ["trainer.limit_val_batches=0"]
    for run_dir, device, steps in (("start", "cpu", 0), ("cpu", "cpu", 5), ("cuda", "cuda", 5)):
        options = (
            f"run_dir={run_dir}",
            f"trainer.accelerator={device}",
            f"trainer.max_steps={steps}",
        )
        assert main(["fit", *words, *options]) == 0
    moves = [(weights_of(run) - weights_of("start")).detach() for run in ("cpu", "cuda")]
    assert np.corrcoef(moves)[0, 1] > 0.9
