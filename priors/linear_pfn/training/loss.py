"""The three-term loss. Each term is a proper score, so its minimizer is the posterior's answer:

    predictive     -log q(y_query)        the posterior predictive
    selection      cross-entropy          the PIPs
    coefficients   squared error          the posterior means

Weights that depend on n and p alone change where a network spends its effort, not the minimizer.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from linear_pfn.engines.networks.engine import LOSSES
from linear_pfn.model.ranges import check_within
from linear_pfn.training.question_scores import question_scores
from linear_pfn.training.simulate.batches import Batch
from linear_pfn.training.simulate.question_batches import QuestionBatch
from pfnkit.errors import require

_LONG = 2000  # rows, past which a table's errors gain no more weight


@dataclass(frozen=True)
class ThreeTermLoss:
    predictive: float = 1.0
    selection: float = 1.0
    coefficients: float = 1.0
    drafts: float = 0.0  # the weight of each earlier layer's estimate, relative to the last
    # Means over all d effects neglect wide tables, where most are plainly off, and long ones,
    # where errors are small. Balancing divides sums by p, and scales squared errors by sqrt(n).
    # A dataset's error e counts as log(1 + e): the same as a rule, but no outlier owns its batch.
    balanced: bool = False

    def __post_init__(self) -> None:
        check_within(self, "predictive", "selection", "coefficients", "drafts")
        require(len(self.switched_off()) < 3, "all three weights are 0")

    def __call__(self, network: nn.Module, batch: Batch | QuestionBatch) -> dict[str, Tensor]:
        if isinstance(batch, QuestionBatch):
            terms = question_scores(network, batch, self.balanced)
        else:
            terms = _scores(network, batch, self.balanced)
        terms = {name: term for name, term in terms.items() if name not in self.switched_off()}
        weighted = [
            getattr(self, name) * (term[-1] + self.drafts * term[:-1].sum())
            for name, term in terms.items()
        ]
        return {"loss": torch.stack(weighted).sum(), **{name: t[-1] for name, t in terms.items()}}

    def switched_off(self) -> frozenset[str]:
        """The terms with weight 0. What they would have trained is not to be used or judged."""
        return frozenset(name for name in LOSSES if getattr(self, name) == 0)


def _scores(network: nn.Module, batch: Batch, balanced: bool) -> dict[str, Tensor]:
    """Each term, by estimate."""
    estimates, law = network(batch.inputs)
    log_pip, coef = map(torch.stack, zip(*estimates, strict=True))  # (estimates, B, d)
    cross_entropy = -(batch.pip * log_pip + (1 - batch.pip) * (-log_pip.expm1()).log())
    squared_error = (coef - batch.coef).square().mean(2)  # (estimates, B)
    if balanced:
        per_predictor = batch.pip.shape[1] / batch.inputs.p
        cross_entropy = cross_entropy * per_predictor
        length = batch.inputs.n[:, 0].clamp(max=_LONG).sqrt().to(coef)
        squared_error = (squared_error * per_predictor * length).log1p()
    return {
        "selection": cross_entropy.mean((1, 2)),
        "coefficients": squared_error.mean(1),
        "predictive": -(law.log_prob(batch.y_query) * batch.is_drawn[:, None]).mean()[None],
    }
