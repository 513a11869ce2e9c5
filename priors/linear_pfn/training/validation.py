"""The paper's six criteria for a network on a panel."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from torch import nn

from linear_pfn.networks.interface import infer
from linear_pfn.posterior.predictive import StudentTMixture
from linear_pfn.training.batches import LinearPrior
from linear_pfn.training.panel import Panel, Slice
from pfnkit import Report

if TYPE_CHECKING:  # inference reads this section too, and must not load Lightning or torchmetrics
    from lightning import Callback

    from pfn_callbacks.comparison import Comparison


@dataclass(frozen=True)
class PanelValidation(Panel):
    """The `validation` section: the panel of every epoch. `judge` always uses the full one."""

    def callbacks(self, prior: LinearPrior) -> list[Callback]:
        from pfn_callbacks.callback import CriteriaCallback

        panel = Panel(self.rows, self.predictors, self.datasets)
        slices = cache(lambda: list(_with_progress(panel, prior)))
        return [CriteriaCallback(lambda network: compare(network, slices(), str(panel)))]

    def judge(self, network: nn.Module, prior: LinearPrior, datasets: int | None) -> Report:
        panel = Panel() if datasets is None else Panel(datasets=datasets)
        return compare(network, _with_progress(panel, prior), str(panel)).report()


def compare(network: nn.Module, slices: Iterable[Slice], panel: str) -> Comparison:
    """Run the network over a panel, in float64 as the estimator does."""
    from pfn_callbacks.comparison import Comparison
    from pfn_callbacks.selection import Effects

    network = copy.deepcopy(network).double().eval()
    ranks, effects, nlls = [], [], defaultdict(list)
    for cell, tables, y_query, active, exact in slices:
        pip, coef, law = infer(network, tables)
        predictive = StudentTMixture.single(*law)
        ranks.append(predictive.cdf(y_query.ravel()))
        if exact is not None:
            nll = -predictive.logpdf(y_query.ravel()).reshape(y_query.shape).mean(axis=1)
            nlls[cell].append(np.column_stack([nll, exact.nll, exact.marginal_nll]))
            is_main = np.broadcast_to(np.arange(pip.shape[1]) < tables.p, pip.shape)
            effects.append([a.ravel() for a in (active, is_main, pip, exact.pip, coef, exact.coef)])
    return Comparison(
        panel=panel,
        nll={cell: tuple(np.vstack(parts).mean(axis=0)) for cell, parts in nlls.items()},
        ranks=np.concatenate(ranks),
        effects=Effects(*map(np.concatenate, zip(*effects, strict=True))),
    )


def _with_progress(panel: Panel, prior: LinearPrior) -> Iterable[Slice]:
    from tqdm import tqdm

    with tqdm(total=len(panel), desc="Panel", unit=" datasets", leave=False, disable=None) as bar:
        for piece in panel.slices(prior):
            yield piece
            bar.update(len(piece.y_query))
