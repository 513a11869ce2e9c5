"""A weights file as inference needs it. The term network's does not make this load torch."""

import hashlib
import json
from dataclasses import asdict, replace
from functools import cache, lru_cache
from pathlib import Path

from linear_pfn.engines.networks.engine import LOSSES, Network, Trained
from linear_pfn.engines.networks.paper_question import PaperQuestionEngine
from linear_pfn.engines.networks.term.engine import TermEngine
from linear_pfn.engines.networks.term.layers import maps_of
from linear_pfn.model.prior import ModelPrior
from pfnkit.config.schema import checked, leaves
from pfnkit.errors import InputError, require
from pfnkit.formats.weights import read_weights, weights_file

SHIPPED = Path(__file__).parents[2] / "weights" / "term_network.safetensors"
SHIPPED_EFFECT_NETWORK = SHIPPED.with_name("linearpfn.safetensors")
PAIR = "pair"  # the name by which users ask for the next
SHIPPED_PAIR_NETWORK = SHIPPED.with_name("pair_network.safetensors")


def load(weights: str | Path | None) -> Network:
    if weights is None:
        return shipped()
    is_pair = weights == PAIR and not Path(PAIR).exists()
    path = SHIPPED_PAIR_NETWORK if is_pair else weights_file(weights)
    try:
        sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        sha256 = ""  # loading names the cause
    return _load(path, sha256)


@cache
def shipped() -> Network:
    return replace(load(SHIPPED), reload=shipped)


@lru_cache(maxsize=4)
def _load(path: Path, sha256: str) -> Network:
    """Building a network takes longer than a fit, so a loop over datasets does it once."""
    state, config = read_weights(path, "numpy")
    data, sizes = config["prior"], config["network"]
    named = data["name"]
    require(named == "linear_pfn", f"weights {path} are for the prior {named}, not for linear_pfn")
    prior = ModelPrior()
    usual = dict(leaves(json.loads(json.dumps(asdict(prior)))))
    if any(value != usual.get(key) for key, value in leaves(data["model"])):  # checking is slow
        prior = checked(ModelPrior, data["model"], "prior.model.")

    least, most = data["query_share"] or (0, 0)  # of the rows, which were then no context
    rows = max(2, round(data["rows"][0] * (1 - most))), max(2, round(data["rows"][1] * (1 - least)))
    losses_off = tuple(name for name in LOSSES if config["loss"].get(name) == 0)
    trained = Trained(prior, rows, tuple(data["predictors"]), losses_off, sha256)

    if sizes.pop("name") != "term":
        from pfnkit.formats.network import load_weights

        return PaperQuestionEngine(trained, load_weights(path)[0].runner())  # type: ignore[operator]
    try:
        return TermEngine(trained, maps_of(state, **sizes))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"weights {path} do not fit the network that their config names"
        ) from error
