"""All that a user chooses about a fit.

Each field is an argument of the estimators, with its documentation, and a flag of `select`.
"""

import math
import os
from argparse import BooleanOptionalAction
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from linear_pfn.analysis.options import (
    COLUMN,
    COLUMNS,
    SWITCH,
    Option,
    Values,
    is_switch,
    number,
    one_of,
    option,
    several,
    words,
)
from linear_pfn.model.families import FAMILIES, family_class
from linear_pfn.model.names import folded
from pfnkit.errors import InputError, require

if TYPE_CHECKING:  # `--help` does not wait for these
    from linear_pfn.model.families.family import Family
    from linear_pfn.model.prior import ModelPrior

ColumnChoice: TypeAlias = str | int | Sequence[str | int] | None
# The robust model's parts, and the value that turns each on.
PARTS: dict[str, Any] = {"prior": "wide", "factors": "whole", "curves": True, "noise": "robust"}
_METHODS = "auto", "pfn", "exact", "mcmc"
_FAMILY_OPTIONS = {
    "exposure": "an exposure needs",
    "trials": "trials need",
    "event": "an event needs",
    "levels": "ordered levels need",
    "bounds": "bounds need",
}


def _taking(key: str) -> list[str]:
    return [name for name in FAMILIES if key in family_class(name).options]


def _bounds(given: list[str]) -> tuple[float | None, ...]:
    try:
        return tuple(
            None if folded(end) == "none" else float(end.replace(",", ".")) for end in given
        )
    except ValueError as error:
        raise InputError(f"--bounds takes two numbers, or 'none' for one: {error}") from error


def _are_bounds(ends: Any) -> bool:
    if not _is_list(ends) or len(ends) > 2 or not all(isinstance(end, Real | None) for end in ends):
        return False
    low, high = ends
    return bool((-math.inf if low is None else low) < (math.inf if high is None else high))


def _is_list(value: Any) -> bool:
    return np.ndim(value) == 1 and len(value) > 1


def _levels(given: list[str]) -> dict[str, str]:
    require(all("=" in word for word in given), "--reference takes COLUMN=LEVEL")
    return dict(word.split("=", 1) for word in given)


def _curves(given: list[str]) -> bool | list[str]:
    return not given if [*map(folded, given)] in ([], ["none"]) else given


def _constants(given: list[str]) -> dict[str, Any]:
    from pfnkit.config.layering import merge_layers  # slow to import

    return merge_layers([], [word if "=" in word else f"name={word.lower()}" for word in given])


def _prior_name(prior: Any) -> Any:
    return prior.get("name") if isinstance(prior, Mapping) else prior


def _is_prior(prior: Any) -> bool:
    name = _prior_name(prior)
    return name is None or (isinstance(name, str) and name in ("paper", "wide"))


