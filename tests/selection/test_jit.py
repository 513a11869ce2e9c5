"""When loops are compiled, and that cached machine code is never that of other sources."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest

from linear_pfn import LinearPFN
from linear_pfn.cli import main
from linear_pfn.engines.jit import compiler
from linear_pfn.engines.jit.loops import each, entry
from linear_pfn.engines.networks.term.forward import _step
from linear_pfn.engines.sampler.chain import sampler_sweeps
from linear_pfn.engines.search.greedy import _search
from support import named_table, refusal, table

HELPER = """
from constants import SHIFT
from linear_pfn.engines.jit.loops import helper

@helper
def inner(x):
    return {} * x + SHIFT
"""
ENTRY = """
from inner import inner
from linear_pfn.engines.jit.loops import entry

@entry(lambda x: 0)
def outer(x):
    return inner(x)

print(outer.compiled(10))
"""


def test_an_edit_to_a_helper_or_a_constant_changes_the_next_result():
    def result(factor, shift):
        Path("inner.py").write_text(HELPER.format(factor))
        Path("constants.py").write_text(f"SHIFT = {shift}")
        env = os.environ | {"NUMBA_CACHE_DIR": "cache"}
        words = [sys.executable, "-B", "outer.py"]
        done = subprocess.run(words, capture_output=True, text=True, check=True, env=env)
        return int(done.stdout), "Compiling" in done.stderr

    Path("outer.py").write_text(ENTRY)
    assert [result(2, 1), result(2, 1)] == [(21, True), (21, False)]
    assert [result(3, 1), result(3, 2)] == [(31, True), (32, True)]
    (code,) = Path("cache").rglob("*.nbc")  # the older ones are gone
    code.write_bytes(b"")
    assert result(3, 2) == (32, True)


def test_a_users_print_options_change_no_hash():
    usual = compiler._fingerprint(_search.plain)
    compiler._fingerprint.cache_clear()
    with np.printoptions(precision=2, legacy="1.25"):
        assert compiler._fingerprint(_search.plain) == usual


def double(values):
    for i in each(values):
        values[i] *= 2
    return values[0]


@pytest.fixture
def events(monkeypatch):
    """In place of the compiler. Its cache is empty until "cached" is among them."""
    seen = []
    monkeypatch.setattr(
        compiler, "load", lambda *_: (lambda _: "loaded") if "cached" in seen else None
    )
    monkeypatch.setattr(compiler, "build", lambda *_: lambda _: "built")
    monkeypatch.setattr(compiler, "build_in_background", lambda: seen.append("background"))
    return seen


def test_a_loop_runs_plain_until_another_process_has_compiled_it(events):
    loop = entry(lambda _: 0.3)(double)
    assert ([loop(np.ones(2)) for _ in range(3)], events) == ([2, 2, 2], [])
    assert (loop(np.ones(2)), events) == (2, ["background"])
    events.append("cached")
    assert loop(np.ones(2)) == "loaded"


def test_a_fit_does_not_wait_while_another_thread_compiles():
    loop = entry(lambda _: 0)(double)
    loop.compiled(np.ones(2))
    with compiler._BUSY, ThreadPoolExecutor(1) as other:
        assert other.submit(compiler.load, double, (np.ones(2),)).result(timeout=30) is None
    assert compiler.load(double, (np.ones(2),))(np.ones(2)) == 2


def test_it_waits_for_the_compiler_only_once_plain_python_has_cost_more(events):
    loop = entry(lambda _: 40)(double)
    assert [loop(np.ones(2)) for _ in range(3)] == [2, 2, "built"]


def test_with_nowhere_to_cache_it_compiles_all_the_same(monkeypatch, capsys):
    """numba finds no folder for a function without a file, as it finds none on a read-only disk."""
    scope = {}
    exec("def homeless(values): return range(len(values))", scope)
    monkeypatch.setattr(compiler, "_every_index", scope["homeless"])
    compiler.cache_folder.cache_clear()
    try:
        assert compiler.cache_folder() is compiler.build_in_background.__wrapped__() is None
        assert entry(lambda _: 0)(lambda x: 2 * x).compiled(3) == 6
        assert "NUMBA_CACHE_DIR" in refusal(main, capsys, "compile")
    finally:
        compiler.cache_folder.cache_clear()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_after_the_compile_command_no_kind_of_fit_needs_more(capsys):
    assert main(["compile", "--jobs=1"]) == 0
    assert str(compiler.cache_folder()) in capsys.readouterr().out
    X, y = named_table(60)
    X["city"] = ["Ulm", "Bonn", "Kiel"] * 20
    for method in ("pfn", "mcmc"):
        LinearPFN(method).fit(*table(0, p=1))
        LinearPFN(method, interactions="none", always=0).fit(*table(0, p=2))
        LinearPFN(method, robust=True, tolerance=0.1).fit(X, y, groups=np.arange(60) // 6)
    LinearPFN("mcmc", family="binomial", tolerance=0.1).fit(X, y > 10)
    joblib.dump(LinearPFN().fit(*table(0, p=8)), "fit.pkl")
    joblib.load("fit.pkl", mmap_mode="r").check_network()
    for loop in (_search, _step, sampler_sweeps):
        assert len(compiler._dispatcher(loop.plain).signatures) == 1
