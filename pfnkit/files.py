"""Writing files whole or not at all."""

import os
from pathlib import Path


def is_partial(path: Path) -> bool:
    """Whether it is what a killed `write_atomically` left behind."""
    return path.match(".*.partial")


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")  # a rename is atomic on one file system only
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
