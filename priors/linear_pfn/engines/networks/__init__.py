"""The network engine, and the effect network's forward pass. Only a loader touches torch."""
