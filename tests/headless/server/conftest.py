import pytest

from support.served import Served


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("served"), options=["--max-body", "100000"]) as served:
        yield served
        assert "Traceback" not in served.printed, served.printed
