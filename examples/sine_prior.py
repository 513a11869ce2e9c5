"""A prior of your own. docs/own-prior.md walks through it."""

from dataclasses import dataclass

import numpy as np

from pfnkit import RegressionBatch


@dataclass(frozen=True)
class SinePrior:
    """Noisy sine waves of unknown amplitude, frequency and phase."""

    # Each field is a config key: prior.noise_sd=0.3
    noise_sd: float = 0.1
    max_frequency: float = 4.0
    batch_size: int = 16

    def sample(self, rng: np.random.Generator) -> RegressionBatch:
        n, m = rng.integers(5, 30), 16  # context and query rows
        per_dataset = (self.batch_size, 1)
        amplitude = rng.uniform(0.5, 2, per_dataset)
        frequency = rng.uniform(0, self.max_frequency, per_dataset)
        phase = rng.uniform(0, 2 * np.pi, per_dataset)

        x = rng.uniform(-1, 1, (self.batch_size, n + m, 1))
        y = rng.normal(amplitude * np.sin(frequency * x[..., 0] + phase), self.noise_sd)
        return RegressionBatch(x[:, :n], y[:, :n], x[:, n:], y[:, n:])
