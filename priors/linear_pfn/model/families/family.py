"""What every outcome family provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from linear_pfn.model.likelihoods.likelihood import Reduction
from linear_pfn.model.noise.residuals import Residuals
from linear_pfn.model.notes import Note
from linear_pfn.model.observed import Observed
from linear_pfn.model.posteriors.predictive import Predictive
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Mask
from pfnkit.errors import InputError


class Words(NamedTuple):
    """What reports say of a family."""

    model: str  # its name, such as "linear regression"
    heading: str  # among the terminal's departures from the paper's model, if it is one
    axis: str  # of standardized coefficients
    legend: str  # lines on how to read the coefficients; {mean} becomes the mean's name
    residual: str
    residual_caption: str
    group_spread: str  # follows the groups' share of the variance, with the sd {between}, {within}
    limit: tuple[str, str]  # the title and text of what the model does not cover
    methods: str  # how the outcome and the rows were treated
    widened: str  # what the wide prior leaves all but free
    prior: str  # what s is, in the coefficients' prior variance c s^2
    approximation: str = ""


class About(NamedTuple):
    """What reports say of one outcome."""

    outcome: str  # in "a regression of ...", with its event, order or exposure
    subject: str  # what a coefficient changes, in "... higher"


@dataclass(frozen=True)
class Family(ABC):
    """Its fields come from the attributes of `Settings` with their names, or else from `fitted`."""

    has_robust_noise: bool = False

    lowest: ClassVar[float] = -math.inf  # of the outcome
    takes_any_numbers: ClassVar[bool] = False  # as they are, so that arrays can skip `read`
    has_levels: ClassVar[bool] = False  # whether labelled codes count as their labels
    is_ordered: ClassVar[bool] = False  # whether the order of levels counts
    options: ClassVar[tuple[str, ...]] = ()  # of `Settings`, which only such a family takes
    rows_per_level: ClassVar[float] = 0  # that fixed effects need, so as to bias nothing
    ratio: ClassVar[str] = ""  # what exp(coefficient) is, if it has a meaning
    numbers: ClassVar[str] = "numbers"  # how the account describes a numeric outcome
    constant: ClassVar[str] = "constant"  # and an error one that does not vary
    fit_sentence: ClassVar[str] = "R²: {r2}. Residual sd: {noise_sd}."  # with fields of `Quality`
    measures: ClassVar[tuple[str, ...]] = ()  # that it also quotes, from `analysis/measures.py`
    own_sentence: ClassVar[str] = ""  # on its own parameters, with their names in braces

    @classmethod
    def of(cls, settings: Any) -> "Family":
        names = (own.name for own in fields(cls) if hasattr(settings, own.name))
        return cls(**{name: getattr(settings, name) for name in names})

    @abstractmethod
    def read(self, outcome: pd.Series) -> pd.Series:
        """Check a numeric or categorical column, and give it as one of the two.

        A categorical one is fitted as the places of its levels.
        """

    def check_companion(self, column: pd.Series, outcome: pd.Series | None = None) -> None:
        """Check the numbers in the column that an option names. New rows have no outcome."""
        return

    def fitted(self, data: Observed, levels: tuple[str, ...]) -> Self:
        """With whatever it takes from the outcome's values, or from their labels."""
        return self

    def cautions(self, data: Observed, prior: ModelPrior) -> list[Note]:
        """Signs, before a fit, that the outcome does not suit this family."""
        return []

    def prior(self, gaussian: ModelPrior) -> ModelPrior:
        return gaussian

    @abstractmethod
    def reduce(self, terms: Terms, prior: ModelPrior, data: Observed) -> Reduction:
        """For complete rows."""

    @abstractmethod
    def linearized(self, terms: Terms, prior: ModelPrior, data: Observed) -> Residuals:
        """A weighted least-squares problem close to its own, with its pilot fit."""

    @abstractmethod
    def words(self, prior: ModelPrior, is_survey: bool, has_groups: bool) -> Words: ...

    def about(self, column: str, levels: tuple[str, ...], companion: str | None) -> About:
        """`companion` is the column of the exposure, the trials or the event."""
        if not levels:
            return About(column, f"{column} is")
        coded = f"{column}, as 1 for {levels[1]} and 0 for {levels[0]}"
        return About(coded, f"the probability of {column} = {levels[1]} is")

    def own_estimates(self, own: Floats) -> dict[str, float]:
        """The posterior mean (m,) of its own parameters, as a user knows and names them."""
        return {}

    def residuals(
        self, y: Floats, companion: Floats, mean: Floats, law: Callable[[], Predictive]
    ) -> Floats:
        """For a plot. They are normal if the model holds."""
        return y - mean

    def score(self, y: Floats, companion: Floats, mean: Floats, weights: Floats | None) -> float:
        """Of predictions, as scikit-learn's `score` gives it."""
        from sklearn.metrics import r2_score  # late, since `select` never needs it

        return float(r2_score(y, mean, sample_weight=weights))

    def mean_name(self, column: str, levels: tuple[str, ...]) -> str:
        """What the model's mean is, as an axis names it."""
        return column

    def beside_prediction(self, law: Predictive, level: float) -> Mapping[str, Floats]:
        """The columns that stand there: the ends of an interval, and any others."""
        return dict(zip(("lower", "upper"), law.interval(level), strict=True))


def refuse_any(
    column: pd.Series, is_bad: Callable[[Floats], Mask], rule: str, kind: str = ""
) -> None:
    """Names the first row whose number is bad. `rule` follows "but"."""
    values = column.to_numpy(dtype=float, na_value=np.nan)
    for row, value in column[is_bad(values)].head(1).items():
        raise InputError(f"{kind}{column.name!r} is {value:g} in row {row}, but {rule}")


def refuse_text(outcome: pd.Series, most_levels: int = 0) -> None:
    if outcome.dtype == "category" and len(levels := outcome.cat.categories) > most_levels:
        text = f"text such as {levels[0]!r}"
        raise InputError(f"the outcome {outcome.name!r} holds {text}, not numbers")


def about_event(column: str, other: str, event: str) -> About:
    outcome = f"{column}, where the event is {event} rather than {other}"
    return About(outcome, f"the odds of {column} = {event} are")


def sandwich_words(has_groups: bool) -> str:
    return (
        f"The evidence was discounted by a {'cluster ' * has_groups}sandwich estimate wherever the "
        "residuals varied more than the model implied. The result is therefore a quasi-posterior."
    )
