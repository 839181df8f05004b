import asyncio
import os
import shutil
import socket
from asyncio import run

import pytest

from stepwire.errors import StorageError
from stepwire.services.store import Store, open_store
from stepwire.services.store.sqlite import Sqlite

DAY = 86_400


def count(store, table):
    return run(store.database.read(f"SELECT count(*) FROM stepwire_{table}"))[0][0]


def test_a_cached_answer_ages_and_at_last_is_removed(store, later):
    assert run(store.cached("k")) is None
    run(store.cache("k", "old"))
    run(store.cache("k", {"b": None, "a": "\0 你好"}))
    run(store.cache("long", None, 90 * DAY))
    later(DAY)
    kept = run(store.cached("k"))
    assert list(kept.value.items()) == [("b", None), ("a", "\0 你好")] and DAY <= kept.age < DAY + 300
    later(30 * DAY)
    assert run(store.cached("k")) is None and run(store.cached("long")).value is None
    run(store.cache("other", 1))
    assert count(store, "answers") == 2


def test_a_newer_format_is_refused_by_name(store):
    run(store.database.write("test", lambda connection: connection.execute("UPDATE stepwire_format SET version = 7")))
    with pytest.raises(StorageError, match="format 7"):
        store.database._check_format(store.database.connect())


@pytest.mark.skipif(os.name == "nt", reason="Windows has no mode bits, and does not delete open files")
def test_the_file_is_private_and_is_made_again_when_deleted(sqlite_store, tmp_path):
    run(sqlite_store.cache("k", 1))
    assert {path.stat().st_mode & 0o077 for path in (tmp_path / "home").glob("store.db*")} == {0}
    shutil.rmtree(tmp_path / "home")
    assert run(sqlite_store.cached("k")) is None


def test_a_damaged_file_is_named_and_left_alone(tmp_path):
    path = tmp_path / "store.db"
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(StorageError, match=r"store\.db.*move it aside"):
        run(Store(Sqlite(path)).cached("k"))
    assert path.read_bytes() == b"not a database" * 100


def test_postgres_is_reached_again_after_it_drops_its_connections(postgres_store):
    async def read_on_every_connection():
        return {kept.value for kept in await asyncio.gather(*(postgres_store.cached("k") for _ in range(20)))}

    run(postgres_store.cache("k", 1))
    run(read_on_every_connection())
    postgres_store.database.connect().execute(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
        "WHERE application_name = current_setting('application_name') AND pid <> pg_backend_pid()"
    )
    assert run(read_on_every_connection()) == {1}


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("postgresql://me:hunter2@127.0.0.1:{port}/shop", "'shop' on 127.0.0.1.*refused"),
        ("mysql://me:hunter2@127.0.0.1:{port}/shop", "not a PostgreSQL address"),
    ],
)
def test_a_bad_address_is_named_without_its_password(address, cause, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("STEPWIRE_DATABASE", address.format(port=closed.getsockname()[1]))
        with pytest.raises(StorageError, match=cause) as caught:
            run(open_store().cached("k"))
    assert "hunter2" not in str(caught.value)
