"""Commands in processes of their own, for signals and for several ranks.

Each is forked from a server that has imported torch and Lightning once, which takes longer than a
test's whole run. The ranks that Lightning or torchrun start from there are new interpreters.
"""

import contextlib
import multiprocessing
import os
import runpy
import signal
import socket
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_ROOT = Path(__file__).parents[1]
_SOURCES = os.pathsep.join(str(_ROOT / own) for own in ("tests", "", "priors", "callbacks"))
_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(
    ["pfnkit.training.fit", "pfnkit.tasks.choice", "linear_pfn.plugin", "sklearn.mixture"]
)


def launch(*words, accident="none 0", module="pfnkit", env=None, cwd="."):
    """`python -m module`, in a process group of its own. Gives its status, stdout and stderr.

    Returns only once every process has closed its output.
    """
    env = {**os.environ, "ACCIDENT": accident, "PYTHONPATH": _SOURCES, **(env or {})}
    reader, writer = _SERVER.Pipe(duplex=False)
    with reader, tempfile.NamedTemporaryFile("r") as errors:
        arguments = module, words, env, Path(cwd).resolve(), writer, errors.name
        process = _SERVER.Process(target=_run, args=arguments)
        with writer:
            process.start()
        deadline = threading.Timer(240, _kill_group, [process.pid])
        deadline.start()
        try:
            with os.fdopen(reader.fileno(), closefd=False) as output:
                out = output.read()
            process.join()
        finally:
            deadline.cancel()
            _kill_group(process.pid)
        err = errors.read()
    assert "Traceback" not in err, err
    return process.exitcode, out, err


def launch_two_ranks(*words, envs=({"LOCAL_RANK": "0"}, {"LOCAL_RANK": "1"}), folders=(".", ".")):
    """Side by side, as a cluster's launcher would. Gives what `launch` does, for each."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}

    def rank(env, folder):
        return launch(*words, env=env | meeting, cwd=folder)

    with ThreadPoolExecutor() as pool:
        return list(pool.map(rank, envs, folders))


def _run(module, words, env, cwd, output, errors):
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    os.dup2(output.fileno(), 1)
    os.dup2(os.open(errors, os.O_WRONLY | os.O_APPEND), 2)
    multiprocessing.set_start_method(None, force=True)  # for the loader's workers
    sys.argv = [module, *words]
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def _kill_group(leader):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)
