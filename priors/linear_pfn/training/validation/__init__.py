"""The fixed panels that a network is judged on every epoch, and the criteria."""
