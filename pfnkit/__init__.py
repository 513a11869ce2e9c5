"""Train any prior-data fitted network on any registered prior.

The names below and those of `pfnkit.nn` are the public interface. Importing this package loads
neither Lightning nor torch.
"""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pfnkit.criteria.report import Criterion, Report
from pfnkit.errors import InputError
from pfnkit.plugin import Plugin
from pfnkit.tasks.kinds import ClassificationBatch, ParameterBatch, RegressionBatch

if TYPE_CHECKING:
    import torch

    from pfnkit.scikit.estimators import PFNClassifier, PFNRegressor
    from pfnkit.training.from_objects import fit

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
    "fit",
    "load_network",
]
_HOMES = {
    "PFNClassifier": "scikit.estimators",
    "PFNRegressor": "scikit.estimators",
    "fit": "training.from_objects",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def load_network(source: str | Path) -> torch.nn.Module:
    """A trained network, on the CPU in evaluation mode.

    From a weights file, a checkpoint, a run folder, or the name of a plugin that ships weights.
    """
    from pfnkit.formats.network import load_weights

    return load_weights(source)[0]
