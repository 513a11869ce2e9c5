"""The kinds of outcome that a user can choose among."""

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from linear_pfn.model.families.family import Family

# As paths, so that `--help` can list the families without loading them.
FAMILIES = {
    "gaussian": "linear_pfn.model.families.gaussian:Gaussian",
    "binomial": "linear_pfn.model.families.binomial:Binomial",
    "poisson": "linear_pfn.model.families.counts:Poisson",
    "negative_binomial": "linear_pfn.model.families.counts:NegativeBinomial",
    "ordinal": "linear_pfn.model.families.ordinal:Ordinal",
    "censored": "linear_pfn.model.families.censored:Censored",
    "survival": "linear_pfn.model.families.survival:Survival",
}
_imported = cache(resolve_name)


def family_class(name: str) -> "type[Family]":
    return _imported(FAMILIES[name])
