"""Bayesian variable selection for linear models with pairwise interactions.

The names in `__all__` and the module `plots` are the public interface. The rest is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from linear_pfn.estimators.classifier import LinearPFNClassifier
    from linear_pfn.estimators.documents import write_report, write_table
    from linear_pfn.estimators.regressor import LinearPFN
    from linear_pfn.estimators.selector import LinearPFNSelector
    from linear_pfn.estimators.warnings import (
        AccuracyWarning,
        DataWarning,
        LinearPFNWarning,
        ModelWarning,
    )

__all__ = [
    "AccuracyWarning",
    "DataWarning",
    "LinearPFN",
    "LinearPFNClassifier",
    "LinearPFNSelector",
    "LinearPFNWarning",
    "ModelWarning",
    "write_report",
    "write_table",
]
_HOMES = "regressor", "classifier", "selector", "warnings", "documents"


def __getattr__(name: str) -> Any:
    # On demand, so that training and `--help` do not wait for scikit-learn and pandas.
    for home in _HOMES if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.estimators.{home}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
