"""A formula, with the names of one table's columns."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from linear_pfn.data.formulas.expansion import Expansion
from linear_pfn.data.formulas.syntax import DOT, FORM, ONLY_PAIRS, bounded, parse, spelt
from linear_pfn.data.formulas.variables import Variable, column_nodes
from linear_pfn.model.names import find_name
from pfnkit.errors import InputError, require


@dataclass(frozen=True)
class Formula:
    columns: Sequence[str]  # the table's
    mentioned: Sequence[str]  # those that it names
    has_dot: bool
    outcome: Variable | None  # if it is among the columns
    trials: Variable | None
    predictors: Sequence[Variable]
    pairs: Sequence[tuple[str, str]]
    factors: Sequence[str]  # marked by C()
    curves: Sequence[str]

    @classmethod
    def of(
        cls,
        text: str,
        columns: Sequence[str],
        usable: Callable[[list[str]], list[str]] = lambda names: [],
        has_outcome: bool = True,
    ) -> "Formula":
        """A full stop stands for the `usable` ones of the columns beside the outcome."""
        with bounded():
            left, right = parse(text)
            if has_outcome:
                require(left, f"{FORM}; in Python, one that starts with ~ needs y")
            else:
                require(
                    isinstance(left, ast.Name | None),
                    "this formula computes its outcome from X, so leave y out; or give y, and "
                    "start the formula with ~",
                )
            left, named = left if has_outcome else None, left
            own, others = (column_nodes(side) if side else [] for side in (left, right))
            for node in (*own, *others):
                node.id = _exact(node.id, columns)
            taken = {node.id for node in own} | {named.id if isinstance(named, ast.Name) else ""}
            has_dot = any(getattr(node, "value", 0) is DOT for node in ast.walk(right))
            expansion = Expansion(usable([n for n in columns if n not in taken]) if has_dot else [])
            terms = sorted(expansion.terms(right).values(), key=len)
            outcome, trials = _outcome(left) if left else (None, None)
        for term in terms[-1:]:
            require(len(term) <= 2, f"{':'.join(term)} {ONLY_PAIRS}")
        used = {name: expansion.variables[name] for term in terms for name in term}
        if outcome:
            require(outcome.name not in used, f"{outcome.name!r} is on both sides of the formula")
        mentioned = [*dict.fromkeys(node.id for node in (*own, *others))]
        pairs = [(term[0], term[1]) for term in terms if len(term) == 2]
        marked = ([name for name in names if name in used] for names in expansion.marked.values())
        return cls(columns, mentioned, has_dot, outcome, trials, [*used.values()], pairs, *marked)

    @property
    def computed(self) -> list[Variable]:
        """All but the outcome that are no plain columns."""
        return [own for own in (*self.predictors, self.trials) if own and own.tree]

    def completed(self, frame: pd.DataFrame, needed: Sequence[str]) -> pd.DataFrame:
        """With those of the needed columns that it computes."""
        lacking = (own for own in self.computed if own.name in needed and own.name not in frame)
        made = {own.name: own.read(_sources(own, frame)).array for own in lacking}
        return pd.concat([frame, pd.DataFrame(made, frame.index)], axis=1) if made else frame

    def observed(self, frame: pd.DataFrame) -> pd.Series:
        require(self.outcome, "this needs y")
        assert self.outcome
        return self.outcome.read(_sources(self.outcome, frame))


def outcome_column(text: str) -> str:
    """The first that it names, as typed. A file's header is found by it."""
    left = parse(text)[0]
    require(names := column_nodes(left) if left else [], FORM)
    return names[0].id


def _exact(name: str, columns: Sequence[str]) -> str:
    try:
        return find_name(name, columns)
    except InputError as error:
        raise InputError(f"{error} (put a name with spaces or signs in `backticks`)") from error


def _sources(variable: Variable, frame: pd.DataFrame) -> pd.DataFrame:
    return frame[[find_name(n, [*frame]) for n in variable.columns]].set_axis(
        variable.columns, axis=1
    )


def _outcome(node: ast.expr) -> tuple[Variable, Variable | None]:
    """And its trials, from R's cbind(successes, failures)."""
    match node:
        case ast.Call(ast.Name("cbind"), [hits, misses]):
            match misses:
                case ast.BinOp(trials, ast.Sub(), less) if spelt(less) == spelt(hits):
                    return Variable.of(hits), Variable.of(trials)
            return Variable.of(hits), Variable.of(ast.BinOp(hits, ast.Add(), misses))
        case ast.Name() | ast.Call():
            return Variable.of(node), None
    raise InputError(f"{FORM}; to compute the outcome, write I({spelt(node)})")
