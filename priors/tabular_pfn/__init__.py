"""A classifier for small tables in the style of TabPFN (Hollmann et al. 2023).

Its loss and criteria are those that pfnkit has for any `ClassificationBatch`.
"""

from pathlib import Path

from pfnkit import Plugin
from tabular_pfn.network import RowConfig
from tabular_pfn.prior import CausalPrior

PLUGIN = Plugin(
    prior=CausalPrior,
    networks={"row_transformer": RowConfig},
    description="Classification of small tables, on a prior of random causal networks",
    weights=Path(__file__).parent / "weights" / "tabular_pfn.safetensors",
)

__all__ = ["PLUGIN", "CausalPrior"]
