"""Everything that one run of `select` has found."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from platform import python_version
from typing import Any

import numpy as np
import pandas as pd

from linear_pfn.analysis import joint
from linear_pfn.analysis.audit import audit, lacking_parts, selected_pairs
from linear_pfn.analysis.result import Result
from linear_pfn.model.notes import Note
from linear_pfn.reports.advice import for_readers
from pfnkit.errors import InputError

NEGLIGIBLE_PIP = 0.05


@dataclass
class Findings:
    result: Result
    later_notes: list[Note] = field(default_factory=list)  # from the four below
    audit: pd.DataFrame | None = None
    network_check: pd.DataFrame | None = None
    sensitivity: pd.DataFrame | None = None
    predictions: pd.DataFrame | None = None

    def keep_notes(self, table: pd.DataFrame, notes: list[Note]) -> pd.DataFrame:
        self.later_notes += notes
        return table

    def add_audit(self, X: Any, y: Any) -> None:
        """If the fit has selected an interaction under a model that is not the robust one."""
        if not selected_pairs(self.result) or not lacking_parts(self.result):
            return
        try:
            self.audit = self.keep_notes(*audit(self.result, X, y))
        except InputError as error:
            text = f"The interactions could not be tried under the robust model: {error}."
            self.later_notes.append(Note.warning("not_audited", text))

    @property
    def notes(self) -> list[Note]:
        return list(dict.fromkeys([*self.result.notes, *self.later_notes]))

    @property
    def warnings(self) -> list[Note]:
        return [note for note in self.notes if note.severity == "warning"]

    @property
    def cautions(self) -> list[str]:
        """The warnings, as a reader of the results needs them."""
        return [text for note in self.warnings if (text := for_readers(note.text))]

    @property
    def remarks(self) -> list[Note]:
        """The routine notes, but for those that the account repeats."""
        routine = (note for note in self.notes if note.severity == "routine")
        return [note for note in routine if note.kind not in ("coding", "left_out")]

    @property
    def failed_audit(self) -> list[str]:
        return [] if self.audit is None else [*self.audit["name"][~self.audit["holds"]]]

    @property
    def target(self) -> str:
        return self.result.scaling.outcome.column

    @property
    def controls(self) -> list[int]:
        return np.flatnonzero(self.result.terms.roles == "control").tolist()

    @property
    def hypotheses(self) -> list[int]:
        return np.flatnonzero(self.result.terms.roles == "hypothesis").tolist()

    @property
    def pips(self) -> pd.Series:
        """Of the terms that could be findings, which is all but the controls."""
        return pd.Series(self.result.posterior.pip)[~self.result.terms.is_control]

    @property
    def shown(self) -> list[int]:
        """The hypotheses, and then the other terms that are worth a line."""
        return [*dict.fromkeys([*self.hypotheses, *notable(self.pips)])]

    @property
    def reported(self) -> list[int]:
        """The hypotheses and the selected terms."""
        return [j for j in self.pips.index if self.result.is_selected[j] or j in self.hypotheses]

    @property
    def tabled(self) -> list[int]:
        """The main table's terms before its controls: the reported ones, or else the likeliest."""
        return self.reported or sorted(notable(self.pips)[:5])

    def by_term(self, check: pd.DataFrame) -> pd.DataFrame:
        """The network's check without controls, and with one row for a factor or a curve."""
        terms = self.result.terms
        owners = check["name"].map(dict(zip(terms.effect_names, terms.owner, strict=True)))
        kept = ~owners.duplicated() & ~terms.is_control[owners]
        return check.assign(name=[terms.names[j] for j in owners])[kept]

    def top_models(self, count: int) -> pd.DataFrame:
        """Without the controls, which all of them hold."""
        models, terms = joint.top_models(self.result, count), self.result.terms
        controls = {*np.array(terms.names, object)[terms.is_control]}
        others = models["effects"].map(lambda own: [name for name in own if name not in controls])
        return models.assign(effects=others)

    @property
    def centers(self) -> dict[str, float]:
        return dict(zip(self.result.scaling.predictors, self.result.scaling.center, strict=True))

    @cached_property
    def effects(self) -> pd.DataFrame:
        """The summary, with whatever else the method gives for each effect."""
        result, parts = self.result, []
        if result.posterior.has_intervals:
            given = joint.intervals(result, given_inclusion=True).add_suffix("_if_in")
            parts += [joint.intervals(result).drop(columns=["name", "mean"]), given.iloc[:, 1:]]
        if result.family.ratio:
            ratios = joint.ratios(result).iloc[:, 1:]
            parts.append(ratios.set_axis(["ratio", "ratio_lower", "ratio_upper"], axis=1))
        if self.sampling:
            parts.append(joint.diagnostics(result).drop(columns="name"))
        table = pd.concat([result.summary(), *parts], axis=1)
        if result.terms.names != result.terms.effect_names:
            table["term"] = [result.terms.names[j] for j in result.terms.owner]
        return table

    @cached_property
    def with_intervals(self) -> "Findings":
        """These or, for weights that give no intervals, the same by another engine."""
        if self.result.posterior.has_intervals:
            return self
        return Findings(self.result.reference, audit=self.audit)

    @cached_property
    def sampling(self) -> dict[str, float] | None:
        """The worst diagnostics, if there were chains."""
        if not (runs := joint.chains(self.result)):
            return None
        table = joint.diagnostics(self.result)
        worst = {
            "r_hat": table["r_hat"].max(),
            "ess": table["ess"].min(),
            "mcse": table["mcse"].max(),
        }
        chains = sum(run.chains for run in runs)
        return {"chains": chains, "sweeps": min(run.sweeps for run in runs), **worst}


@cache
def versions() -> dict[str, str]:
    packages = ("pfnkit", "numpy", "scipy", "numba")
    return {name: version(name) for name in packages} | {"Python": python_version()}


def notable(pip: pd.Series, fewest: int = 5) -> pd.Index:
    """The effects worth a line, most probable first."""
    ranked = pip.round(3).sort_values(ascending=False, kind="stable")
    return ranked.index[: max(fewest, int((pip >= NEGLIGIBLE_PIP).sum()))]
