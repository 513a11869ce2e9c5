"""The package as users get it: built from the checkout, installed elsewhere, run from elsewhere."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from support import FIT, ROOT, snapshot, table

PIPS_RECORDS = "RECORD", "direct_url.json"


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def install(requirement, site):
    """The packages' files, without pip's record of where they came from."""
    offline = "--no-deps", "--no-index", "--no-build-isolation", "--no-compile"
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, requirement)
    files = {path.relative_to(site): content for path, content in snapshot(site).items()}
    return {path: own for path, own in files.items() if path.name not in PIPS_RECORDS}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "runs", "dist")
    return shutil.copytree(ROOT, tmp_path_factory.mktemp("copy") / "source", ignore=ignored)


@pytest.fixture(scope="module")
def wheel(source):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", source.parent, cwd=source)
    return next(source.parent.glob("*.whl"))


def test_git_installs_the_same_files_as_a_wheel(source, wheel, tmp_path):
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-C", source
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        run(*git, *words)
    assert install(f"git+{source.as_uri()}", tmp_path / "git") == install(wheel, tmp_path / "wheel")


def test_fit_and_select_run_beside_a_users_own_priors_module(wheel, tmp_path):
    site, work = tmp_path / "site", tmp_path / "work"
    install(wheel, site)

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
