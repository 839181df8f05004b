"""Empty stores for a test, in SQLite and in PostgreSQL."""

import os
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager

import pytest

from stepwire.services.store import open_store


@contextmanager
def fresh_postgres():
    server = os.environ.get("STEPWIRE_TEST_DATABASE")
    if not server:
        pytest.skip("needs PostgreSQL: source scripts/ci_services.sh, or set STEPWIRE_TEST_DATABASE")
    import psycopg
    from psycopg.conninfo import make_conninfo

    schema = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield make_conninfo(server, options=f"-c search_path={schema}", application_name=schema)
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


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


def on_disk(home, text):
    """The names of the files in the data folder that hold the text."""
    # Closing a database's file would drop this process's locks on it, so another process reads them.
    script = """if True:
        import pathlib, sys
        files = filter(pathlib.Path.is_file, pathlib.Path(sys.argv[1]).rglob("*"))
        print(*(file.name for file in files if sys.argv[2].encode() in file.read_bytes()))"""
    return subprocess.check_output([sys.executable, "-c", script, home, text], text=True).split()
