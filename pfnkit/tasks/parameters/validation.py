"""Criteria for a parameter prior: gain, simulation-based calibration, and headroom if it can.

In simulation-based calibration (Talts et al. 2018), the true value's rank among a posterior's draws
is uniform if the posterior is right. Each parameter is ranked, and so is the joint density, which
shows errors in how they depend on each other. The prior itself would pass, so the gain counts too.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from scipy import stats
from threadpoolctl import threadpool_limits
from torch import nn

from pfnkit.batches import PANEL_SEED, as_array, for_network
from pfnkit.criteria.likelihood import MIN_HEADROOM_NATS
from pfnkit.criteria.report import Criterion, Diagram, Report
from pfnkit.tasks.inputs import extras
from pfnkit.tasks.kinds import ParameterBatch
from pfnkit.tasks.panel import Panel, PanelValidation, exact_values
from pfnkit.tasks.parameters.scores import FromScores, discrete_columns, quantile_knots

_DRAWS = 127  # from each posterior, among which the truth is ranked
_MOST_ERROR = 0.03
_FEWEST = 50  # draws for each Gaussian that is fitted to the prior
_CHANCE = 1.95  # over the root of the datasets: what uniform ranks exceed once in 1,000 panels


@dataclass(frozen=True)
class ParameterValidation(PanelValidation):
    kind: ClassVar[type] = ParameterBatch

    def exact_nll(self, prior: Any, batch: ParameterBatch) -> np.ndarray:
        data, truth = map(as_array, batch)
        found = prior.exact(data, truth, **extras(batch, as_array))
        return -exact_values(found, truth.shape[:1], "exact(data, parameters)")

    def baseline_nll(self, batches: list[ParameterBatch]) -> np.ndarray:
        return -prior_log_density(np.vstack([as_array(batch.parameters) for batch in batches]))

    def report(self, network: nn.Module, panel: Panel) -> Report:
        by_batch = []
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(PANEL_SEED)
            for batch in panel.batches:
                data, truth = moved = for_network(batch, network)
                law = network(data, **extras(moved))
                draws, density = law.sample((_DRAWS,)), law.log_prob(truth)
                # Discrete draws can equal the truth, which then takes a random place among them.
                same, excess = draws == truth, (law.log_prob(draws) - density)[..., None]
                ties = torch.cat([same, same.all(2, keepdim=True) | (excess == 0)], 2)
                below = torch.cat([draws < truth, excess > 0], 2) & ~ties
                by_batch.append((-density, below.sum(0), ties.sum(0)))
        nll, counts, tied = (as_array(torch.cat(parts)) for parts in zip(*by_batch, strict=True))

        shares = (counts + (1 + tied) * np.random.default_rng(0).random(counts.shape)) / (
            _DRAWS + 1
        )
        names = [*(f"parameter {j}" for j in range(shares.shape[1] - 1)), "joint"]
        ranks = dict(zip(names, shares.T, strict=True))
        gain = panel.gain(nll, over="the prior", least=MIN_HEADROOM_NATS)
        criteria = [panel.headroom(nll, least=0.95), gain, _calibration(ranks)]
        curves = {name: (np.sort(own), np.linspace(0, 1, len(own))) for name, own in ranks.items()}
        diagram = Diagram("rank of the truth among the draws", "share of datasets below it", curves)
        return panel.report(nll, criteria, calibration=diagram)


def _calibration(ranks: dict[str, np.ndarray]) -> Criterion:
    """The largest Kolmogorov distance from the uniform law."""
    parts = {name: float(stats.kstest(own, "uniform").statistic) for name, own in ranks.items()}
    worst, most = max(parts.values()), max(_MOST_ERROR, _CHANCE / len(ranks["joint"]) ** 0.5)
    rule = f"<= {most:.3f} from uniform ranks, singly and jointly"
    return Criterion(name="calibration", value=worst, passed=worst <= most, rule=rule, parts=parts)


def prior_log_density(parameters: np.ndarray) -> np.ndarray:
    """At each of these draws (N, k): the discrete part's frequency, times the rest's density.

    It is fitted to the very draws, which errs in the prior's favour and so against the network.
    """
    discrete = discrete_columns(parameters)
    rest, total = np.delete(parameters, discrete, axis=1), np.zeros(len(parameters))
    groups = _groups(parameters[:, discrete]) if discrete else total.astype(int)
    is_sparse = groups.max() > len(groups) / 10  # so that a combination's frequency says little
    for own in [_groups(parameters[:, [j]]) for j in discrete] if is_sparse else [groups]:
        total += np.log(np.bincount(own)[own] / len(own))
    if not rest.size:
        return total
    density = _mixture_log_density(rest)
    for group in np.flatnonzero(np.bincount(groups) >= _FEWEST) if discrete else ():
        density[groups == group] = _mixture_log_density(rest[groups == group])
    return total + density


def _groups(rows: np.ndarray) -> np.ndarray:
    return np.unique(rows, axis=0, return_inverse=True)[1].ravel()


def _mixture_log_density(parameters: np.ndarray) -> np.ndarray:
    """By a Gaussian mixture over the draws' normal scores."""
    from sklearn.mixture import GaussianMixture

    transform, values = FromScores(quantile_knots(parameters)), torch.tensor(parameters)
    scores = transform.inv(values)
    sizes = [size for size in (1, 2, 4, 8) if size == 1 or _FEWEST * size <= len(scores)]
    with threadpool_limits(1):  # on so few numbers, threads only wait for each other
        fits = [GaussianMixture(size, random_state=0).fit(scores.numpy()) for size in sizes]
    best = min(fits, key=lambda fit: fit.bic(scores.numpy()))
    return (
        best.score_samples(scores.numpy()) - transform.log_abs_det_jacobian(scores, values).numpy()
    )
