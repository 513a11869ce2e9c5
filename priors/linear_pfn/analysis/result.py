"""A fit's one result. The estimator, reports, plots and `fit_many` read nothing else."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from linear_pfn.analysis.methods import Engines
from linear_pfn.analysis.new_rows import new_rows
from linear_pfn.analysis.question import Question
from linear_pfn.analysis.settings import Settings
from linear_pfn.analysis.user_data import Trace, UserData
from linear_pfn.data.formulas.formula import Formula
from linear_pfn.data.tables.account import Account
from linear_pfn.data.tables.arrays import as_frame, as_outcome
from linear_pfn.data.tables.coding import Scaling, ZScores
from linear_pfn.data.tables.columns import floats
from linear_pfn.engines.engine import Engine
from linear_pfn.model.families.family import Family
from linear_pfn.model.inclusion import bayes_factors, inclusion
from linear_pfn.model.likelihoods.likelihood import Likelihood, NewRows, Quality, Reduction
from linear_pfn.model.names import folded
from linear_pfn.model.noise.clusters import Clusters
from linear_pfn.model.notes import Note
from linear_pfn.model.posteriors.controlled import controlled
from linear_pfn.model.posteriors.pooled import pooled
from linear_pfn.model.posteriors.posterior import JointPosterior, Posterior
from linear_pfn.model.posteriors.predictive import Predictive
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import Problem
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints, Mask
from pfnkit.errors import require


@dataclass(frozen=True, eq=False)
class Result:
    """A question on a table and its posterior, in the user's names and units."""

    settings: Settings
    family: Family  # as fitted to this outcome
    question: Question
    scaling: Scaling
    account: Account
    trace: Trace
    reductions: Sequence[Reduction]  # several if gaps were imputed
    engines: Engines
    engine: Engine
    posterior: Posterior
    case_notes: Sequence[Note]  # those that hold whichever engine answers
    formula: Formula | None = None  # if one made the question's columns
    scale_dependent: tuple[int, ...] = ()  # the pairs that another scale of the outcome removes

    @property
    def likelihood(self) -> Likelihood:
        """With imputations the first one's, like the next. They share their scales and terms."""
        return self.reductions[0].likelihood

    @property
    def problem(self) -> Problem:
        return self.reductions[0].problem

    @property
    def terms(self) -> Terms:
        return self.problem.terms

    @property
    def notes(self) -> list[Note]:
        return [*self.case_notes, *self.answer_notes]

    @property
    def answer_notes(self) -> list[Note]:
        notes = [*self.posterior.notes]
        if doubt := self.posterior.doubt:
            other = self.engines.best_joint(self.problem).name
            text = f"The network may be far off here: {doubt}. Use the method {other!r}."
            notes.append(Note.warning("doubtful_network", text))
        return notes

    @property
    def is_joint(self) -> bool:
        """Whether the posterior is over whole models, as credible sets and draws need."""
        return isinstance(self.posterior, JointPosterior)

    @property
    def reference(self) -> "Result":
        """The same question with a joint posterior."""
        return self if self.is_joint else self._by_joint_engine

    def answered_by(self, engine: Engine, prior: ModelPrior | None = None) -> "Result":
        """By any engine, and under any prior."""
        posterior = solve(self.reductions, engine, self.settings.pip_tolerance, prior)
        return replace(self, engine=engine, posterior=posterior)

    @property
    def weight_type(self) -> str | None:
        return None if self.trace.weights is None else self.settings.weight_type

    @property
    def imputes(self) -> bool:
        return self.settings.missing == "impute" or self.account.imputations > 0

    @property
    def is_checkable(self) -> bool:
        """Whether the network can answer this question."""
        return not self.engines.objection(self.engines.network, self.problem)

    @property
    def pip(self) -> Floats:
        """By effect, (d,), like the next two. An effect has its term's."""
        return self.posterior.pip[self.terms.owner]

    @property
    def is_selected(self) -> Mask:
        """By term, (T,)."""
        return (self.posterior.pip > 0.5) & ~np.isin(range(len(self.terms)), self.scale_dependent)

    @cached_property
    def units(self) -> Floats:
        """What turns the problem's coefficients into the user's, for centred predictors."""
        return self.likelihood.factor / self.terms.scales(self.scaling.sd)

    @property
    def coef(self) -> Floats:
        return self.posterior.coef * self.units

    @property
    def intercept(self) -> float:
        return self.likelihood.shift + self.likelihood.factor * self.posterior.intercept

    @cached_property
    def quality(self) -> Quality:
        pairs = zip(self.reductions, self.posterior.parts, strict=True)
        each = [reduction.likelihood.quality(part) for reduction, part in pairs]
        return Quality._make(sum(values) / len(each) for values in zip(*each, strict=True))

    @property
    def clusters(self) -> Clusters | None:
        each = [own for reduction in self.reductions if (own := reduction.likelihood.clusters)]
        return Clusters.averaged(each) if each else None

    @property
    def own_estimates(self) -> dict[str, float]:
        """Of the family's own parameters."""
        return self.family.own_estimates(self.posterior.own)

    def column_pips(self) -> Floats:
        """For each column of X, the largest PIP of a term made from it, or 0 if it was not used."""
        mains = self.pip[: len(self.scaling.sources)]  # no child is likelier than its parents
        columns = np.array([own.mean_of or own.column for own in self.scaling.codings], object)
        largest = pd.Series(mains).groupby(columns[self.scaling.owners]).max()
        if self.formula:
            sources = {own.name: own.columns for own in self.formula.predictors}
            pips = [(name, pip) for own, pip in largest.items() for name in sources[own]]
            largest = pd.Series(dict(sorted(pips, key=lambda two: two[1])))
        return largest.reindex(self.columns, fill_value=0.0).to_numpy()

    @property
    def columns(self) -> Sequence[str]:
        """Those of X."""
        return (self.formula or self.question).columns

    def standardized(self, coef: Any) -> Any:
        """The user's coefficients (..., d) in sd of the outcome per sd of each predictor."""
        return coef / self.units * self.likelihood.factor / self.likelihood.sd

    def by_effect(self, /, **columns: Any) -> pd.DataFrame:
        return pd.DataFrame({"name": np.array(self.terms.effect_names, dtype=object), **columns})

    def collapsed(self, by_effect: pd.DataFrame) -> pd.DataFrame:
        """A table of PIPs with one row for each term."""
        first = by_effect.iloc[self.terms.starts[:-1]].reset_index(drop=True)
        return first.assign(name=self.terms.names)

    def term_table(self) -> pd.DataFrame:
        prior = inclusion(self.problem.prior.active, self.terms)
        names, kinds = np.array(self.terms.names, object), [term.kind for term in self.terms.items]
        table = {"name": names, "kind": kinds, "prior": prior, "pip": self.posterior.pip}
        return pd.DataFrame(table | self._roles(np.arange(len(names))))

    def summary(self) -> pd.DataFrame:
        prior = inclusion(self.problem.prior.active, self.terms)[self.terms.owner]
        bayes_factor, bound = bayes_factors(prior, self.pip)
        return self.by_effect(
            prior=prior,
            pip=self.pip,
            bound=bound,
            bayes_factor=bayes_factor,
            coef=self.coef,
            coef_std=self.standardized(self.coef),
            selected=self.is_selected[self.terms.owner],
            **self._roles(self.terms.owner),
        )

    def _roles(self, terms: Ints) -> dict[str, np.ndarray]:
        """The columns that only some fits have."""
        roles = {} if self.terms.is_counted.all() else {"role": self.terms.roles[terms]}
        scaled = {"scale_dependent": np.isin(terms, self.scale_dependent)}
        return roles | scaled if self.scale_dependent else roles

    def predict(self, X: Any) -> Floats:
        return np.concatenate(
            [self.likelihood.predict(self.posterior, own) for own in self._new_rows(X)]
        )

    def predictive(self, X: Any, quick: bool = False, fill: bool = False) -> Predictive:
        """`fill` completes rows with gaps even if the fit imputed none."""
        rows = NewRows._make(map(np.concatenate, zip(*self._new_rows(X, fill), strict=True)))
        return self.likelihood.predictive(self.posterior, rows, quick)

    def outcome(self, y: Any, rows: int) -> Floats:
        """Any form of the fitted outcome as numbers."""
        return floats(self.scaling.outcome.read(as_outcome(y, rows)))

    def observed(self, X: Any, y: Any) -> Any:
        """y, or without it the outcome that the formula names."""
        return self.formula.observed(self._named(X)) if self.formula and y is None else y

    def companion(self, X: Any) -> Floats:
        """The rows' exposure, trials or event, or else 1."""
        frame, companion = self.frame(X), self.question.companion
        if companion is None:
            return np.ones(len(frame))
        self.family.check_companion(column := companion.read(frame))
        return floats(column)

    @property
    def needed_columns(self) -> list[str]:
        """For a prediction."""
        question = self.question
        names = [coding.column for coding in self.scaling.given.codings]
        names += [name for columns in question.absorb for name in columns]
        if question.companion and question.companion.role != "event":
            names.append(question.companion.column)
        return [*dict.fromkeys(names)]

    @property
    def _fitted_columns(self) -> list[str]:
        companion = self.question.companion
        names = *self.needed_columns, companion and companion.column, self.question.time
        return [name for name in dict.fromkeys(names) if name is not None]

    def frame(self, X: Any) -> pd.DataFrame:
        """X under the fitted names, with what a formula computes."""
        frame = self._named(X)
        return self.formula.completed(frame, self.needed_columns) if self.formula else frame

    def _named(self, X: Any) -> pd.DataFrame:
        """Columns match by name if both have names, or by position."""
        frame, named = as_frame(X)
        if not (named and self.question.choices.named):
            width, expected = frame.shape[1], len(self.columns)
            message = f"X has {width} features, but LinearPFN is expecting {expected} features"
            require(width == expected, f"{message} as input")
            frame.columns = list(self.columns)
        spelling = {folded(name): name for name in frame.columns}
        absent = [name for name in self._fitted_columns if name not in frame.columns]
        renamed = {spelling[folded(name)]: name for name in absent if folded(name) in spelling}
        return frame.rename(columns=renamed)

    def fitted_rows(self, X: Any, y: Any) -> UserData:
        """The used rows and columns of the X and y that were fitted, as pandas objects."""
        frame, rows, y = self.frame(X), self.trace.rows, self.observed(X, y)
        scaling, outcome = self.scaling.given, self.outcome(y, len(frame))
        columns = scaling.read(frame, "average")
        refusal = "this needs the X and y that were fitted"
        require(rows is None or len(frame) == self.account.rows_read, refusal)
        if rows is None:
            rows = np.flatnonzero(~np.isnan(sum(map(floats, columns), outcome)))
        require(len(rows) == self.account.rows_used, refusal)
        require(self.trace.matches(ZScores(scaling, columns, rows), outcome[rows]), refusal)
        require({*self._fitted_columns} <= {*frame.columns}, refusal)
        used = frame[self._fitted_columns].iloc[rows]
        observed = as_outcome(y, len(frame)).iloc[rows].set_axis(used.index)
        weights = None if self.trace.weights is None else pd.Series(self.trace.weights, used.index)
        groups = pd.DataFrame(self.trace.groupings, used.index) if self.trace.groupings else None
        return UserData(used, observed, weights, groups)

    def restated(self, **changes: Any) -> Settings:
        """The settings that ask the same of `fitted_rows`, or of some of those."""
        question, codings = self.question, self.scaling.given.codings
        same: dict[str, Any] = {
            "predictors": [coding.column for coding in codings],
            "random_state": self.engines.sampler.seed,
            "categorical": None,
            "reference": {coding.column: coding.levels[0] for coding in codings if coding.levels},
            **dict([question.companion] if question.companion else []),
            "absorb": [":".join(columns) for columns in question.absorb],
            "family": self.settings.family_name,
            "time": question.time or "none",
            "missing": "impute" if self.account.imputations else "drop",
            "always": question.terms_in("control"),
            "test": question.terms_in("hypothesis"),
            "moderators": question.moderators,
            "interactions": "all" if question.pairs is None else question.pairs,
            "curves": self.settings.curves if question.curves is None else question.curves,
        }
        return replace(self.settings, **same | changes)

    def _new_rows(self, X: Any, fill: bool = False) -> Iterator[NewRows]:
        companion, settings = self.question.companion, self.settings
        is_needed = companion and companion.column in self.needed_columns
        companions = {companion.role: self.companion(X)} if companion and is_needed else {}
        fit, fill = (self.likelihood, self.posterior), fill or self.imputes
        return new_rows(self.frame(X), self.scaling, fit, companions, settings.unseen_levels, fill)

    @cached_property
    def _by_joint_engine(self) -> "Result":
        return self.answered_by(self.engines.best_joint(self.problem))


def solve(
    reductions: Sequence[Reduction],
    engine: Engine,
    tolerance: float,
    prior: ModelPrior | None = None,
) -> Posterior:
    """The average over a table's imputations, each of which may therefore be rougher."""
    count, parts = len(reductions), []
    for number, (likelihood, problem) in enumerate(reductions):
        own = problem.under(prior) if prior else problem
        solver = partial(controlled, engine.for_part(number, count).solve)
        parts.append(likelihood.posterior(own, solver, tolerance * math.sqrt(count)))
    return pooled(parts)
