"""Gaussian-process regression: a second plugin, and a model for a prior with an exact posterior."""

from gp_pfn.prior import GPPrior

__all__ = ["GPPrior"]
