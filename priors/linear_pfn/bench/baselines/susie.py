"""SuSiE (Wang, Sarkar, Carbonetto and Stephens 2020), by its authors' R package."""

import numpy as np

from linear_pfn.bench.baselines.r import ask
from linear_pfn.bench.selection import Selection
from linear_pfn.model.terms import design
from linear_pfn.model.types import Floats


def susie(x: Floats, y: Floats, rng: np.random.Generator) -> Selection:
    seconds, converged, *numbers = ask("susieR", design(x), y)
    pip, coef = np.reshape(numbers, (2, -1))
    return Selection.by_pip(pip, coef, bool(converged), seconds)
