"""A posterior over any simulator's parameters: the row transformer, and a mixture or a flow.

The head lies over the continuous parameters' normal scores. The flow is zuko's neural spline flow
(Durkan et al. 2019).
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, distributions, nn

from pfnkit.batches import as_array, has_gaps
from pfnkit.errors import InputError, require
from pfnkit.nn import RowTransformer, mlp
from pfnkit.plugin import Prior
from pfnkit.tasks.inputs import extras, known_width, with_known
from pfnkit.tasks.kinds import ParameterBatch, require_well_formed
from pfnkit.tasks.parameters.posterior import Choice, Posterior, mixture
from pfnkit.tasks.parameters.scores import KNOTS, discrete_columns, quantile_knots, unbounded
from pfnkit.tasks.tables import Sizes, is_far, scale_batches

_SCALE_BATCHES = 128
_MOST_LEVELS = 10_000


@dataclass(frozen=True)
class ParameterConfig(Sizes):
    width: int = 64
    mlp_width: int = 128
    blocks: int = 2
    head: Literal["mixture", "flow"] = "mixture"
    components: int = 6  # of the mixture
    transforms: int = 3  # of the flow

    def build(self, prior: Prior) -> "ParameterNetwork":
        batches = scale_batches(prior, ParameterBatch, _SCALE_BATCHES)
        widths = {(b.data.ndim, b.data.shape[-1], b.parameters.shape[1]) for b in batches}
        require(
            len(widths) == 1, "p, k and the number of axes must be the same in every ParameterBatch"
        )
        axes, p, k = widths.pop()
        parameters = np.vstack([as_array(batch.parameters) for batch in batches])
        discrete, bounds = discrete_columns(parameters), _bounds(prior, parameters)
        continuous = [j for j in range(k) if j not in discrete]
        network = self.blank(
            has_rows=axes == 3,
            columns=p,
            known=known_width(batches),
            gaps=has_gaps(prior),
            continuous=len(continuous),
            is_bounded=bool(np.isfinite(bounds[continuous]).any()),
            discrete=[[j, *_levels(j, parameters[:, j], bounds[j])] for j in discrete],
        )
        network.take_units(batches, parameters[:, continuous], bounds[continuous])
        return network

    def blank(self, **layout: Any) -> "ParameterNetwork":
        return ParameterNetwork(self, layout)


class ParameterNetwork(nn.Module):
    knots: Tensor  # (continuous parameters, knots)
    bounds: Tensor | None  # (continuous parameters, 2) NaN for none, which survives averaging
    centre: Tensor  # of each column that `_columns` gives
    spread: Tensor

    def __init__(self, config: ParameterConfig, layout: dict[str, Any]) -> None:
        super().__init__()
        self.layout, k = layout, layout["continuous"]
        p = layout["known"] + layout["columns"] * (1 + layout["gaps"])
        self.register_buffer("knots", torch.zeros(k, KNOTS).double())
        self.register_buffer("bounds", torch.zeros(k, 2).double() if layout["is_bounded"] else None)
        self.register_buffer("centre", torch.zeros(p).double())
        self.register_buffer("spread", torch.ones(p).double())

        width, wide = config.width, config.mlp_width
        self.embed = mlp(2 * p, wide, width)
        self.backbone = RowTransformer(width, config.heads, wide, config.blocks)
        self.summarize = mlp(width + 2 * p + 2, 2 * wide, wide)
        self.head, self.flow = None, None
        if k and config.head == "flow":
            from zuko.flows import NSF  # late, as it turns off torch's checks of distributions

            self.flow = NSF(k, wide, transforms=config.transforms, hidden_features=(width, width))
        elif k:
            self.head = mlp(wide, wide, config.components * (1 + k + k * k))
        self.choices: Any = nn.ModuleList(Choice(wide, *own) for own in layout["discrete"])

    def take_units(self, batches: list[Any], parameters: np.ndarray, bounds: np.ndarray) -> None:
        """From a prior's batches, and their continuous parameters."""
        rows = np.vstack([as_array(self._columns(b.data, b.known).flatten(0, 1)) for b in batches])
        is_fine = np.isfinite(rows) | (np.isnan(rows) & self.layout["gaps"])
        require(is_fine.all(), "the prior drew data that are not finite; it may set drop_failed")
        low, centre, high = np.nanquantile(rows, [0.16, 0.5, 0.84], axis=0)
        spread = np.where(high > low, (high - low) / 2, np.nanstd(rows, axis=0))
        self.centre.copy_(torch.tensor(centre))
        self.spread.copy_(torch.tensor(np.where(spread > 0, spread, 1)))
        if self.bounds is not None:
            self.bounds.copy_(torch.tensor(np.where(np.isfinite(bounds), bounds, np.nan)))
            parameters = unbounded(torch.tensor(parameters), torch.tensor(bounds))[0].numpy()
        self.knots.copy_(quantile_knots(parameters))

    @property
    def needs_float64(self) -> bool:
        # In float32, a value on its bound could be rounded to the outside.
        data = torch.stack([self.centre, self.centre + self.spread], 1)
        return self.bounds is not None or is_far(self.knots) or is_far(data)

    def hidden_matrices(self) -> list[Tensor]:
        inner = [*self.summarize.parameters(), *(self.head[0].parameters() if self.head else ())]
        return [*self.backbone.hidden_matrices(), *(p for p in inner if p.ndim == 2)]

    def forward(self, data: Any, known: Any = None) -> Posterior:
        """The posteriors (B,) over (k,), from an array or tensor shaped as the prior's data."""
        z = ((self._columns(data, known) - self.centre) / self.spread).to(next(self.parameters()))
        z = z.nan_to_num() if self.layout["gaps"] else z
        # Far values are compressed, since simulators often have heavy tails.
        z, n = 3 * torch.asinh(z / 3), z.shape[1]
        sd, mean = torch.std_mean(z, 1, correction=0, keepdim=True)
        sd = sd + 1e-3
        # Each row also comes in its dataset's own units, where a narrow dataset still has a shape.
        tokens = self.backbone(self.embed(torch.cat([z, (z - mean) / sd], 2)), n)
        size = z.new_tensor([math.log(n) / 2 - 1, n**-0.5]).expand(len(z), 2)
        summary = self.summarize(torch.cat([tokens.mean(1), mean[:, 0], sd[:, 0].log(), size], 1))
        bounds = self.bounds
        if bounds is not None:
            bounds = bounds.where(bounds.isfinite(), bounds.new_tensor([-math.inf, math.inf]))
        return Posterior(summary.to(z), self.choices, self._of_scores, self.knots, bounds)

    def _columns(self, data: Any, known: Any) -> Tensor:
        """(B, n, any): what is known, the data, and where their gaps are."""
        data = torch.as_tensor(data, dtype=self.centre.dtype, device=self.centre.device)
        p, has_rows = self.layout["columns"], self.layout["has_rows"]
        fits = data.ndim == 2 + has_rows and data.shape[-1] == p and data.numel()
        shape = f"(B, n, {p})" if has_rows else f"(B, {p})"
        require(fits, f"data must have the shape {shape}, not {tuple(data.shape)}")
        rows = data.reshape(len(data), -1, p)
        rows = torch.cat([rows, rows.isnan()], 2) if self.layout["gaps"] else rows
        return with_known(rows, known, self.layout["known"])

    def _of_scores(self, summary: Tensor) -> Any:
        if self.head:
            return mixture(self.head(summary).to(self.knots.dtype), len(self.knots))
        return _InPrecisionOf(summary, self.flow)


