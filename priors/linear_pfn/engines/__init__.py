"""Three ways from a `Problem` to a `Posterior`: enumeration, a sampler and a network."""
