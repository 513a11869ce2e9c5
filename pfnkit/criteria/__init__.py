"""Criteria and figures for any predictive network, and the callback that logs a verdict."""
