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

__all__ = ["LinearPFN", "LinearPFNClassifier", "LinearPFNSelector", "write_report", "write_table"]
_HOMES = {
    "LinearPFN": "estimators.regressor",
    "LinearPFNClassifier": "estimators.classifier",
    "LinearPFNSelector": "estimators.selector",
    "write_report": "estimators.documents",
    "write_table": "estimators.documents",
}


def __getattr__(name: str) -> Any:
    # On demand, so that training and `--help` do not wait for scikit-learn and pandas.
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
