"""The four batches that pfnkit knows. Their arrays may be NumPy's or torch's."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple, Self, cast

from pfnkit.errors import require


class _Table(NamedTuple):
    x_context: Any  # (B, n, p)
    y_context: Any  # (B, n)
    x_query: Any  # (B, m, p)
    y_query: Any  # (B, m)


class _Labelled(NamedTuple):
    x_context: Any
    y_context: Any
    x_query: Any
    y_query: Any
    classes: int


class _Simulations(NamedTuple):
    data: Any  # (B, n, p), or (B, p) for one row
    parameters: Any  # (B, k)


class _Knowing:
    """The keyword `known`. It is no item of the tuple, so every batch of a type unpacks alike."""

    known: Any = None  # (B, q) what a user will know about each dataset, beside its rows

    def __new__(cls, *fields: Any, known: Any = None, **named: Any) -> Self:
        batch = super().__new__(cls, *fields, **named)
        batch.known = known
        return batch

    def _replace(self: Any, **changes: Any) -> Any:
        return type(self)(**self._asdict() | {"known": self.known} | changes)


class RegressionBatch(_Knowing, _Table):
    """`x_context, y_context, x_query, y_query`: B datasets of n and m rows by p columns."""


class ClassificationBatch(_Knowing, _Labelled):
    """As `RegressionBatch`, and then `classes`. Labels are from 0 to `classes` - 1."""


class ParameterBatch(_Knowing, _Simulations):
    """`data, parameters`: B simulations of n exchangeable rows, and the k numbers behind each."""


class SelectionBatch(NamedTuple):
    """As `RegressionBatch`, with a label and a value for each of d terms.

    The terms are the p columns and then, if d is larger, the products of all pairs of columns, in
    the order of `numpy.triu_indices(p, 1)`.
    """

    x_context: Any
    y_context: Any
    x_query: Any
    y_query: Any
    selected: Any  # (B, d) 0 or 1, or probabilities
    values: Any  # (B, d) the terms' coefficients, in any one unit


TableBatch = RegressionBatch | ClassificationBatch | SelectionBatch


def require_well_formed(batch: object, kind: type) -> Any:
    """For a batch of tensors. Gives it back."""
    found = type(batch).__name__
    require(
        isinstance(batch, kind),
        f"the prior's sample() must return a pfnkit.{kind.__name__} here, not a {found}",
    )
    if isinstance(batch, ParameterBatch):
        data, parameters = (tuple(getattr(field, "shape", ())) for field in batch)
        require(
            len(data) in (2, 3)
            and len(parameters) == 2
            and data[0] == parameters[0]
            and min(data + parameters),
            "data and parameters must be arrays of shapes (B, n, p) and (B, k), but got "
            f"{data} and {parameters}",
        )
    if isinstance(batch, TableBatch):
        require_shapes(*(getattr(field, "shape", ()) for field in batch[:4]))
        require(batch.y_query.shape[1] > 0, f"a {kind.__name__} needs at least one query row")
    if isinstance(batch, ClassificationBatch):
        require_labels(batch.y_context, batch.classes)
        require_labels(batch.y_query, batch.classes)
    if isinstance(batch, SelectionBatch):
        _require_terms(batch)
    if isinstance(batch, _Knowing) and batch.known is not None:
        size, shape = len(cast(Any, batch)[0]), tuple(getattr(batch.known, "shape", ()))
        require(
            len(shape) == 2 and shape[0] == size and shape[1],
            f"known must be an array of shape ({size}, q), but got {shape}",
        )
    return batch


def require_shapes(*shapes: Sequence[int]) -> None:
    """Of a table's four arrays in order, with or without the last."""
    found = [tuple(shape) for shape in shapes]
    size, n, p = (*found[0], 0, 0, 0)[:3]
    m = (*found[2], 0, 0)[1]
    require(
        found == [(size, n, p), (size, n), (size, m, p), (size, m)][: len(found)] and size * p,
        "x_context, y_context, x_query and y_query must be arrays of shapes (B, n, p), (B, n), "
        f"(B, m, p) and (B, m), but got {', '.join(map(str, found))}",
    )


def _require_terms(batch: SelectionBatch) -> None:
    size, n, p = batch.x_context.shape
    require(n, "a SelectionBatch needs at least one context row")
    columns, with_pairs = (size, p), (size, p * (p + 1) // 2)
    selected, values = (tuple(getattr(field, "shape", ())) for field in batch[4:])
    require(
        selected == values and selected in (columns, with_pairs),
        f"selected and values must both be arrays of shape {columns}, or {with_pairs} with pairs, "
        f"but got {selected} and {values}",
    )
    is_outside = (batch.selected < 0) | (batch.selected > 1)
    require(not is_outside.any(), "selected must hold 0 or 1, or probabilities")


def require_labels(labels: Any, classes: Any) -> None:
    is_count = isinstance(classes, Integral) and int(classes) >= 2
    require(is_count, f"classes must be one whole number from 2 up, not {classes!r}")
    is_label = (labels == labels.long()) & (labels >= 0) & (labels < classes)
    require(
        is_label.all(),
        f"with {classes} classes, labels must be whole numbers from 0 to {classes - 1}",
    )
