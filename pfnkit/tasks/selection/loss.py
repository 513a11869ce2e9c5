"""A loss for each of the three heads. None depends on the units of x, y or the values."""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor, nn

from pfnkit.errors import require
from pfnkit.tasks.kinds import SelectionBatch, require_well_formed
from pfnkit.tasks.selection.network import Selection, cast, per_sd, standardizers


@dataclass(frozen=True)
class SelectionLoss:
    selection: float = 1.0
    values: float = 1.0
    predictive: float = 0.3
    drafts: float = 0.1  # the weight of each earlier layer's answer

    def __post_init__(self) -> None:
        weights = self.selection, self.values, self.predictive, self.drafts
        require(min(weights) >= 0, "weights must be at least 0")

    def __call__(self, network: nn.Module, batch: SelectionBatch) -> dict[str, Tensor]:
        answer = answer_to(network, require_well_formed(batch, SelectionBatch))
        batch, (size, n, p) = cast(batch, answer.values), batch.x_context.shape
        labels = batch.selected.to(answer.logits)
        # Errors shrink with n, and long tables should still count. The weights depend on the
        # context alone, so the best answer is still the posterior mean.
        weights = n**0.25 * standardizers(batch) / answer.value_unit

        def errors(logits: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
            """Sums over the terms, divided by p and not by d, since most pairs are easy."""
            entropy = F.binary_cross_entropy_with_logits(logits, labels, reduction="sum")
            squares = ((values - batch.values) * weights).square().sum()
            return entropy / (size * p), squares / (size * p)

        selection, values = errors(answer.logits, answer.values)
        per_y = per_sd(batch.y_context)  # a constant y has no unit, and so does not count
        log_density = answer.law.log_prob(batch.y_query) - per_y.where(per_y > 0, 1).log()
        predictive = -(log_density * (per_y > 0)).mean()
        loss = self.selection * selection + self.values * values + self.predictive * predictive
        for entropy, squares in (errors(*draft) for draft in answer.drafts):
            loss = loss + self.drafts * (self.selection * entropy + self.values * squares)
        return {"loss": loss, "selection": selection, "values": values, "predictive": predictive}


def answer_to(network: nn.Module, batch: SelectionBatch) -> Selection:
    answer: Selection = network(*batch[:3])
    require(
        answer.logits.shape == batch.selected.shape,
        f"the network answers for {answer.logits.shape[1]} terms, but the batch has "
        f"{batch.selected.shape[1]}; a prior must label pairs in every batch or in none",
    )
    return answer
