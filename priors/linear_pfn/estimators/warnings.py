"""How notes of severity "warning" reach Python: a class for each group, and one for each kind."""

import warnings
from collections.abc import Iterable
from typing import ClassVar

from sklearn.exceptions import ConvergenceWarning

from linear_pfn.model.names import find_name
from linear_pfn.model.notes import Note


class LinearPFNWarning(UserWarning):
    """Something that could change a conclusion."""

    kinds: ClassVar[str] = ""  # a group's

    @staticmethod
    def of(kind: str) -> type["LinearPFNWarning"]:
        """The class of one kind of note, for a filter. Its group is its base."""
        return _BY_KIND[find_name(kind, [*_BY_KIND], "kind of warning")]


class DataWarning(LinearPFNWarning):
    """The table may hold a mistake, or not have been read as it was meant."""

    kinds = """absorbed category_codes deciding_rows dependent_predictors determined_outcome
        doubtful_rows dropped_rows encoding incomplete_new_rows labelled_outcome logged_exposure
        missing_word refused_dataset repeated_identifier row_order undeclared_missing weight_column
        weights_as_counts"""


class ModelWarning(LinearPFNWarning):
    """The model or its prior may not suit the data."""

    kinds = """count_outcome extreme_weights far_predictions few_groups mostly_imputed outcome_scale
        overdispersion prior_conflict scale_dependent separation two_valued_outcome"""


class AccuracyWarning(LinearPFNWarning):
    """The answer may be far from the model's posterior, or lack a part."""

    kinds = """doubtful_network few_imputations few_models not_audited not_converged outside_range
        screened_pairs untrained_output"""


def _kind_class(kind: str, group: type[LinearPFNWarning]) -> type[LinearPFNWarning]:
    name = f"{kind.title().replace('_', '')}Warning"
    bases = (group, ConvergenceWarning) if kind == "not_converged" else (group,)
    globals()[name] = type(name, bases, {})  # where pickle finds it, for a warning from a worker
    return globals()[name]


_BY_KIND = {
    kind: _kind_class(kind, group)
    for group in LinearPFNWarning.__subclasses__()
    for kind in group.kinds.split()
}


def warn(notes: Iterable[Note]) -> None:
    """As from the caller of the function that calls this."""
    for note in notes:
        if note.severity == "warning":
            warnings.warn(note.text, _BY_KIND.get(note.kind, LinearPFNWarning), stacklevel=3)
