import copy

import pytest
import torch
from torch import nn

from pfnkit.config.run import MuonConfig, OptimizerConfig
from pfnkit.training.optimizer import MuonAdamW, orthogonalize, rate_factor


class Network(nn.Sequential):
    def __init__(self):
        torch.manual_seed(0)
        super().__init__(nn.Linear(3, 8), nn.Linear(8, 16), nn.Linear(16, 8), nn.Linear(8, 1))

    def hidden_matrices(self):
        return [self[1].weight, self[2].weight]


def train(network, optimizers):
    generator = torch.Generator().manual_seed(1)
    for _ in range(5):
        for parameter in network.parameters():
            parameter.grad = torch.randn(parameter.shape, generator=generator)
        for optimizer in optimizers:
            optimizer.step()


@pytest.mark.parametrize("muon", [True, False])
def test_steps_like_torchs_own_optimizers(muon):
    start = Network()
    ours, theirs = copy.deepcopy(start), copy.deepcopy(start)
    train(ours, [MuonAdamW(ours, OptimizerConfig(muon=MuonConfig(enabled=muon)))])

    hidden = set(theirs.hidden_matrices()) if muon else set()
    groups = [
        {"params": [p], "weight_decay": 0.01 * (p.ndim == 2)}
        for p in theirs.parameters()
        if p not in hidden
    ]
    muons = [torch.optim.Muon([p], lr=0.02, momentum=0.96, weight_decay=0.1) for p in hidden]
    train(theirs, [torch.optim.AdamW(groups, lr=0.001), *muons])

    for a, b, before in zip(*(n.parameters() for n in (ours, theirs, start)), strict=True):
        tolerance = 0.03 if b in hidden else 1e-5  # torch's Muon works in bfloat16
        assert (a - b).norm() <= tolerance * (b - before).norm()


@pytest.mark.parametrize("shape", [(2, 8, 24), (2, 24, 8)])
def test_orthogonalize_approaches_the_polar_factor(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    u, _, v = torch.linalg.svd(matrices, full_matrices=False)
    core = u.mT @ orthogonalize(matrices, 5) @ v.mT
    values = core.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(core, values.diag_embed(), atol=1e-4, rtol=0)
    assert (values - 1).abs().max() < 0.35


def test_schedules():
    cosine = OptimizerConfig(warmup_steps=10)
    linear = OptimizerConfig(warmup_steps=10, decay="linear", decay_share=0.5)
    steps = (0, 9, 60, 85, 110)
    assert [rate_factor(s, 110, cosine) for s in steps] == pytest.approx(
        [0.1, 1, 0.5, 0.1464466, 0]
    )
    assert [rate_factor(s, 110, linear) for s in steps] == pytest.approx([0.1, 1, 1, 0.5, 0])
