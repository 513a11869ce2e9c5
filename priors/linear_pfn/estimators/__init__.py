"""The scikit-learn estimators, and the documents that are written from a fitted one."""
