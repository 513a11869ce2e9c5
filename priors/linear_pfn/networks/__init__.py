"""Networks that map a dataset to its posterior in one forward pass."""
