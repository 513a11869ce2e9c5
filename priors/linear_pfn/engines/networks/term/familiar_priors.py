"""The priors that the term network practises on. Under others, `auto` does not use it."""

from dataclasses import asdict
from functools import lru_cache

import numpy as np

from linear_pfn.model.prior import ModelPrior
from pfnkit.config.schema import leaves

# The constants of the noise and the intercept are missing, since they enter in closed form.
RANGES = {
    "slab_median": (0.003, 10.0),
    "slab_log_sd": (0.1, 3.0),
    "interaction_ratio": (0.05, 4.0),
    "active.count_scheme_probability": (0.02, 0.98),
    "active.main.none_probability": (0.01, 0.7),
    "active.main.mean_count": (1.2, 15.0),
    "active.main.rate": (0.005, 0.95),
    "active.interactions.none_probability": (0.1, 0.95),
    "active.interactions.mean_count": (1.1, 6.0),
    "active.interactions.rate": (0.005, 0.8),
    "active.curve_rate": (0.005, 0.97),
}


@lru_cache(maxsize=64)
def unfamiliar_constant(prior: ModelPrior) -> str | None:
    """The first constant that is out of its range."""
    for key, value in leaves(asdict(prior)):
        low, high = RANGES.get(key, (-np.inf, np.inf))
        if not low <= np.min(value) <= np.max(value) <= high:
            return f"{key} outside {low:g} to {high:g}"
    return None
