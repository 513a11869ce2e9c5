"""Both networks as torch modules."""
