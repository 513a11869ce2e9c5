import pytest


@pytest.fixture(autouse=True)
def _figures_only_on_request(request, monkeypatch):
    """Drawing them takes half of a tiny run. Tests outside this folder always draw them."""
    if "figures" not in request.fixturenames:
        monkeypatch.setattr("pfnkit.training.criteria_callback.log_figures", lambda *_: None)


@pytest.fixture
def figures():
    """For a test whose runs should draw their figures."""
