"""The effect network, whose stored weights still open and train. Start at `network.py`."""