def _is_seed(seed: Any) -> bool:
    is_generator = isinstance(seed, np.random.RandomState | np.random.Generator | None)
    return is_generator or (isinstance(seed, Integral) and int(seed) >= 0)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A column is given by its name or its position."""

    formula: str | None = option(
        None,
        Values({"metavar": "TEXT"}, "text", lambda text: isinstance(text, str)),
        "the data",
        "The outcome, the predictors and their pairs, as in 'log(y) ~ a * b + log(c)'.",
    )
    predictors: ColumnChoice = option(
        None,
        COLUMNS,
        "the data",
        "Use only these columns, and those that another option names. By default every column is "
        "used but labels, dates and free text.",
    )
    categorical: ColumnChoice = option(None, COLUMNS, "the data", "Codes to treat as factors.")
    reference: Mapping[Any, Any] | None = option(
        None,
        Values(words("COLUMN=LEVEL"), read=_levels),
        "the data",
        "The reference level of each of these factors.",
    )
    scale_y: bool = option(
        True,
        SWITCH,
        None,
        "Whether to z-score y. The prior expects an outcome of about that scale. X always is.",
        in_classifier=False,
    )
    weight_type: str = option(
        "frequency",
        one_of(["auto", "survey", "frequency"]),
        "the rows",
        "What a row's weight means: 'frequency' counts it so many times, and 'survey' is the "
        "inverse of its chance to be sampled. 'auto' goes by the weights' name and values.",
        command_default="auto",  # whereas scikit-learn's `sample_weight` repeats rows
    )
    missing: str = option(
        "auto",
        one_of(["auto", "drop", "impute"]),
        "the rows",
        "'drop' leaves out the rows with a gap in a predictor. 'impute' fills the gaps several "
        "times, and averages the posteriors. 'auto' leaves out mostly empty columns, and then "
        "imputes if gaps would cost over a tenth of the rows.",
    )
    imputations: int | None = option(
        None,
        number(int, "a whole number from 2 to 200", lambda n: 2 <= n <= 200),
        "the rows",
        "How many times to impute. By default 10, or more if gaps are many or a PIP is unsure.",
    )
    absorb: ColumnChoice = option(
        None,
        COLUMNS,
        "the rows",
        "Take out a fixed effect for each level of these columns, or of each combination 'a:b'.",
    )
    time: str | int | None = option(
        None,
        COLUMN,
        "the rows",
        "The dates or times along which the noise may be autocorrelated, or 'none'. By default "
        "any such column along which it is.",
    )
    test: str | int | Sequence[Any] | None = option(
        None,
        Values(words("TERM")),
        "the question",
        "Hypotheses named beforehand: predictors, or pairs such as 'a:b'. Each starts at even odds "
        "and is always reported. A pair's parents become controls. The two factors of an "
        "experiment and their pair are tested unasked, unless this is 'none'.",
    )
    always: str | int | Sequence[Any] | None = option(
        None,
        Values(words("TERM")),
        "the question",
        "Controls: predictors or pairs that are in every model, and are not shrunk.",
    )
    moderators: ColumnChoice = option(
        None,
        COLUMNS,
        "the question",
        "Allow only the pairs that hold one of these, and any that are listed.",
    )
    interactions: str | Sequence[Any] = option(
        "all",
        Values(words("A:B"), read=lambda given: given if given[1:] else given[0]),
        "the question",
        "The pairs to allow, such as 'a:b', or else 'all' or 'none'.",
    )
    family: str = option(
        "auto",
        one_of(["auto", *FAMILIES]),
        "the model",
        "The kind of outcome. It sets the scale of the coefficients, such as the log odds. 'auto' "
        "is the one that any of the next five options implies, or that the outcome's values suit.",
        in_classifier=False,
    )
    exposure: str | int | None = option(
        None,
        COLUMN,
        "the model",
        "For counts: the column with each row's time or size.",
        in_classifier=False,
    )
    trials: str | int | None = option(
        None,
        COLUMN,
        "the model",
        "For a binomial outcome that counts successes: the column with each row's trials.",
        in_classifier=False,
    )
    event: str | int | None = option(
        None,
        COLUMN,
        "the model",
        "For survival times: the column that is 1 where the event happened, and 0 where the time "
        "is censored.",
        in_classifier=False,
    )
    levels: Sequence[Any] | None = option(
        None,
        Values(words("LEVEL"), "a list of two or more levels", _is_list),
        "the model",
        "For an ordinal outcome: its levels, from the lowest to the highest.",
        in_classifier=False,
    )
    bounds: tuple[float | None, float | None] | None = option(
        None,
        Values(
            {"nargs": 2, "metavar": ("LOW", "HIGH")},
            "a lower and a higher number, either of which may be None",
            _are_bounds,
            _bounds,
        ),
        "the model",
        "For a censored outcome: its floor and its ceiling, with 'none' for a side that has no "
        "limit. By default the ends where it piles up.",
        in_classifier=False,
    )
    robust: bool | str = option(
        "auto",
        Values(
            {"action": BooleanOptionalAction},
            "True or False",
            lambda on: is_switch(on) or on == "auto",
        ),
        "the model",
        "The model for real data. It turns on each of the next four that is not set. Without it "
        "the model is the paper's, and nothing is chosen unasked. 'auto' turns it on, except for "
        "weights that know only the paper's model.",
    )
    factors: str | None = option(
        None,
        one_of(["levels", "whole"], nargs="?", const="whole"),
        "the model",
        "'levels' selects a factor's levels one by one. 'whole' gives it one PIP, and each pair "
        "one.",
    )
    noise: str | None = option(
        None,
        one_of(["gaussian", "robust"], nargs="?", const="robust"),
        "the model",
        "'robust' allows for unequal variance, heavy tails and extreme rows.",
    )
    curves: bool | ColumnChoice = option(
        None,
        Values({"nargs": "*", "metavar": "NAME"}, read=_curves),
        "the model",
        "The numeric predictors that may have a smooth curve. For all of them give True, or the "
        "flag alone. For none give False, or 'none' after the flag.",
    )
    prior: str | Mapping[str, Any] | None = option(
        None,
        Values(
            words("KEY=VALUE"),
            "'paper' or 'wide', or a dict such as {'slab_median': 0.3}",
            _is_prior,
            _constants,
        ),
        "the model",
        "'paper' or 'wide', and changed constants such as slab_median=0.3. In a dict of those, "
        "the key 'name' says which of the two they change.",
    )
    method: str = option(
        "auto",
        one_of(_METHODS, choices=None, metavar="M")._replace(
            refusal="{key} {value!r} is not {rule}"
        ),
        "the method",
        "'pfn' runs the network, 'exact' sums over all models, and 'mcmc' samples them. 'auto' "
        "runs the network, and goes on to one of the others if the network doubts itself, or when "
        "you ask for what needs whole models.",
    )
    weights: str | Path | None = option(
        None,
        Values({"metavar": "FILE"}, "a path", lambda path: isinstance(path, str | os.PathLike)),
        "the method",
        "A network's file or run folder, which also sets the prior, or 'pair' for the pair "
        "network. By default the term network.",
    )
    random_state: Any = option(
        0,
        Values(
            {"type": int, "metavar": "N"},
            accepts=_is_seed,
            refusal="the seed must be a whole number from 0 up, not {value!r}",
        ),
        "the method",
        "Seeds the sampler and any draws. In Python, None takes a fresh seed.",
        flag="--seed",
    )
    tolerance: float | None = option(
        None,
        number(float, "between 0.001 and 0.1", lambda x: 0.001 <= x <= 0.1),
        "the method",
        "The sampler stops when every PIP's Monte Carlo error is under this. By default 0.01, or "
        "0.05 with fewer rows than predictors.",
    )
    budget: float = option(
        60,
        number(float, "positive", lambda x: 0 < x < math.inf),
        "the method",
        "Or else it stops after so many units of work, each up to about a second.",
    )
    unseen_levels: str = option(
        "error",
        one_of(["error", "average"]),
        "the output",
        "For a new row with a level that the fit did not see: an 'error', or the 'average' over "
        "the levels.",
    )

    def __post_init__(self) -> None:
        for key, value in vars(self).items():
            if value is not (own := OPTIONS[key]).default and not own.values.accepts(value):
                rule, refusal = own.values.rule, own.values.refusal
                raise InputError(refusal.format(key=key, rule=rule, value=value))
        for key in ("predictors", "interactions", "moderators") if self.formula else ():
            is_unset = str(getattr(self, key)) == str(OPTIONS[key].default)
            require(is_unset, f"the formula already says what --{key} would")
        given = [key for key in _FAMILY_OPTIONS if getattr(self, key) is not None]
        require(len(given) < 2, f"{' and '.join(given)} belong to different families")
        for key in (key for key in given if key not in self.outcome_family.options):
            able = " or ".join(map(repr, _taking(key)))
            advice = "; for successes out of so many, use --trials" * (self.family == "binomial")
            raise InputError(f"{_FAMILY_OPTIONS[key]} the family {able}{advice}")

    @cached_property
    def family_name(self) -> str:
        if self.family != "auto":
            return self.family
        implied = (_taking(key)[-1] for key in _FAMILY_OPTIONS if getattr(self, key) is not None)
        return next(implied, "gaussian")

    @cached_property
    def outcome_family(self) -> "Family":
        return family_class(self.family_name).of(self)

    @property
    def is_robust(self) -> bool:
        return bool(self.robust)

    def has(self, key: str) -> bool:
        """Whether one of the `PARTS` is on."""
        value = _prior_name(self.prior) if key == "prior" else getattr(self, key)
        if value is None:
            return self.is_robust
        if key == "curves":
            return bool(value) if is_switch(value) else np.size(value) > 0
        return bool(value == PARTS[key])

    @property
    def pip_tolerance(self) -> float:
        return self.tolerance or 0.01

    @property
    def has_robust_noise(self) -> bool:
        return self.has("noise")

    @property
    def constants(self) -> dict[str, Any]:
        """The changes to the named prior."""
        changes = self.prior if isinstance(self.prior, Mapping) else {}
        return {key: value for key, value in changes.items() if key != "name"}

    def named_prior(self, paper: "ModelPrior") -> "ModelPrior":
        prior = paper.widened() if self.has("prior") else paper
        if any(len(several(getattr(self, key), key)) for key in ("always", "test", "absorb")):
            prior = replace(prior, intercept_variance=1e6)  # or else it would shrink a product
        return self.outcome_family.prior(prior)

    def prior_from(self, paper: "ModelPrior") -> "ModelPrior":
        return self.named_prior(paper).changed(self.constants or None)

    def next_seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**32, dtype=np.int64))
        return int(np.random.default_rng(self.random_state).integers(2**32))


OPTIONS: dict[str, Option] = {own.name: own.metadata["option"] for own in fields(Settings)}