class _InPrecisionOf:
    """A flow's law. Scores come in float64, and its splines are too fine for half precision."""

    def __init__(self, summary: Tensor, flow: Any) -> None:
        self._like, self._law = summary, flow(summary)

    def sample(self, shape: torch.Size) -> Tensor:
        return self._law.sample(shape)

    def log_prob(self, scores: Tensor) -> Tensor:
        with torch.autocast(scores.device.type, enabled=False):
            return self._law.log_prob(scores.to(self._like))


def _bounds(prior: Prior, parameters: np.ndarray) -> np.ndarray:
    """(k, 2), and infinite where the prior states none."""
    k = parameters.shape[1]
    stated = getattr(prior, "parameter_bounds", None)
    rule = f"parameter_bounds must be {k} pairs [low, high], with None or null for no bound"
    try:
        bounds = np.array([[None, None]] * k if stated is None else stated, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(rule) from error
    require(bounds.shape == (k, 2), rule)
    bounds = np.where(np.isnan(bounds), [-np.inf, np.inf], bounds)
    for j in np.flatnonzero(((parameters < bounds[:, 0]) | (parameters > bounds[:, 1])).any(0)):
        raise InputError(f"the prior drew parameter {j} outside its parameter_bounds")
    return bounds


def _levels(column: int, values: np.ndarray, bounds: np.ndarray) -> list[int]:
    """A discrete parameter's least and greatest value: as stated, or else as drawn."""
    low, high = np.where(np.isfinite(bounds), bounds, [values.min(), values.max()])
    require(high - low < _MOST_LEVELS, f"parameter {column} spans over {_MOST_LEVELS} whole values")
    return [math.ceil(low), math.floor(high)]


@dataclass(frozen=True)
class PosteriorLoss:
    def __call__(self, network: nn.Module, batch: ParameterBatch) -> dict[str, Tensor]:
        data, parameters = require_well_formed(batch, ParameterBatch)
        law: distributions.Distribution = network(data, **extras(batch))
        density = law.log_prob(parameters)
        require(
            not (isinstance(law, Posterior) and density.isneginf().any()),
            "a parameter lies outside its bounds, or outside the whole values that were drawn "
            "first; give the prior parameter_bounds that hold every draw",
        )
        return {"loss": -density.mean()}
