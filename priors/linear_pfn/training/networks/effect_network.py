"""The effect network's parameters. `engines/networks/effect.py` has what it does with them."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from linear_pfn.engines.networks import effect
from linear_pfn.engines.networks.inputs import Answer, Inputs
from linear_pfn.engines.networks.layout import Shape, layout
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.ranges import check_within
from linear_pfn.training.networks import tensors
from linear_pfn.training.simulate.batches import LinearPrior


@dataclass(frozen=True)
class EffectConfig:
    width: int = 48
    layers: int = 6

    def __post_init__(self) -> None:
        check_within(self, "width", "layers", low=1)

    def build(self, prior: LinearPrior) -> "EffectNetwork":
        prior.require_batches_for("effect")
        return EffectNetwork(self, prior.model)


class EffectNetwork(nn.ModuleDict):
    needs_float64 = True  # for its linear solves

    def __init__(self, config: EffectConfig, prior: ModelPrior) -> None:
        super().__init__(_module(layout(config.width, config.layers)))
        self.config, self.prior = config, prior

    def forward(self, inputs: Inputs) -> Answer:
        like = next(self.parameters())
        inputs = Inputs._make([*(x.to(like.device, torch.float64) for x in inputs[:-1]), None])
        with torch.autocast(like.device.type, enabled=False):
            estimates, (df, loc, scale) = effect.forward(
                tensors, dict(self), self.prior, inputs, like
            )
        # A NaN must get through, so that training can name the batch that caused it.
        law = torch.distributions.StudentT(df.nan_to_num(1.0), loc, scale, validate_args=False)
        return Answer(estimates, law)

    def runner(self) -> effect.EffectRunner:
        state = {name: tensor.numpy(force=True) for name, tensor in self.state_dict().items()}
        return effect.EffectRunner(self.prior, state, self.config.width, self.config.layers)

    def hidden_matrices(self) -> list[Tensor]:
        """For Muon: the layers' maps between hidden states, without their inputs and outputs."""
        return [
            parameter
            for name, parameter in self["layers"].named_parameters()
            if parameter.ndim == 2 and not name.endswith(("read.weight", "out.weight"))
        ]


def _module(node: Any) -> Any:
    if not isinstance(node, Shape):
        return nn.ModuleDict({key: _module(child) for key, child in node.items()})
    linear = tensors.Linear(node.inputs, node.outputs)
    if node.starts_at_zero:
        nn.init.zeros_(linear.weight)
        nn.init.zeros_(linear.bias)
    return linear
