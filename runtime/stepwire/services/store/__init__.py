"""What outlives a run: conversations, cached answers and long-term memory, in SQLite or PostgreSQL."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path

from stepwire.errors import StorageError
from stepwire.files import Holder
from stepwire.graph.program import Program
from stepwire.home import data_folder
from stepwire.services.store.store import Cached, Store

__all__ = ["DATABASE_VARIABLE", "Cached", "Store", "always_needs_store", "open_store", "scratch_store"]

DATABASE_VARIABLE = "STEPWIRE_DATABASE"


def open_store() -> Store:
    """The store that the environment names. It connects when first used, serves every thread, and needs no closing."""
    return _store_at(os.environ.get(DATABASE_VARIABLE, "").strip() or data_folder().absolute(), os.getpid())


@contextmanager
def scratch_store() -> Iterator[Store]:
    """An empty store that lasts for the block, for runs that must neither read nor change the user's."""
    from tempfile import TemporaryDirectory

    from stepwire.services.store.sqlite import Sqlite

    holder = Holder.passing()
    try:
        # Windows cannot remove a file that is open.
        with TemporaryDirectory() as folder, closing(Sqlite(Path(folder) / "store.db")) as database:
            yield Store(database, holder)
    finally:
        holder.release()


def always_needs_store(root: Program) -> bool:
    """Conversation keys need it too, but only in a run that has a conversation."""
    return root.uses_memory or any(node.traits.cache for node in root.family_nodes)


@lru_cache(maxsize=4)
def _store_at(place: str | Path, process: int) -> Store:
    """`process` keeps a forked child off its parent's connections."""
    if isinstance(place, Path):
        from stepwire.services.store.sqlite import Sqlite

        return Store(Sqlite(place / "store.db"))
    try:
        from stepwire.services.store.postgres import Postgres
    except ImportError as error:
        raise StorageError(f"{DATABASE_VARIABLE} needs psycopg ({error}). Install 'stepwire[temporal]'.") from None
    return Store(Postgres(place))
