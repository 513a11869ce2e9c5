"""The priors of a default sensitivity table."""

from dataclasses import replace

from linear_pfn.prior.active_sets import SubsetPrior
from linear_pfn.prior.model import LinearModel


def variations(model: LinearModel) -> dict[str, LinearModel]:
    """Effects of half and twice the size, and at half and twice the odds."""
    return {
        "smaller": _resized(model, 1 / 4),
        "larger": _resized(model, 4),
        "fewer": _thinned(model, 1 / 2),
        "more": _thinned(model, 2),
    }


def _resized(model: LinearModel, by: float) -> LinearModel:
    low, high = model.slab_range
    return replace(model, slab_median=by * model.slab_median, slab_range=(by * low, by * high))


def _thinned(model: LinearModel, by: float) -> LinearModel:
    def odds_times(probability: float, factor: float) -> float:
        return factor * probability / (factor * probability + 1 - probability)

    def changed(prior: SubsetPrior) -> SubsetPrior:
        low, high = (odds_times(rate, by) for rate in prior.rate)
        none = odds_times(prior.none_probability, 1 / by)
        return SubsetPrior(none, 1 + by * (prior.mean_count - 1), (low, high))

    main, interactions = changed(model.active.main), changed(model.active.interactions)
    return replace(model, active=replace(model.active, main=main, interactions=interactions))
