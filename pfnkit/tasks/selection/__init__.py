"""The network, loss and criteria for a `SelectionBatch`."""
