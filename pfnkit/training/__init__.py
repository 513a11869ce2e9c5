"""Training with Lightning. `fit.py` tells a run from start to end."""
