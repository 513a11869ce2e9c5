"""The three-term loss. Each term is a proper score, so its minimizer is the posterior's answer:

    predictive     -log q(y_query)        the posterior predictive
    selection      cross-entropy          the PIPs
    coefficients   squared error          the posterior means

Weights that depend on n and p alone change where a network spends its effort, not the minimizer.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from linear_pfn.prior.checks import check_within
from linear_pfn.training.batches import Batch
from pfnkit.errors import require


@dataclass(frozen=True)
class ThreeTermLoss:
    predictive: float = 1.0
    selection: float = 1.0
    coefficients: float = 1.0
    drafts: float = 0.0  # the weight of each earlier layer's estimate, relative to the last
    # Means over all d effects neglect wide tables, where most are plainly off, and long ones,
    # where errors are small. Balancing divides sums by p, and scales squared errors by sqrt(n).
    balanced: bool = False

    def __post_init__(self) -> None:
        check_within(self, "predictive", "selection", "coefficients", "drafts")
        require(self.predictive + self.selection + self.coefficients > 0, "all three weights are 0")

    def __call__(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        estimates, law = network(batch.tables)
        log_pip, coef = map(torch.stack, zip(*estimates, strict=True))  # (estimates, B, d)
        cross_entropy = -(batch.pip * log_pip + (1 - batch.pip) * (-log_pip.expm1()).log())
        squared_error = (coef - batch.coef).square()
        if self.balanced:
            per_predictor = batch.pip.shape[1] / batch.tables.p
            cross_entropy = cross_entropy * per_predictor
            squared_error = squared_error * per_predictor * batch.tables.n.sqrt().to(coef)

        selection, coefficients = cross_entropy.mean((1, 2)), squared_error.mean((1, 2))
        predictive = -law.log_prob(batch.y_query).mean()
        per_estimate = self.selection * selection + self.coefficients * coefficients
        total = per_estimate[-1] + self.drafts * per_estimate[:-1].sum()
        return {
            "loss": total + self.predictive * predictive,
            "predictive": predictive,
            "selection": selection[-1],
            "coefficients": coefficients[-1],
        }
