"""Compiled Markov chains over the active set and the slab scale. Its modules load numba."""
