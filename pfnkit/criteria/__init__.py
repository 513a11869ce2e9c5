"""Criteria and figures for each task, and the callback that logs a verdict."""
