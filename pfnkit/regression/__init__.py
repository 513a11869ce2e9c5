"""The network, loss and validation that turn a bare regression prior into a plugin."""
