"""Everything that one run of `select` has found."""

from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from platform import python_version

import pandas as pd

from linear_pfn.estimator import LinearPFN
from linear_pfn.posterior.joint import JointPosterior
from linear_pfn.posterior.sampled import SampledPosterior

NEGLIGIBLE_PIP = 0.05


@dataclass
class Findings:
    fit: LinearPFN
    notes: list[str]
    network_check: pd.DataFrame | None = None
    sensitivity: pd.DataFrame | None = None
    predictions: pd.DataFrame | None = None

    @property
    def target(self) -> str:
        return self.fit.account_.columns[0].column

    @property
    def is_joint(self) -> bool:
        return isinstance(self.fit._posterior, JointPosterior)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """The summary, with whatever else the method gives for each effect."""
        fit, parts = self.fit, []
        if self.is_joint:
            given = fit.intervals(given_inclusion=True).add_suffix("_if_in")
            parts += [fit.intervals().drop(columns=["name", "mean"]), given.iloc[:, 1:]]
        if isinstance(fit._posterior, SampledPosterior):
            parts.append(fit.diagnostics().drop(columns="name"))
        return pd.concat([fit.summary(), *parts], axis=1)

    @cached_property
    def sampling(self) -> dict[str, float] | None:
        """The worst diagnostics, if there were chains."""
        if not isinstance(sampled := self.fit._posterior, SampledPosterior):
            return None
        r_hat, ess, mcse = sampled.diagnostics
        worst = {"r_hat": r_hat.max(), "ess": ess.min(), "mcse": mcse.max()}
        return {"chains": sampled.chains, "sweeps": sampled.sweeps, **worst}


def versions() -> dict[str, str]:
    packages = ("pfnkit", "torch", "numpy", "scipy", "numba")
    return {name: version(name) for name in packages} | {"Python": python_version()}


def notable(pip: pd.Series, fewest: int = 5) -> pd.Index:
    """The effects worth a line, most probable first."""
    ranked = pip.round(3).sort_values(ascending=False, kind="stable")
    return ranked.index[: max(fewest, int((pip >= NEGLIGIBLE_PIP).sum()))]
