import pytest
import torch

from pfnkit.runtime.threads import single_threaded_numpy
from support import SHARED


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs CUDA")


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return SHARED


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    """Also in every run that a test starts: beside another worker, idle threads cost minutes."""
    torch.set_num_threads(1)
    with single_threaded_numpy(), pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
