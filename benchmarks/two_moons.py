"""The two moons posterior (Greenberg et al. 2019), learned from 10,000 stored simulations.

python benchmarks/two_moons.py METHOD [SEED]

METHOD is flow, mixture, untrained, or sbi_nsf or sbi_maf, which need `pip install sbi`. The C2ST is
a classifier's accuracy at telling 10,000 draws from as many exact ones, so 0.5 is perfect.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neural_network import MLPClassifier

import pfnkit

SIMULATIONS, DRAWS, OBSERVATIONS = 10_000, 10_000, 5
CONFIG = Path(__file__).resolve().parents[1] / "examples/stored.yaml"
Sampler = Callable[[np.ndarray], torch.Tensor]  # from an observation (2,) to draws (DRAWS, 2)


def crescent(rng: np.random.Generator, count: int) -> np.ndarray:
    angle, radius = rng.uniform(-np.pi / 2, np.pi / 2, count), rng.normal(0.1, 0.01, count)
    return np.column_stack([radius * np.cos(angle) + 0.25, radius * np.sin(angle)])


def simulate(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    a, b = parameters = rng.uniform(-1, 1, (2, count))
    return crescent(rng, count) + np.column_stack([-abs(a + b), b - a]) / 2**0.5, parameters.T


def exact_draws(rng: np.random.Generator, observed: np.ndarray) -> np.ndarray:
    """The simulator run backwards. Its map keeps areas, so no draw needs a weight."""
    minus_sum, difference = 2**0.5 * (observed - crescent(rng, 100 * DRAWS)).T
    total = minus_sum * rng.choice([-1, 1], len(minus_sum))
    draws = np.column_stack([total - difference, total + difference]) / 2
    return draws[(minus_sum <= 0) & (abs(draws) <= 1).all(axis=1)][:DRAWS]


def c2st(exact: np.ndarray, draws: np.ndarray) -> float:
    """With the classifier of Lueckmann et al. (2021)."""
    x = (np.vstack([exact, draws]) - exact.mean(axis=0)) / exact.std(axis=0)
    model = MLPClassifier((20, 20), max_iter=10_000, random_state=1)
    labels, folds = np.arange(len(x)) < len(exact), KFold(5, shuffle=True, random_state=1)
    return float(cross_val_score(model, x, labels, cv=folds).mean())


def by_pfnkit(method: str, data: np.ndarray, parameters: np.ndarray, seed: int) -> Sampler:
    np.savez("simulations.npz", data=data, parameters=parameters)
    keys = {"seed": seed, "prior.parameter_bounds": [[-1, 1], [-1, 1]]}
    keys |= {"trainer.max_steps": 0} if method == "untrained" else {"network.head": method}
    network = pfnkit.fit("stored", CONFIG, False, **keys)
    return lambda observed: network(observed[None]).sample((DRAWS,))[:, 0]


def by_sbi(method: str, data: np.ndarray, parameters: np.ndarray, seed: int) -> Sampler:
    """NPE with its defaults, but for the choice of flow."""
    from sbi.inference import NPE
    from sbi.utils import BoxUniform

    npe = NPE(BoxUniform(-torch.ones(2), torch.ones(2)), method.removeprefix("sbi_"))
    npe.append_simulations(torch.tensor(parameters).float(), torch.tensor(data).float()).train()
    posterior = npe.build_posterior()
    return lambda observed: posterior.sample((DRAWS,), torch.tensor(observed).float())


if __name__ == "__main__":
    method, seed = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 0
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        start, train = time.process_time(), by_sbi if method.startswith("sbi") else by_pfnkit
        sampler = train(method, *simulate(rng, SIMULATIONS), seed)
        seconds = time.process_time() - start
    observations = simulate(rng, OBSERVATIONS)[0]
    scores = np.array([c2st(exact_draws(rng, x), sampler(x).numpy()) for x in observations])
    print(f"\n{method}: C2ST {scores.mean():.3f} {scores.round(3)}, {seconds:.0f} CPU s to train")
