"""A run's config: a plain dict checked against dataclasses, pfnkit's own and its plugin's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import Any, Literal, cast

from pfnkit.config.schema import checked, leaves
from pfnkit.errors import require
from pfnkit.plugin import Loss, Network, NoValidation, Plugin, Prior, Validation
from pfnkit.registry import is_import_path, load_part, load_plugin

FORMAT_VERSION = 1
PARTS = "prior", "network", "loss", "validation"  # the sections that a plugin defines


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
    float32: bool = False  # orthogonalize in it on a GPU too, in place of bfloat16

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
    init_from: str | None = None  # weights to start from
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
    loss_name: str | None  # if it is not the plugin's own
    validation_name: str | None
    prior: Prior
    network: Network
    loss: Loss
    validation: Validation

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Config:
        values = dict(values)
        version = values.pop("format_version", FORMAT_VERSION)
        require(version == FORMAT_VERSION, f"config format {version!r} needs a newer pfnkit")
        prior, network, loss, validation = (_pop_section(values, key) for key in PARTS)
        framework = checked(_Framework, values)
        require(
            "name" in prior,
            "the config has no prior.name; a delta follows its base: --config BASE --config DELTA",
        )
        prior_name = str(prior.pop("name"))
        plugin = load_plugin(prior_name)
        drawing = checked(_nameless(plugin.prior), prior, "prior.")
        plugin = _completed(plugin, drawing, has_own_loss="name" in loss)

        network_name = str(network.pop("name", next(iter(plugin.networks))))
        require(
            network_name in plugin.networks or is_import_path(network_name),
            f"unknown network {network_name!r}; {prior_name} has: {', '.join(plugin.networks)}. "
            "Name your own by import path, as in my_file:MyNetwork",
        )
        network_type = plugin.networks.get(network_name) or load_part(network_name, "network")
        loss_name, loss_type = _named(loss, "loss", plugin.loss)
        validation_name, judge = _named(validation, "validation", plugin.validation or NoValidation)
        return cls(
            **vars(framework),
            prior_name=prior_name,
            network_name=network_name,
            loss_name=loss_name,
            validation_name=validation_name,
            prior=drawing,
            network=checked(_nameless(network_type), network, "network."),
            loss=checked(loss_type, loss, "loss."),
            validation=checked(judge, validation, "validation."),
        )

    def for_judging(self, overrides: Mapping[str, Any]) -> Config:
        """With the full panel, and under `overrides` of the validation and the prior."""
        overrides = dict(overrides)
        validation, prior = (_pop_section(overrides, key) for key in ("validation", "prior"))
        others = ", ".join(overrides)
        require(not overrides, f"only validation.* and prior.* keys apply here, not {others}")
        own = self.to_dict()["prior"]
        name = str(prior.pop("name", own.pop("name")))
        kept = dict(leaves(own)) if name == self.prior_name else {}
        validation_name, judge = _named(validation, "validation", type(self.validation))
        return replace(
            self,
            validation_name=validation_name or self.validation_name,
            prior=checked(load_plugin(name).prior, kept | dict(leaves(prior)), "prior."),
            validation=checked(judge, validation, "validation."),
        )

    def to_dict(self) -> dict[str, Any]:
        """Every key with its value, in plain containers. `from_dict` reads it back."""
        values = {"format_version": FORMAT_VERSION, **asdict(self)}
        for section in PARTS:
            if name := values.pop(f"{section}_name"):
                values[section] = {"name": name, **values[section]}
        return cast(dict[str, Any], plain(values))


def _completed(plugin: Plugin, prior: Prior, has_own_loss: bool) -> Plugin:
    """With what the type of the prior's batch implies, if it has no loss of its own."""
    if plugin.loss:
        require(plugin.networks, "a Plugin with a loss of its own needs a network too")
        return plugin
    from pfnkit.batches import SCALE_STREAM, draw
    from pfnkit.tasks.choice import REGRESSION, task_of

    task = task_of(draw(prior, 0, 0, SCALE_STREAM))
    # Another batch is for the user's own network and loss. Ours would say what is wrong with it.
    networks, loss, validation = task or REGRESSION
    return replace(
        plugin,
        networks={**plugin.networks, **networks, **plugin.networks},
        loss=loss,
        validation=plugin.validation or (None if has_own_loss and not task else validation),
    )


def _named(section: dict[str, Any], kind: str, usual: Any) -> tuple[str | None, Any]:
    """Takes any `name` out of a section, and gives it with the dataclass that it chooses."""
    if "name" not in section or _has_name(usual):  # then the key is the usual part's own
        return None, usual
    name = str(section.pop("name"))
    return name, _nameless(load_part(name, kind))


def _nameless(schema: Any) -> Any:
    """A part that the key `name` has chosen cannot have that key too."""
    fault = f"{schema.__name__} has a field `name`, which configs use; rename it"
    require(not _has_name(schema), fault)
    return schema


def _has_name(schema: Any) -> bool:
    return "name" in getattr(schema, "__dataclass_fields__", ())


def _pop_section(values: dict[str, Any], key: str) -> dict[str, Any]:
    section = values.pop(key, {})
    require(
        isinstance(section, Mapping), f"config key {key} must be a section, as in {key}.KEY=..."
    )
    return dict(section)


def plain(value: Any) -> Any:
    """In the types that YAML and JSON have."""
    if isinstance(value, Enum | Path):
        return value.name if isinstance(value, Enum) else str(value)
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value
