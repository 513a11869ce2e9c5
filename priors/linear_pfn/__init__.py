"""Bayesian variable selection for linear models with pairwise interactions.

The names in `__all__` and the module `plots` are the public interface. The rest is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from linear_pfn.classifier import LinearPFNClassifier
    from linear_pfn.estimator import LinearPFN
    from linear_pfn.reporting import write_report, write_table
    from linear_pfn.selector import LinearPFNSelector

__all__ = ["LinearPFN", "LinearPFNClassifier", "LinearPFNSelector", "write_report", "write_table"]
_HOMES = {
    "LinearPFN": "estimator",
    "LinearPFNClassifier": "classifier",
    "LinearPFNSelector": "selector",
    "write_report": "reporting",
    "write_table": "reporting",
}


def __getattr__(name: str) -> Any:
    # On demand, so that training and `--help` do not wait for scikit-learn and pandas.
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
