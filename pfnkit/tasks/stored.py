"""The prior `stored`: a fixed set of simulations, of which a share is never trained on."""

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pfnkit.errors import InputError, require
from pfnkit.tasks.kinds import ClassificationBatch, ParameterBatch, RegressionBatch, SelectionBatch

_KINDS: tuple[Any, ...] = ParameterBatch, RegressionBatch, ClassificationBatch, SelectionBatch


@dataclass(frozen=True)
class StoredPrior:
    """A fixed set of simulations, from an .npz file whose arrays are named as a batch's fields."""

    path: Path = Path("simulations.npz")
    held_out_share: float = 0.1
    batch_size: int = 256
    drop_failed: bool = False
    has_gaps: bool = False
    parameter_bounds: list[list[float | None]] | None = None

    def __post_init__(self) -> None:
        require(0 < self.held_out_share < 1, "held_out_share must be between 0 and 1")
        require(self.batch_size >= 1, "batch_size must be at least 1")

    def sample(self, rng: np.random.Generator) -> Any:
        trained = self._split[1]
        return self._batch(rng.choice(trained, min(self.batch_size, len(trained)), replace=False))

    def held_out(self) -> Iterator[Any]:
        held = self._split[0]
        return map(self._batch, np.array_split(held, -(-len(held) // self.batch_size)))

    def _batch(self, rows: np.ndarray) -> Any:
        kind, arrays = self._contents
        return kind(**{name: a[rows] if a.ndim else a.item() for name, a in arrays.items()})

    @cached_property
    def _split(self) -> list[np.ndarray]:
        """At random, as a file may be sorted, but the same for every seed of a run."""
        counts = {len(array) for array in self._contents[1].values() if array.ndim}
        require(len(counts) == 1, f"the arrays in {self.path} differ along their first axis")
        count = counts.pop()
        held = round(self.held_out_share * count)
        require(2 <= held < count, f"{self.path} has too few simulations to hold some out: {count}")
        return np.split(np.random.RandomState(0).permutation(count), [held])

    @cached_property
    def _contents(self) -> tuple[Any, dict[str, np.ndarray]]:
        require(Path(self.path).is_file(), f"prior.path {self.path} not found")
        try:
            with np.load(self.path, allow_pickle=False) as file:
                arrays = dict(file)
        except (EOFError, OSError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"{self.path} is no .npz file of numeric arrays") from error
        for name, array in arrays.items():
            require(array.dtype.kind in "biuf", f"{name} in {self.path} must hold numbers")
        for kind in _KINDS:
            if arrays.keys() - ({"known"} if hasattr(kind, "known") else set()) == {*kind._fields}:
                return kind, arrays
        raise InputError(
            f"{self.path} holds {', '.join(arrays) or 'nothing'}, but must hold the fields of one "
            "batch type, such as data and parameters"
        )
