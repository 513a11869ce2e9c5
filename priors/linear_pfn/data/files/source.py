"""What every file format gives: its header at once, and then the columns that are wanted."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

import pandas as pd

from linear_pfn.model.names import listing
from linear_pfn.model.notes import Note
from pfnkit.errors import InputError, require

UNDECODED = "text that cannot be decoded (name its encoding with --encoding)"


class Request(NamedTuple):
    path: Path
    key: str  # a column that the table has, by which its sheet and header are found
    sheet: str | None = None
    encoding: str | None = None


class Reader(Protocol):
    def __call__(self, positions: Sequence[int], most: int | None = None) -> pd.DataFrame:
        """These columns, indexed by row number. With `most`, only so many rows."""


class Source(NamedTuple):
    header: list[str]  # "" for a column without a name
    read: Reader
    separator: str = ","
    value_labels: Mapping[str, Mapping[float, str]] = {}
    scales: Collection[str] = ()  # declared to be numbers, whatever their labels
    unsuited: Mapping[str, str] = {}  # columns to leave out unless asked for, and why
    marks_gaps: bool = False  # whether it tells text from gaps, so that NA is a level
    notes: Sequence[Note] = ()  # complete once it has been read
    coded: Collection[str] = ()  # columns whose labels are kept in another file
    weight: str | None = None  # the column that it declares to be the rows' weight


@contextmanager
def reading(path: Path, kind: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each library has its own kinds, and all mean the same
        raise InputError(f"{path} is not a readable {kind}: {error}{advice}") from error


def numbered(frame: pd.DataFrame) -> pd.DataFrame:
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    return frame


def require_one(tables: Collection[str], key: str) -> None:
    """Of the sheets or data frames that hold the key."""
    problem = f"the tables {listing([*tables])} all hold {key!r}; choose with --sheet"
    require(len(tables) == 1, problem)
