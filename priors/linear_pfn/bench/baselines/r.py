"""Asking a baseline in R. One R serves all datasets, since it takes longer to start than to fit."""

import atexit
import os
import shutil
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

import numpy as np

from linear_pfn.bench.selection import Unavailable
from linear_pfn.model.types import Floats


def ask(package: str, matrix: Floats, y: Floats) -> Floats:
    """The numbers with which `serve.R` answers for this package."""
    process = session(package)
    assert process.stdin
    assert process.stdout
    process.stdin.write(np.concatenate([matrix.shape, matrix.ravel("F"), y]).tobytes())
    process.stdin.flush()
    reply = process.stdout.readline().decode(errors="replace")
    if not reply:
        session.cache_clear()
    if not reply or reply.startswith("error:"):
        raise RuntimeError(reply.strip() or "R has stopped")
    return np.array(reply.split(), float)


@cache
def session(package: str) -> Popen[bytes]:
    name = package.lower()
    how = f"install R with {package}: r-cran-{name} in Debian, or r-{name} on conda-forge"
    if not (rscript := shutil.which("Rscript")):
        raise Unavailable(how)
    command = [rscript, str(Path(__file__).with_name("serve.R")), package]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=one_thread)
    atexit.register(process.communicate)  # R ends with its input
    assert process.stdout
    if not process.stdout.readline().strip():  # the package's version, if R has it
        raise Unavailable(how)
    return process
