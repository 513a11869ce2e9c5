"""Compressed files, up to a limit that no small file can be made to exceed unnoticed."""

import bz2
import gzip
import lzma
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile

from linear_pfn.data.files.source import reading
from pfnkit.errors import require

MOST_BYTES = 10**9
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def opener(path: Path) -> Callable[[], BinaryIO]:
    """For the file's contents, which are read more than once."""
    start = signature(path)
    openers = [own for magic, own in _OPENERS.items() if start.startswith(magic)]
    if start.startswith(b"PK\x03\x04"):
        openers.append(_only_member)
    if not openers:
        return lambda: path.open("rb")
    with reading(path, "compressed file"), openers[0](path) as file:
        size = 0
        while chunk := file.read(2**22):
            size += len(chunk)
            require_size(path, size)
    return partial(openers[0], path)


def require_size(path: Path, size: int) -> None:
    require(size <= MOST_BYTES, f"{path} unpacks to over the limit of 1 GB; use CSV or Parquet")


def _only_member(path: Path) -> Any:
    with ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        require(len(names) == 1, f"{path} holds {len(names)} files; unpack it and name the table")
        return archive.open(names[0])
