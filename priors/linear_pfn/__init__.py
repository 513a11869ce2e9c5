"""Bayesian variable selection for linear models with pairwise interactions.

`LinearPFN` is the public interface. The subpackages are internal.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from linear_pfn.estimator import LinearPFN

__all__ = ["LinearPFN"]


def __getattr__(name: str) -> Any:
    # On demand, so that training and `--help` do not wait for scikit-learn and pandas.
    if name == "LinearPFN":
        from linear_pfn.estimator import LinearPFN

        return LinearPFN
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
