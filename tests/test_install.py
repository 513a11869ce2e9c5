"""The package as users get it: built from the checkout, installed elsewhere, run from elsewhere."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from support import FIT, ROOT, table


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def requirement(kind, folder):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "runs", "dist")
    source = shutil.copytree(ROOT, folder / "source", ignore=ignored)
    if kind == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=source)
        return next(folder.glob("*.whl"))
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-C", source
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        run(*git, *words)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_fit_and_select_run_beside_a_users_own_priors_module(kind, tmp_path):
    site, work = tmp_path / "site", tmp_path / "work"
    offline = "--no-deps", "--no-index", "--no-build-isolation"
    package = requirement(kind, tmp_path)
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, package)

    work.mkdir()
    for name in ("priors", "callbacks", "configs"):
        (work / f"{name}.py").write_text("raise SystemExit('the module of a user was imported')")
    data = np.column_stack(table(0, p=2))
    np.savetxt(work / "data.csv", data, delimiter=",", header="a,b,y", comments="")

    # -S skips the editable install's path file, so only the dependencies come from here.
    path = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
    python, there = (sys.executable, "-S"), {"cwd": work, "env": {**os.environ, "PYTHONPATH": path}}
    where = run(*python, "-c", "import linear_pfn; print(linear_pfn.__file__)", **there)
    assert Path(where.strip()).is_relative_to(site)
    run(*python, "-m", "pfnkit", *FIT, "prior.label_sweeps=0", **there)
    select = "-m", "linear_pfn", "select", "data.csv", "--target", "y", "--json"
    assert run(*python, *select, **there) != run(*python, *select, "--weights", "run", **there)
