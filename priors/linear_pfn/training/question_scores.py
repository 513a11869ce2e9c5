"""The three terms of the loss for the term network, each as a score by layer.

Each has helpers: the scales c and s2 and the network's own error go with selection, and the
coefficients are scored by a Gaussian's log density, which also trains their intervals.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linear_pfn.engines.networks.term import heads
from linear_pfn.training.networks.term_network import Draft, Index
from linear_pfn.training.simulate.question_batches import QuestionBatch

_HELPERS = 0.01  # their weight
_FAR = 16  # squared sd, past which a coefficient's error counts ever less
_NEGLIGIBLE = 0.002  # an error in a PIP
_HARD = 0.1  # a dataset with this error counts half


def question_scores(network: nn.Module, batch: QuestionBatch, balanced: bool) -> dict[str, Tensor]:
    index, drafts = network(batch.given.cases)
    errors, tokens = [_expected_error(draft, index) for draft in drafts], index.dataset.bincount()
    weight = 1 / tokens / len(tokens)  # (B,) of each of a dataset's tokens
    if balanced:
        # The expected error depends on the data alone, so this too leaves the minimizer as it is.
        weight = weight * tokens.sqrt() / (1 + errors[-1].detach() / _HARD)

    selection = [
        _selection(own, index, batch, weight) + _HELPERS * _self_knowledge(own, index, batch, error)
        for own, error in zip(drafts, errors, strict=True)
    ]
    return {
        "selection": torch.stack(selection),
        "coefficients": torch.stack([_coefficients(d, index, batch, weight) for d in drafts]),
        "predictive": _predictive(drafts[0], batch)[None],
    }


def _selection(draft: Draft, index: Index, batch: QuestionBatch, weight: Tensor) -> Tensor:
    label = batch.pips.mean(1).to(draft.log_pip)
    entropy = -(label * draft.log_pip + (1 - label) * (-draft.log_pip.expm1()).log())
    df = batch.df.clamp(max=1e6)
    apart = (draft.log_c - batch.log_c) ** 2 + (draft.log_noise - batch.log_noise) ** 2 * df / 4
    return (entropy * weight[index.dataset]).sum() + _HELPERS * apart.log1p().mean()


def _coefficients(draft: Draft, index: Index, batch: QuestionBatch, weight: Tensor) -> Tensor:
    dataset = index.dataset[index.token]
    log_variance = draft.log_variance + draft.log_noise.detach()[dataset]
    squares = (batch.variance + (batch.mean - draft.mean) ** 2) / log_variance.exp()
    # Less that of the labels' own law, which is a constant.
    spread = log_variance - (batch.variance + log_variance.detach().exp() / 100).log()
    score = spread + squares - F.relu(squares - _FAR) + _FAR * (squares / _FAR).clamp(min=1).log()
    width = index.token.bincount()[index.token]
    return (batch.share * (score - 1) / 2 * weight[dataset] / width).sum()


def _expected_error(draft: Draft, index: Index) -> Tensor:
    """As `heads.expected_error`, (B,)."""
    powers = torch.zeros_like(draft.overall[:, 0])
    powers = powers.index_add(0, index.dataset, (4 * draft.log_errors).exp())
    return (powers.log() / 4 + draft.overall[:, heads.OVERALL_ERROR]).exp()


def _self_knowledge(draft: Draft, index: Index, batch: QuestionBatch, expected: Tensor) -> Tensor:
    """An exponential law's log score, whose minimizer is the mean error.

    Two chains err independently, so the product of the gaps to both leaves their errors out. The
    largest of many such is too high. The gap to one chain, at the term that is furthest from the
    other, is too low. Their mean is the target.
    """
    gaps = draft.log_pip.detach().exp()[:, None] - batch.pips.to(expected)  # (N, 2)
    errors = gaps.prod(1, keepdim=True).relu().sqrt()
    is_furthest = gaps.abs() == _largest(gaps.abs(), index)[index.dataset]
    confirmed = is_furthest * gaps.sign() * gaps.flip(1)
    largest = (_largest(errors, index) + _largest(confirmed, index)).mean(1) / 2 + _NEGLIGIBLE
    by_term = draft.log_errors + (errors[:, 0] + _NEGLIGIBLE) / draft.log_errors.exp()
    return (expected.log() + largest / expected).mean() + by_term.mean()


def _largest(values: Tensor, index: Index) -> Tensor:
    """Within each dataset, and at least 0: (N, k) to (B, k)."""
    floor = values.new_zeros(int(index.dataset[-1]) + 1, values.shape[1])
    return floor.scatter_reduce(0, index.dataset[:, None].expand_as(values), values, "amax")


def _predictive(draft: Draft, batch: QuestionBatch) -> Tensor:
    """As `TermPosterior.predictive`, but around the model average's mean."""
    stretch, tail = draft.overall.T[[heads.STRETCH, heads.TAIL], :, None]
    room = (batch.leverage / (1 + batch.leverage)).sqrt()
    log_scale = (draft.log_noise.detach()[:, None] + batch.leverage.log1p()) / 2 + room * stretch
    df = 2 + 1 / (1 / batch.df[:, None] + room**4 * F.softplus(tail - 2))
    # A NaN must get through, so that training can name the batch that caused it.
    law = torch.distributions.StudentT(df.nan_to_num(1.0), 0, log_scale.exp(), validate_args=False)
    scores = -law.log_prob(batch.residuals) - batch.log_noise[:, None] / 2
    return (scores.clamp(max=_FAR) * batch.is_drawn[:, None]).mean()
