"""Criteria for a parameter prior: gain, simulation-based calibration, and headroom if it can."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch
from torch import nn

from pfnkit.batches import PANEL_SEED, as_array, for_network
from pfnkit.tasks.kinds import ParameterBatch
from pfnkit.tasks.panel import PanelValidation, Solved, exact_values, losses
from pfnkit.tasks.parameters.scores import FromScores, quantile_knots

if TYPE_CHECKING:
    from pfnkit.criteria.posteriors import Posteriors

_DRAWS = 127  # from each posterior, among which the truth is ranked


@dataclass(frozen=True)
class ParameterValidation(PanelValidation):
    kind: ClassVar[type] = ParameterBatch

    def solve(self, prior: Any, batches: list[Any]) -> list[Solved]:
        truths = [as_array(batch.parameters) for batch in batches]
        ends = np.cumsum([len(own) for own in truths])[:-1]
        baselines, panel = np.split(-prior_log_density(np.vstack(truths)), ends), []
        for batch, truth, baseline in zip(batches, truths, baselines, strict=True):
            exact = np.full(len(truth), np.nan)
            if hasattr(prior, "exact"):
                found = prior.exact(as_array(batch.data), truth)
                exact = -exact_values(found, truth.shape[:1], "exact(data, parameters)")
            panel.append(
                Solved(batch, batch.data.shape[1] if batch.data.ndim == 3 else 1, exact, baseline)
            )
        return panel

    def outcome(self, network: nn.Module, panel: list[Solved]) -> Posteriors:
        from pfnkit.criteria.likelihood import Losses
        from pfnkit.criteria.posteriors import Posteriors

        nll, ranks = [], []
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(PANEL_SEED)
            for solved in panel:
                data, truth = for_network(solved.batch, network)
                law = network(data)
                draws, density = law.sample((_DRAWS,)), law.log_prob(truth)
                nll.append(as_array(-density))
                below = torch.cat([draws < truth, (law.log_prob(draws) > density)[..., None]], 2)
                ranks.append(as_array(below.sum(0)))
        counts = np.vstack(ranks)
        shares = (counts + np.random.default_rng(0).random(counts.shape)) / (_DRAWS + 1)
        return Posteriors(Losses(losses(panel, nll)), shares)


def prior_log_density(parameters: np.ndarray) -> np.ndarray:
    """At each of these draws (N, k), by a Gaussian mixture over their normal scores.

    It is fitted to the very draws, which errs in the prior's favour and so against the network.
    """
    from sklearn.mixture import GaussianMixture

    transform, values = FromScores(quantile_knots(parameters)), torch.tensor(parameters)
    scores = transform.inv(values)
    sizes = [size for size in (1, 2, 4, 8) if size == 1 or 50 * size <= len(scores)]
    fits = [GaussianMixture(size, random_state=0).fit(scores.numpy()) for size in sizes]
    best = min(fits, key=lambda fit: fit.bic(scores.numpy()))
    return (
        best.score_samples(scores.numpy()) - transform.log_abs_det_jacobian(scores, values).numpy()
    )
