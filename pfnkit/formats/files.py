"""Writing files whole or not at all."""

import errno
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pfnkit.errors import InputError, require

_LOCK = ".lock"
_NO_LOCKS = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP  # as on Lustre or NFS


def is_empty(folder: Path) -> bool:
    """But for a lock, and for what a killed `write_atomically` left behind."""
    return all(path.match(".*.partial") or path.name == _LOCK for path in folder.iterdir())


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other processes out of a folder. The system frees the lock if this one is killed."""
    from filelock import FileLock, Timeout  # late, as it is slow to import

    # A marker file in its place would outlive a killed job, and keep out the requeued one.
    lock = FileLock(folder / _LOCK, blocking=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{folder} is in use by a process that is still running") from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        text = f"the file system of {folder} has no locks, so keep other runs out of it yourself"
        warnings.warn(text, stacklevel=1)
        (folder / _LOCK).touch()  # for `lock_identity`
    try:
        yield
    finally:
        lock.release()


def lock_identity(folder: Path) -> int | None:
    """While a lock is held, this changes only if its folder is removed or replaced."""
    lock = folder / _LOCK
    return lock.stat().st_ino if lock.exists() else None


def same_file(a: Path, b: Path) -> bool:
    """Under any spelling or link, whether or not it exists yet."""
    return a.samefile(b) if a.exists() and b.exists() else a.resolve() == b.resolve()


def check_writable(path: Path) -> None:
    """Before the work that would be lost."""
    require(path.parent.is_dir(), f"cannot write {path}: there is no folder {path.parent}")
    require(not path.is_dir(), f"cannot write {path}: it is a folder")
    require(os.access(path.parent, os.W_OK), f"cannot write {path}: its folder is read-only")


def write_atomically(path: Path, content: bytes) -> None:
    write_together({path: content})


def write_together(files: Mapping[Path, bytes]) -> None:
    """No file appears before all are written."""
    # Beside their targets, since a rename is atomic on one file system only.
    partial = {path: path.with_name(f".{path.name}.partial") for path in files}
    try:
        for path, content in files.items():
            with partial[path].open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for path in files:
            partial[path].replace(path)
    finally:
        for leftover in partial.values():
            leftover.unlink(missing_ok=True)
