"""A run's config: a plain dict checked against dataclasses, pfnkit's own and its plugin's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from enum import Enum
from pathlib import Path
from typing import Any, Literal, cast

from pfnkit.errors import require
from pfnkit.plugin import Loss, Network, Prior, Validation
from pfnkit.registry import load_plugin
from pfnkit.schema import checked

FORMAT_VERSION = 1


@dataclass(frozen=True)
class AdamWConfig:
    lr: float = 0.001
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.01  # on matrices only

    def __post_init__(self) -> None:
        require(min(self.lr, self.weight_decay) >= 0, "adamw: lr and weight_decay must be >= 0")
        require(all(0 <= beta < 1 for beta in self.betas), "adamw.betas must be in [0, 1)")


@dataclass(frozen=True)
class MuonConfig:
    enabled: bool = True  # if false, AdamW trains everything
    lr: float = 0.02
    momentum: float = 0.96
    weight_decay: float = 0.1
    newton_schulz_steps: int = 5

    def __post_init__(self) -> None:
        require(min(self.lr, self.weight_decay) >= 0, "muon: lr and weight_decay must be >= 0")
        require(0 <= self.momentum < 1, "muon.momentum must be in [0, 1)")
        require(self.newton_schulz_steps >= 1, "muon.newton_schulz_steps must be at least 1")


@dataclass(frozen=True)
class OptimizerConfig:
    adamw: AdamWConfig = AdamWConfig()
    muon: MuonConfig = MuonConfig()
    warmup_steps: int = 100
    decay: Literal["cosine", "linear"] = "cosine"
    decay_share: float = 1.0  # of the steps after warm-up; the rate is constant until then

    def __post_init__(self) -> None:
        require(self.warmup_steps >= 0, "warmup_steps must be at least 0")
        require(0 < self.decay_share <= 1, "decay_share must be in (0, 1]")


@dataclass(frozen=True, kw_only=True)
class _Framework:
    """The keys that every config has, whatever its plugin."""

    seed: int = 0
    run_dir: str = "runs/pfn"
    steps_per_epoch: int = 1000
    workers: int = 0  # processes per rank that draw batches; with 0 the rank draws them itself
    threads: int | None = None  # for torch; by default the cores that the workers leave, up to 4
    optimizer: OptimizerConfig = OptimizerConfig()
    trainer: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require(0 <= self.seed < 2**63, "seed must be at least 0 and under 2^63")
        require(self.run_dir, "run_dir must name a folder")
        require(self.steps_per_epoch >= 1, "steps_per_epoch must be at least 1")
        require(self.workers >= 0, "workers must be at least 0")
        require(self.threads is None or self.threads >= 1, "threads must be at least 1")


@dataclass(frozen=True, kw_only=True)
class Config(_Framework):
    prior_name: str
    network_name: str
    prior: Prior
    network: Network
    loss: Loss
    validation: Validation

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Config:
        values = dict(values)
        version = values.pop("format_version", FORMAT_VERSION)
        require(version == FORMAT_VERSION, f"config format {version!r} needs a newer pfnkit")
        prior, network, loss, validation = (
            _pop_section(values, key) for key in ("prior", "network", "loss", "validation")
        )
        framework = checked(_Framework, values)
        require(
            "name" in prior,
            "the config has no prior.name; a delta follows its base: --config BASE --config DELTA",
        )
        prior_name = str(prior.pop("name"))
        plugin = load_plugin(prior_name)
        network_name = str(network.pop("name", next(iter(plugin.networks))))
        require(
            network_name in plugin.networks,
            f"unknown network {network_name!r}; {prior_name} has: {', '.join(plugin.networks)}",
        )
        for part in (plugin.prior, plugin.networks[network_name]):
            taken = "name" in getattr(part, "__dataclass_fields__", ())
            require(not taken, f"{part.__name__} has a field `name`, which configs use; rename it")
        return cls(
            **{f.name: getattr(framework, f.name) for f in fields(framework)},
            prior_name=prior_name,
            network_name=network_name,
            prior=checked(plugin.prior, prior, "prior."),
            network=checked(plugin.networks[network_name], network, "network."),
            loss=checked(plugin.loss, loss, "loss."),
            validation=checked(plugin.validation, validation, "validation."),
        )

    def full_validation(self, overrides: Mapping[str, Any]) -> Validation:
        """The validation section at its defaults, under `overrides` of that section alone."""
        overrides = dict(overrides)
        section = _pop_section(overrides, "validation")
        require(not overrides, f"only validation.* keys apply here, not {', '.join(overrides)}")
        return checked(type(self.validation), section, "validation.")

    def to_dict(self) -> dict[str, Any]:
        """Every key with its value, in plain containers. `from_dict` reads it back."""
        values = {"format_version": FORMAT_VERSION, **asdict(self)}
        for section in ("prior", "network"):
            values[section] = {"name": values.pop(f"{section}_name"), **values[section]}
        return cast(dict[str, Any], _plain(values))


def _pop_section(values: dict[str, Any], key: str) -> dict[str, Any]:
    section = values.pop(key, {})
    require(
        isinstance(section, Mapping), f"config key {key} must be a section, as in {key}.KEY=..."
    )
    return dict(section)


def _plain(value: Any) -> Any:
    if isinstance(value, Enum | Path):
        return value.name if isinstance(value, Enum) else str(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
