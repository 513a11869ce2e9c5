"""SuSiE (Wang, Sarkar, Carbonetto and Stephens 2020), by its authors' R package."""

import atexit
import os
import shutil
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

import numpy as np

from linear_pfn.bench.selection import Selection, Unavailable
from linear_pfn.model.terms import design
from linear_pfn.model.types import Floats

_HOW = "install R with susieR: r-cran-susier in Debian, or r-susier on conda-forge"


def susie(x: Floats, y: Floats, rng: np.random.Generator) -> Selection:
    z, (process, _) = design(x), session()
    assert process.stdin
    assert process.stdout
    process.stdin.write(np.concatenate([z.shape, z.ravel("F"), y]).tobytes())
    process.stdin.flush()
    reply = process.stdout.readline().decode(errors="replace")
    if not reply:
        session.cache_clear()
    if not reply or reply.startswith("error:"):
        raise RuntimeError(reply.strip() or "R has stopped")
    seconds, converged, *numbers = map(float, reply.split())
    pip, coef = np.reshape(numbers, (2, -1))
    return Selection.by_pip(pip, coef, bool(converged), seconds)


@cache
def session() -> tuple[Popen[bytes], str]:
    """One R for all datasets, since it takes longer to start than to fit. And susieR's version."""
    if not (rscript := shutil.which("Rscript")):
        raise Unavailable(_HOW)
    command = [rscript, str(Path(__file__).with_suffix(".R"))]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=one_thread)
    atexit.register(process.communicate)  # R ends with its input
    assert process.stdout
    if not (version := process.stdout.readline().decode().strip()):
        raise Unavailable(_HOW)
    return process, version
