"""A fit's one result. The estimator, reports, plots and `fit_many` read nothing else."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from linear_pfn.analysis.methods import Engines
from linear_pfn.analysis.question import Question
from linear_pfn.analysis.settings import Settings
from linear_pfn.data.tables.account import Account
from linear_pfn.data.tables.arrays import as_frame, as_outcome
from linear_pfn.data.tables.coding import Scaling
from linear_pfn.data.tables.columns import floats
from linear_pfn.engines.engine import Engine
from linear_pfn.model.inclusion import bayes_factors, inclusion
from linear_pfn.model.likelihood import Likelihood, Quality
from linear_pfn.model.names import folded
from linear_pfn.model.notes import Note
from linear_pfn.model.posterior import JointPosterior, Posterior
from linear_pfn.model.predictive import Predictive
from linear_pfn.model.problem import Problem, summarize
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats
from pfnkit.errors import require


@dataclass(frozen=True, eq=False)
class Case:
    """A question on a table, ready for its engine. It keeps no rows."""

    settings: Settings
    question: Question
    scaling: Scaling
    account: Account
    likelihood: Likelihood
    problem: Problem
    engines: Engines
    engine: Engine
    case_notes: Sequence[Note]

    @property
    def terms(self) -> Terms:
        return self.problem.terms


@dataclass(frozen=True, eq=False)
class Result(Case):
    """A case and its posterior, in the user's names and units."""

    posterior: Posterior

    @property
    def notes(self) -> list[Note]:
        notes = [*self.case_notes, *self.posterior.notes]
        if doubt := self.posterior.doubt:
            other = self.engines.best_joint(self.problem).name
            text = f"The network may be far off here: {doubt}. Use the method {other!r}."
            notes.append(Note.warning("doubtful_network", text))
        return notes

    @property
    def is_joint(self) -> bool:
        """Whether the posterior is over whole models, as intervals and credible sets need."""
        return isinstance(self.posterior, JointPosterior)

    @property
    def reference(self) -> "Result":
        """The same case with a joint posterior."""
        return self if self.is_joint else self._by_joint_engine

    @property
    def pip(self) -> Floats:
        """By effect, (d,), like the next two. An effect has its term's."""
        return self.posterior.pip[self.terms.owner]

    @cached_property
    def units(self) -> Floats:
        """What turns the problem's coefficients into the user's, for centred predictors."""
        return self.likelihood.factor / self.terms.scales(self.scaling.sd)

    @property
    def coef(self) -> Floats:
        return self.posterior.coef * self.units

    @property
    def intercept(self) -> float:
        own = self.problem.intercept(self.posterior.coef)
        return self.likelihood.shift + self.likelihood.factor * own

    @cached_property
    def quality(self) -> Quality:
        return self.likelihood.quality(self.posterior)

    def standardized(self, coef: Any) -> Any:
        """The user's coefficients (..., d) in sd of the outcome per sd of each predictor."""
        return coef / self.units * self.likelihood.factor / self.likelihood.sd

    def by_effect(self, /, **columns: Any) -> pd.DataFrame:
        return pd.DataFrame({"name": np.array(self.terms.effect_names, dtype=object), **columns})

    def by_term(self, /, **columns: Any) -> pd.DataFrame:
        return pd.DataFrame({"name": np.array(self.terms.names, dtype=object), **columns})

    def collapsed(self, by_effect: pd.DataFrame) -> pd.DataFrame:
        """A table of PIPs with one row for each term."""
        first = by_effect.iloc[self.terms.starts[:-1]].reset_index(drop=True)
        return first.assign(name=self.terms.names)

    def term_table(self) -> pd.DataFrame:
        prior = inclusion(self.problem.prior.active, self.terms)
        kinds = [term.kind for term in self.terms.items]
        return self.by_term(kind=kinds, prior=prior, pip=self.posterior.pip)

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
            selected=self.pip > 0.5,
        )

    def predict(self, X: Any) -> Floats:
        if np.isnan(self.intercept):  # these weights give no coefficients
            return self.predictive(X).mean()
        signal = [self.terms.signal(x, self.posterior.coef) for x in self._new_rows(X)]
        return self.intercept + self.likelihood.factor * np.concatenate(signal)

    def predictive(self, X: Any, quick: bool = False) -> Predictive:
        return self.likelihood.predictive(self.posterior, np.vstack([*self._new_rows(X)]), quick)

    def outcome(self, y: Any, rows: int) -> Floats:
        """Any form of the fitted outcome as numbers."""
        return floats(self.scaling.outcome.read(as_outcome(y, rows)))

    def frame(self, X: Any) -> pd.DataFrame:
        """X under the fitted names. Columns match by name if both have names, or by position."""
        frame, named = as_frame(X)
        if not (named and self.question.choices.named):
            width, expected = frame.shape[1], len(self.question.columns)
            message = f"X has {width} features, but LinearPFN is expecting {expected} features"
            require(width == expected, f"{message} as input")
            frame.columns = list(self.question.columns)
        spelling = {folded(name): name for name in frame.columns}
        absent = [c.column for c in self.scaling.codings if c.column not in frame.columns]
        renamed = {spelling[folded(name)]: name for name in absent if folded(name) in spelling}
        return frame.rename(columns=renamed)

    def fitted_rows(self, X: Any, y: Any) -> tuple[pd.DataFrame, pd.Series]:
        """The complete rows and used columns of the X and y that were fitted. It stores none."""
        frame = self.frame(X)
        columns, outcome = self.scaling.read(frame), self.outcome(y, len(frame))
        rows = np.flatnonzero(~np.isnan(sum(map(floats, columns), outcome)))
        refusal = "this needs the X and y that were fitted"
        require(len(rows) == self.problem.n, refusal)

        fitted = self.likelihood.unweighted(self.problem)
        mains = Terms.singles(self.terms.predictors, pairs=())
        scaled = (outcome[rows] - self.likelihood.shift) / self.likelihood.factor
        given = summarize(mains, fitted.prior, self.scaling.chunks(columns, rows), scaled)
        size = np.sqrt(fitted.n * (scaled @ scaled))
        require(np.abs(given.moment - fitted.moment[: len(mains)]).max() <= 1e-4 * size, refusal)
        used = frame[[coding.column for coding in self.scaling.codings]].iloc[rows]
        return used, pd.Series(outcome[rows], used.index, name=self.scaling.outcome.column)

    def restated(self, **changes: Any) -> Settings:
        """The settings that ask the same of `fitted_rows`, or of some of those."""
        question, codings = self.question, self.scaling.codings
        same: dict[str, Any] = {
            "predictors": [coding.column for coding in codings],
            "random_state": self.engines.sampler.seed,
            "categorical": None,
            "reference": {coding.column: coding.levels[0] for coding in codings if coding.levels},
            "always": question.always,
            "moderators": question.moderators,
            "interactions": "all" if question.pairs is None else question.pairs,
            "curves": True if question.curves is None else question.curves,
        }
        return replace(self.settings, **same | changes)

    def _new_rows(self, X: Any) -> Iterator[Floats]:
        return self.scaling.chunks(self.scaling.read(self.frame(X)))

    @cached_property
    def _by_joint_engine(self) -> "Result":
        engine = self.engines.best_joint(self.problem)
        return replace(self, engine=engine, posterior=engine.solve(self.problem))
