"""The paper's six criteria for a network on a panel."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from linear_pfn.training.batches import LinearPrior
from linear_pfn.training.loss import ThreeTermLoss
from linear_pfn.training.panel import Panel, Slice
from pfnkit import Report

if TYPE_CHECKING:  # `load_network` reads this section too, and must not load Lightning
    from lightning import Callback

    from pfn_callbacks.comparison import Comparison


@dataclass(frozen=True)
class PanelValidation(Panel):
    def callbacks(self, prior: LinearPrior, loss: ThreeTermLoss) -> list[Callback]:
        from pfnkit.criteria.callback import CriteriaCallback

        slices = cache(lambda: list(self._with_progress(prior)))
        return [CriteriaCallback(lambda network: self._compare(network, slices(), loss))]

    def judge(self, network: Any, prior: LinearPrior, loss: ThreeTermLoss) -> Report:
        return self._compare(network, self._with_progress(prior), loss).report()

    def _compare(self, network: Any, slices: Iterable[Slice], loss: ThreeTermLoss) -> Comparison:
        from pfn_callbacks.comparison import Comparison
        from pfn_callbacks.selection import Effects

        runner = network.runner()  # as the estimator runs it
        ranks, effects, nlls = [], [], defaultdict(list)
        for cell, inputs, y_query, active, exact in slices:
            (*_, (log_pip, coef)), law = runner.infer(inputs)
            pip, predictive = np.exp(log_pip), runner.predictive([law])
            ranks.append(predictive.cdf(y_query.ravel()))
            if exact is not None:
                nll = -predictive.logpdf(y_query.ravel()).reshape(y_query.shape).mean(axis=1)
                nlls[cell].append(np.column_stack([nll, exact.nll, exact.marginal_nll]))
                is_main = np.broadcast_to(np.arange(pip.shape[1]) < inputs.p, pip.shape)
                columns = active, is_main, pip, exact.pip, coef, exact.coef
                effects.append([column.ravel() for column in columns])
        return Comparison(
            panel=str(self),
            nll={cell: tuple(np.vstack(parts).mean(axis=0)) for cell, parts in nlls.items()},
            ranks=np.concatenate(ranks),
            effects=Effects(*map(np.concatenate, zip(*effects, strict=True))),
            losses_off=getattr(loss, "switched_off", frozenset)(),  # the user's own may lack it
        )

    def _with_progress(self, prior: LinearPrior) -> Iterator[Slice]:
        from tqdm import tqdm

        with tqdm(
            total=len(self), desc="Panel", unit=" datasets", leave=False, disable=None
        ) as bar:
            for piece in self.slices(prior):
                yield piece
                bar.update(len(piece.y_query))
