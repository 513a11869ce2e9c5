"""Train any prior-data fitted network on any registered prior.

The names below and those of `pfnkit.nn` are the public interface. Importing this package loads
neither Lightning nor torch.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from pfnkit.errors import InputError
from pfnkit.plugin import Plugin
from pfnkit.regression.batch import RegressionBatch
from pfnkit.report import Criterion, Report

if TYPE_CHECKING:
    import torch

__all__ = ["Criterion", "InputError", "Plugin", "RegressionBatch", "Report", "load_network"]


def load_network(source: str | Path) -> torch.nn.Module:
    """A trained network, on the CPU in evaluation mode, from a weights file or a run folder."""
    from pfnkit.weights import load_weights

    return load_weights(source)[0]
