import pytest

from support import visiting


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    with visiting.site(tmp_path_factory.mktemp("site"), "--allow-origin", "https://App.example.com/") as served:
        yield served
        assert "Traceback" not in served.printed, served.printed


@pytest.fixture
def visit(site):
    """Gives a visitor with a new link."""
    return lambda graph, **limits: visiting.Visitor(site, visiting.make_link(site, graph, **limits))
