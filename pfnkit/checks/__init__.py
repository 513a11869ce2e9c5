"""The `check` command: faults of a prior that would waste a training run."""
