"""Noise that is not equal and independent: robust weights, clusters and the sandwich."""
