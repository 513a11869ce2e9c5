"""How far a result depends on its method and on its prior. Each table comes with its notes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from linear_pfn.analysis.result import Result
from linear_pfn.model.active_sets import SubsetPrior
from linear_pfn.model.notes import Note
from linear_pfn.model.prior import ModelPrior
from pfnkit.errors import require


def check_network(result: Result) -> tuple[pd.DataFrame, list[Note]]:
    result.engines.require_able(result.engines.network, result.problem)
    network, reference = result.answered_by(result.engines.network), result.reference
    table = result.by_effect(
        pip_network=network.pip,
        pip_reference=reference.pip,
        difference=network.pip - reference.pip,
        coef_std_network=result.standardized(network.coef),
        coef_std_reference=result.standardized(reference.coef),
    )
    table = table.sort_values("difference", key=abs, ascending=False, ignore_index=True)
    return table, [*reference.posterior.notes]


def sensitivity(
    result: Result, changes: Mapping[str, Mapping[str, Any]] | None = None
) -> tuple[pd.DataFrame, list[Note]]:
    fitted = result.problem.prior
    if changes is None:
        priors = variations(fitted)
    else:
        valid = isinstance(changes, Mapping) and not {"name", "fitted"} & {*changes}
        require(valid, "priors must map labels, other than 'name' and 'fitted', to constants")
        priors = {str(label): fitted.changed(values) for label, values in changes.items()}
    # Columns of different engines differ by their errors too, so one answers for all if it can.
    answers = _by_network(result, priors)
    if answers is None:
        result = result.reference
        answers = [result.answered_by(result.engine, prior) for prior in priors.values()]
    pips, notes = {"fitted": result.pip}, [*result.posterior.notes]
    for label, answer in zip(priors, answers, strict=True):
        pips[label] = answer.pip
        notes += [note.within(f"Under the prior {label!r}") for note in answer.posterior.notes]
    return result.by_effect(**pips), notes


def _by_network(result: Result, priors: Mapping[str, ModelPrior]) -> list[Result] | None:
    """If it gave the result, and is sure of itself under all these priors."""
    network = result.engines.network
    if result.engine is not network or result.posterior.expected_error is None:
        return None
    if any(network.unfamiliar(replace(result.problem, prior=prior)) for prior in priors.values()):
        return None
    answers = [result.answered_by(network, prior) for prior in priors.values()]
    return None if any(own.posterior.doubt for own in (result, *answers)) else answers


def variations(prior: ModelPrior) -> dict[str, ModelPrior]:
    """Effects of half and twice the size, and at half and twice the odds."""
    return {
        "smaller": _resized(prior, 1 / 4),
        "larger": _resized(prior, 4),
        "fewer": _thinned(prior, 1 / 2),
        "more": _thinned(prior, 2),
    }


def _resized(prior: ModelPrior, by: float) -> ModelPrior:
    low, high = prior.slab_range
    return replace(prior, slab_median=by * prior.slab_median, slab_range=(by * low, by * high))


def _thinned(prior: ModelPrior, by: float) -> ModelPrior:
    def odds_times(probability: float, factor: float) -> float:
        return factor * probability / (factor * probability + 1 - probability)

    def changed(own: SubsetPrior) -> SubsetPrior:
        low, high = (odds_times(rate, by) for rate in own.rate)
        none = odds_times(own.none_probability, 1 / by)
        return SubsetPrior(none, 1 + by * (own.mean_count - 1), (low, high))

    main, interactions = changed(prior.active.main), changed(prior.active.interactions)
    return replace(prior, active=replace(prior.active, main=main, interactions=interactions))
