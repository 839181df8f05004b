import pytest

from support.authoring import Desk


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path / "work")
