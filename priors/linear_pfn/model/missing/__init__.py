"""Gaps in predictors: imputed in the fitted rows, and completed in new ones."""
