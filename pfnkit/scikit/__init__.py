"""Trained PFNs as scikit-learn estimators."""
