"""Train any prior-data fitted network on any registered prior.

The names below are the public interface: what a plugin is written against. Importing them loads
neither Lightning nor torch.
"""

from pfnkit.errors import InputError
from pfnkit.plugin import Plugin
from pfnkit.report import Criterion, Report

__all__ = ["Criterion", "InputError", "Plugin", "Report"]
