import time

import pytest

from stepwire.services.store import open_store
from support.databases import fresh_postgres


@pytest.fixture
def sqlite_store(tmp_path, monkeypatch):
    monkeypatch.setenv("STEPWIRE_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("STEPWIRE_DATABASE", raising=False)
    return open_store()


@pytest.fixture
def postgres_store(monkeypatch):
    with fresh_postgres() as address:
        monkeypatch.setenv("STEPWIRE_DATABASE", address)
        yield open_store()


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    """Every test that takes this runs on both databases."""
    return request.getfixturevalue(f"{request.param}_store")


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on by some seconds."""

    def advance(seconds):
        before = time.time
        monkeypatch.setattr(time, "time", lambda: before() + seconds)

    return advance
