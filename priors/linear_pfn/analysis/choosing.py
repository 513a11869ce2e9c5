"""What a fit chooses where the user has not, and the sentences that say so.

Under the paper's model it chooses nothing. The same signs then give warnings.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from linear_pfn.analysis.question import Question
from linear_pfn.analysis.settings import Settings
from linear_pfn.data.tables import column_names as names
from linear_pfn.data.tables.columns import IDENTIFIER, UNNAMED, floats, is_factor
from linear_pfn.data.tables.dependence import Dependence
from linear_pfn.data.tables.design import read_weights
from linear_pfn.data.tables.experiments import crossed_columns
from linear_pfn.data.tables.prepare import Prepared
from linear_pfn.model.families.choosing import suited_family
from linear_pfn.model.families.family import Family
from linear_pfn.model.families.ordinal import TwoNumbers
from linear_pfn.model.names import as_argument, listing
from linear_pfn.model.notes import Note
from linear_pfn.model.types import Floats
from pfnkit.errors import require

_ROBUST = (
    "Chose the robust model, since curves and unequal noise would otherwise pass for interactions "
    "(--no-robust)."
)
_UNSUITED = {"binomial": "two_valued_outcome", "negative_binomial": "count_outcome"}
_DISPERSION_ROWS = 30  # with fewer, its prior would decide it
_ROUGH = 0.05
_MOST_LEVELS = 20  # of a column in a table of counts
_LARGE_WEIGHT = 100  # on average, as only a population's are


@dataclass
class Chooser:
    """Its `settings` become more definite with each choice."""

    settings: Settings
    told: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.family: Family = self.settings.outcome_family
        if self.settings.robust == "auto":
            self.told.append(_ROBUST)

    def choose_family(self, outcome: pd.Series | Floats, counts: Floats | None = None) -> None:
        settings = self.settings
        is_short = len(outcome) < _DISPERSION_ROWS and settings.is_robust
        if settings.family == "auto" and settings.exposure is not None and is_short:
            self._choose(
                "the family 'poisson', since the rows are few (--family)", family="poisson"
            )
        if settings.family != "auto" or settings.family_name != "gaussian":
            return
        family, reason, bounds = suited_family(outcome, counts)
        if not settings.is_robust or settings.method == "pfn":
            if family in _UNSUITED:
                text = f"The outcome {reason}, but the model assumes Gaussian noise. Use --family"
                self._warn(_UNSUITED[family], f"{text} {family} (in Python, `family`).")
            return
        self._choose(
            f"the family {family!r}, since the outcome {reason} (--family)",
            family=family,
            bounds=bounds,
        )
        is_text = isinstance(outcome, pd.Series) and is_factor(outcome)
        if family == "binomial" and not is_text and not {*pd.Series(outcome).dropna()} <= {0, 1}:
            self.family = self.family if settings.reference else TwoNumbers.of(self.settings)

    def choose_weights(
        self, frame: pd.DataFrame, outcome: pd.Series, given: Any, named: Collection[str]
    ) -> pd.Series | None:
        """A table of counts brings its own. Their type follows from their name and values."""
        if given is None and self.settings.is_robust:
            for name in (name for name in frame if names.is_named(name, names.FREQUENCY)):
                if name not in named and _is_table_of_counts(frame, outcome, name):
                    choice = f"{name!r} as frequencies, since the rows are a table's cells"
                    self._choose(f"{choice} (--predictors)", weight_type="frequency")
                    given = name
        weights = None if given is None else read_weights(frame, given)
        if self.settings.weight_type == "auto" and weights is not None:
            kind, reason = self._weight_type(frame, outcome, weights)
            self._choose(f"{kind} weights, since {reason} (--weight-type)", weight_type=kind)
        return weights

    def choose_groups(self, dependence: Dependence) -> pd.DataFrame | None:
        if (groups := dependence.groups()) is None:
            return None
        named = listing([*groups])
        if self.settings.is_robust:
            self._choose(f"clusters by {named}, since residuals agree within them (--cluster none)")
            return groups
        flag = f"--cluster {' '.join(map(as_argument, groups))}"
        text = f"Residuals agree within {named}, but rows are taken to be independent."
        self._warn("repeated_identifier", f"{text} Use {flag} (in Python, `groups`).")
        return None

    def choose_time(self, dependence: Dependence) -> bool:
        """Whether it has chosen one."""
        if found := self.settings.is_robust and self.settings.time is None and dependence.time():
            name, rho = found
            reason = f"residuals have an autocorrelation of {rho:.2f} along it"
            self._choose(f"{name!r} as the time, since {reason} (--time none)", time=name)
        return bool(found)

    def choose_tolerance(self, table: Prepared) -> None:
        """So few rows spread the posterior over so many models that precision takes long."""
        is_short = table.observed.n < len(table.scaling.predictors)
        if is_short and self.settings.is_robust and self.settings.tolerance is None:
            self._choose(
                f"a tolerance of {_ROUGH} for any sampling, since there are fewer rows than "
                "predictors (--tolerance)",
                tolerance=_ROUGH,
            )

    def choose_hypotheses(self, question: Question, table: Prepared) -> Question:
        """An experiment is run to test its factors and their pair, each on its own evidence.

        Under heredity, weak main effects would hide the pair, and strong ones would favour it.
        """
        settings = self.settings
        is_open = settings.test is None and not question.named and not settings.constants
        if not (is_open and settings.is_robust and settings.method != "pfn"):
            return question
        if (pair := crossed_columns(table)) is None or not question.allows(pair):
            return question
        named = [pair[:1], pair[1:], pair]
        is_alone = len(table.scaling.given.codings) == 2
        reason = "they are a factor and one more column" if is_alone else "their cells are equal"
        self._choose(
            f"to test {pair[0]!r}, {pair[1]!r} and their interaction, since {reason}, as in an "
            "experiment (--test none)",
            test=[*pair, pair],
        )
        return replace(question, named=dict.fromkeys(named, "hypothesis"))

    def _weight_type(
        self, frame: pd.DataFrame, outcome: pd.Series, weights: pd.Series
    ) -> tuple[str, str]:
        name, values = weights.name, floats(weights.dropna())
        if (values % 1).any():
            return "survey", "they are no whole numbers"
        if names.is_named(name, names.FREQUENCY, names.COUNT):
            return "frequency", f"they are whole numbers named {name!r}"
        if names.is_named(name, names.WEIGHT) or not self.settings.is_robust:
            return "survey", "nothing says that they count cases"
        if name in frame and _is_table_of_counts(frame, outcome, str(name)):
            return "frequency", "the rows are a table's cells"
        require(
            values.mean() > _LARGE_WEIGHT,
            f"the weights {name!r} are whole numbers: do they count cases, or come from a survey? "
            "Say --weight-type frequency or --weight-type survey",
        )
        return "survey", "they are as large as a population's"

    def _choose(self, what: str, **changes: Any) -> None:
        self.told.append(f"Chose {what}.")
        self.settings = replace(self.settings, **changes)
        self.family = self.settings.outcome_family if "family" in changes else self.family

    def _warn(self, kind: str, text: str) -> None:
        self.notes.append(Note.warning(kind, text))


def _is_table_of_counts(frame: pd.DataFrame, outcome: pd.Series, name: str) -> bool:
    """Whether this column holds counts, and the others list most combinations of levels once."""
    counts = floats(pd.to_numeric(frame[name].astype(object), errors="coerce"))
    others = [
        n for n in frame if n != name and not (IDENTIFIER.fullmatch(n) or UNNAMED.fullmatch(n))
    ]
    cells = pd.concat(
        [frame[others], outcome.set_axis(frame.index)], axis=1, ignore_index=True
    ).astype(str)
    levels = cells.nunique()
    is_crossed = levels.max() <= _MOST_LEVELS and len(cells) >= levels.astype(float).prod() / 2
    return bool(
        ((counts >= 0) & (counts % 1 == 0)).all() and is_crossed and not cells.duplicated().any()
    )
