"""The one place that knows numba. `loops.py` says how to write a loop, and when it is compiled."""
