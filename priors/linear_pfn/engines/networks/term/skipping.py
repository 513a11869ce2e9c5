"""The places that a loop has to visit. The loop itself still tests each one.

Compiled, a test costs next to nothing, so these give all places. In plain Python it is what most
of the time would go to, so NumPy picks them first.
"""

from collections.abc import Iterable

from linear_pfn.engines.networks.term.kernels import compiled_as, inline
from linear_pfn.engines.networks.term.structure import MAIN, Structure
from linear_pfn.model.types import Floats, Mask


@inline
def _all_of_mask(mask: Mask) -> range:
    return range(len(mask))


@compiled_as(_all_of_mask)
def among(mask: Mask) -> Iterable[int]:
    return mask.nonzero()[0].tolist()


@inline
def _all_of_values(values: Floats, floor: float) -> range:
    return range(len(values))


@compiled_as(_all_of_values)
def over(values: Floats, floor: float) -> Iterable[int]:
    return among(values > floor)


@inline
def _all_terms(s: Structure, model: Mask) -> range:
    return range(len(model))


@compiled_as(_all_terms)
def eligible_in(s: Structure, model: Mask) -> Iterable[int]:
    return among((s.kind == MAIN) | (model[s.parents[0]] & model[s.parents[1]]))
