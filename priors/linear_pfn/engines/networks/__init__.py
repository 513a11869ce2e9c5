"""Networks as engines. The term network runs in NumPy, and only other weights load torch."""
