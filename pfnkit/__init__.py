"""Train any prior-data fitted network on any registered prior.

The names below and those of `pfnkit.nn` are the public interface. Importing this package loads
neither Lightning nor torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pfnkit.criteria.report import Criterion, Report
from pfnkit.errors import InputError
from pfnkit.plugin import Plugin
from pfnkit.tasks.kinds import ClassificationBatch, ParameterBatch, RegressionBatch, SelectionBatch

if TYPE_CHECKING:
    from pfnkit.formats.network import load_network
    from pfnkit.scikit.estimators import PFNClassifier, PFNRegressor
    from pfnkit.tasks.selection.network import Selection
    from pfnkit.training.from_objects import fit
    from pfnkit.training.judging import validate

__all__ = [
    "ClassificationBatch",
    "Criterion",
    "InputError",
    "PFNClassifier",
    "PFNRegressor",
    "ParameterBatch",
    "Plugin",
    "RegressionBatch",
    "Report",
    "Selection",
    "SelectionBatch",
    "fit",
    "load_network",
    "validate",
]
_HOMES = {
    "PFNClassifier": "scikit.estimators",
    "PFNRegressor": "scikit.estimators",
    "Selection": "tasks.selection.network",
    "fit": "training.from_objects",
    "load_network": "formats.network",
    "validate": "training.judging",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
