"""A classification prior of your own. docs/own-prior.md walks through it."""

from dataclasses import dataclass

import numpy as np

from pfnkit import ClassificationBatch


@dataclass(frozen=True)
class LogisticPrior:
    """Multinomial logistic regression with unknown weights."""

    features: int = 2
    classes: int = 3
    weight_sd: float = 2.0
    batch_size: int = 16

    def sample(self, rng: np.random.Generator) -> ClassificationBatch:
        n, m = rng.integers(10, 60), 16  # context and query rows
        x = rng.standard_normal((self.batch_size, n + m, self.features))
        weights = rng.normal(0, self.weight_sd, (self.batch_size, self.features, self.classes))
        logits = x @ weights
        y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=2)  # a draw from the softmax
        return ClassificationBatch(x[:, :n], y[:, :n], x[:, n:], y[:, n:], classes=self.classes)
