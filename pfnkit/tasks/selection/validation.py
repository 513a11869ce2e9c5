"""Criteria for a selection prior. Only headroom needs an exact posterior."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import xlogy
from torch import nn

from pfnkit.batches import as_array, for_network
from pfnkit.criteria import binary
from pfnkit.criteria.predictive import calibration_curve, coverage
from pfnkit.criteria.report import Criterion, Diagram, Report
from pfnkit.errors import require
from pfnkit.tasks.kinds import SelectionBatch
from pfnkit.tasks.panel import Panel, PanelValidation, exact_values
from pfnkit.tasks.selection.loss import answer_to
from pfnkit.tasks.selection.network import cast, per_sd, standardizers

_LEAST_AUC, _MOST_ERROR, _LEAST_SHARE = 0.6, 0.03, 0.01
_Kinds = dict[str, tuple[np.ndarray, np.ndarray]]  # probabilities and labels, of columns and pairs


@dataclass(frozen=True)
class SelectionValidation(PanelValidation):
    """Its negative log-likelihoods are those of the labels in `selected`."""

    kind: ClassVar[type] = SelectionBatch

    def exact_nll(self, prior: Any, batch: SelectionBatch) -> np.ndarray:
        found = prior.exact(as_array(batch.x_context), as_array(batch.y_context))
        found = exact_values(found, tuple(batch.selected.shape), "exact(x_context, y_context)")
        require(((found >= 0) & (found <= 1)).all(), "the prior's exact(...) must be probabilities")
        return log_loss(found, as_array(batch.selected))

    def baseline_nll(self, batches: list[SelectionBatch]) -> np.ndarray:
        """By the panel's own rate for each kind of term and each p, which errs in its favour."""
        own = [(batch.x_context.shape[2], as_array(batch.selected)) for batch in batches]
        rates = {}
        for p in {p for p, _ in own}:
            by_term = np.vstack([labels for width, labels in own if width == p]).mean(axis=0)
            kinds = [kind for kind in np.split(by_term, [p]) if kind.size]
            rates[p] = np.hstack([np.full_like(kind, kind.mean()) for kind in kinds])
        return np.hstack([log_loss(rates[p], labels) for p, labels in own])

    def report(self, network: nn.Module, panel: Panel) -> Report:
        losses, by_term, by_query = [], [], []
        for drawn in panel.batches:
            answer = answer_to(network, for_network(drawn, network))
            batch = cast(drawn, answer.values)
            stated, labels = as_array(answer.probabilities), as_array(batch.selected)
            losses.append(log_loss(stated, labels))
            is_pair = np.indices(labels.shape)[1] >= batch.x_context.shape[2]
            values = (as_array(own.values * standardizers(batch)) for own in (answer, batch))
            by_term.append([own.ravel() for own in (is_pair, stated, labels, *values)])

            y, y_query = batch.y_context, batch.y_query
            guesses = answer.law.mean, y.mean(1, keepdim=True), y.quantile(0.5, 1, keepdim=True)
            misses = ((y_query - guess).abs() * per_sd(y) for guess in guesses)
            by_query.append([as_array(own).ravel() for own in (answer.law.cdf(y_query), *misses)])
        nll, (is_pair, stated, labels, estimates, truth) = np.hstack(losses), np.hstack(by_term)
        ranks, ours, by_mean, by_median = np.hstack(by_query)

        masks = {"columns": is_pair == 0, "pairs": is_pair == 1}
        # A kind whose labels never vary, as when every column is always in, has nothing to judge.
        varies = {kind: own for kind, own in masks.items() if len(np.unique(labels[own])) > 1}
        kinds = {kind: (stated[own], labels[own]) for kind, own in varies.items()}
        values_error = np.square(estimates - truth).mean()
        flat_error = min(by_mean.mean(), by_median.mean())
        criteria = [
            panel.headroom(nll, least=0.9),
            panel.gain(nll, over="the prior's rate of selection"),
            _auc(kinds),
            _calibration(kinds),
            _removed("values", values_error, truth.var(), "a constant's squared error"),
            _removed("prediction", ours.mean(), flat_error, "a constant's absolute error"),
            coverage(ranks),
        ]
        curves = {kind: binary.reliability(*own)[1:] for kind, own in kinds.items()}
        diagram = Diagram("stated probability", "share selected", curves, "o-")
        figures = {"reliability": diagram, "calibration": calibration_curve(ranks)}
        return panel.report(nll, criteria, **figures)


def log_loss(stated: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each dataset's mean over its terms, (B,)."""
    stated = stated.clip(1e-7, 1 - 1e-7)  # as near as float32 gets to 1
    return -(xlogy(labels, stated) + xlogy(1 - labels, 1 - stated)).mean(axis=1)


def _scores(kinds: _Kinds, score: Callable[[np.ndarray, np.ndarray], float]) -> dict[str, float]:
    return {k: score(*own) if binary.is_scorable(*own) else math.nan for k, own in kinds.items()}


def _auc(kinds: _Kinds) -> Criterion:
    parts, rule = _scores(kinds, binary.auc), f">= {_LEAST_AUC} for each kind of term"
    worst = float(np.min([*parts.values()] or math.nan))
    return Criterion(name="auc", value=worst, passed=worst >= _LEAST_AUC, rule=rule, parts=parts)


def _calibration(kinds: _Kinds) -> Criterion:
    parts = _scores(kinds, binary.calibration_error)
    worst = float(np.max([*parts.values()] or math.nan))
    rule = f"<= {_MOST_ERROR} between probability and rate, for each kind of term"
    passed = worst <= _MOST_ERROR
    return Criterion(name="calibration", value=worst, passed=passed, rule=rule, parts=parts)


def _removed(name: str, error: float, baseline: float, of: str) -> Criterion:
    """The share of the baseline's error that the network removes."""
    if not baseline:
        return Criterion.not_applicable(name, "the truth never varies")
    share, rule = float(1 - error / baseline), f"> {_LEAST_SHARE} of {of} removed"
    return Criterion(name=name, value=share, passed=share > _LEAST_SHARE, rule=rule)
