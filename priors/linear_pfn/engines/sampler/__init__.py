"""Markov chains over the model and the slab scale. Running them loads numba."""
