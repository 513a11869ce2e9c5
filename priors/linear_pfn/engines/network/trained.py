"""A weights file as inference needs it. Only the cell transformer's makes this load torch."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from linear_pfn.engines.network.effect import EffectRunner
from linear_pfn.engines.network.inputs import Runner
from linear_pfn.model.prior import ModelPrior
from pfnkit.errors import InputError, require
from pfnkit.schema import checked, leaves
from pfnkit.weights_format import read_weights, weights_file

SHIPPED = Path(__file__).parents[2] / "weights" / "linearpfn.safetensors"
LOSSES = "coefficients", "predictive", "selection"


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    runner: Runner
    prior: ModelPrior
    rows: tuple[int, int]  # the fewest and the most that it has seen
    predictors: tuple[int, int]
    losses_off: tuple[str, ...]  # what they would have trained is not to be used
    sha256: str  # of the file

    @classmethod
    def load(cls, weights: str | Path | None) -> "TrainedNetwork":
        if weights is None:
            return _shipped()
        path = weights_file(weights)
        try:
            sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        except OSError:
            sha256 = ""  # loading names the cause
        return _load(path, sha256)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Every installation has the shipped weights, so a pickle need not."""
        return (_shipped, ()) if self is _shipped() else super().__reduce_ex__(protocol)


@lru_cache(maxsize=4)
def _load(path: Path, sha256: str) -> TrainedNetwork:
    """Building a network takes longer than a fit, so a loop over datasets does it once."""
    state, config = read_weights(path, "numpy")
    data, sizes = config["prior"], config["network"]
    named = data["name"]
    require(named == "linear_pfn", f"weights {path} are for the prior {named}, not for linear_pfn")
    prior = ModelPrior()
    usual = dict(leaves(json.loads(json.dumps(asdict(prior)))))
    if any(value != usual.get(key) for key, value in leaves(data["model"])):  # checking is slow
        prior = checked(ModelPrior, data["model"], "prior.model.")

    runner: Runner
    if sizes.pop("name") == "effect":
        try:
            runner = EffectRunner(prior, state, **sizes)
        except (KeyError, TypeError, ValueError) as error:
            message = f"weights {path} do not fit the network that their config names"
            raise InputError(message) from error
    else:
        from pfnkit.weights import load_weights

        runner = load_weights(path)[0].runner()  # type: ignore[operator]

    least, most = data["query_share"] or (0, 0)  # of the rows, which were then no context
    rows = max(2, round(data["rows"][0] * (1 - most))), max(2, round(data["rows"][1] * (1 - least)))
    losses_off = tuple(name for name in LOSSES if config["loss"].get(name) == 0)
    return TrainedNetwork(runner, prior, rows, tuple(data["predictors"]), losses_off, sha256)


@cache
def _shipped() -> TrainedNetwork:
    return TrainedNetwork.load(SHIPPED)
