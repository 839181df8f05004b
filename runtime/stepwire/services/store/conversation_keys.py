"""Conversation keys. A value is kept in parts: the first is whole, and each later one holds items added to a list."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, groupby
from operator import itemgetter

from pydantic_core import to_json

from stepwire.engine.conversation_writes import CLEARED
from stepwire.engine.writes import folded
from stepwire.errors import Failure
from stepwire.files import Holder
from stepwire.graph.model import StateKey
from stepwire.graph.templates import MISSING
from stepwire.services.store.database import ALIVE, Connection, Database, expiry, parsed
from stepwire.services.store.kept_files import KeptFiles, User, add_uses
from stepwire.values import Json, digest, fits, same
from stepwire.values.files import files_in
from stepwire.values.operations import Change, Op, Restart

RECEIPT_SECONDS = 400 * 86_400
"""How long the store knows that a run's writes were applied."""

_WITH_PARTS = "stepwire_conversation_keys JOIN stepwire_conversation_parts ON owner = id"


async def load(database: Database, address: str) -> dict[str, Json]:
    query = f"SELECT name, value FROM {_WITH_PARTS} WHERE conversation = ? AND {ALIVE} ORDER BY name, part"
    rows = await database.read(query, address, time.time())
    return {name: _joined(part for _, part in parts) for name, parts in groupby(rows, itemgetter(0))}


def apply(
    connection: Connection,
    address: str,
    run: str,
    changes: Sequence[Change],
    keys: Mapping[str, StateKey],
    files: KeptFiles,
) -> None:
    """For use inside a transaction, which a `conflict` failure must undo."""
    receipt = digest([address, run])
    if connection.execute("SELECT 1 FROM stepwire_applied_runs WHERE id = ?", receipt):
        return
    connection.execute("INSERT INTO stepwire_applied_runs VALUES (?, ?)", receipt, expiry(RECEIPT_SECONDS))
    for name, operation, expected in changes:
        if operation == Op.EXPECT:
            fields = {field for key, op, operand in changes if (key, op) == (name, Op.UPDATE) for field in operand}
            _check_unchanged(connection, address, name, keys[name], expected, fields)
    writes = sorted((change for change in changes if change[1] != Op.EXPECT), key=itemgetter(0))
    for name, group in groupby(writes, itemgetter(0)):
        own = list(group)
        _, operation, operand = own[0]
        if operation == Op.RESTART:
            own = _restarted(connection, address, name, keys[name], operand)
        written = _write(connection, address, name, keys[name], own)
        files.use(connection, User(conversation_key=digest([address, name])), written, Holder.of_run(run))


def copy(connection: Connection, source: str, target: str, runs: Sequence[str]) -> None:
    """Give an empty conversation the keys of another, and the receipts of those of `runs` that were applied to it."""
    for (name,) in connection.execute("SELECT name FROM stepwire_conversation_keys WHERE conversation = ?", source):
        old, new = digest([source, name]), digest([target, name])
        connection.execute(
            "INSERT INTO stepwire_conversation_keys SELECT ?, ?, name, is_list, last_part, expires "
            "FROM stepwire_conversation_keys WHERE id = ? ON CONFLICT DO NOTHING",
            *(new, target, old),
        )
        connection.execute(
            "INSERT INTO stepwire_conversation_parts SELECT ?, part, value "
            "FROM stepwire_conversation_parts WHERE owner = ? ON CONFLICT DO NOTHING",
            *(new, old),
        )
    connection.execute_many(
        "INSERT INTO stepwire_applied_runs SELECT ?, expires FROM stepwire_applied_runs WHERE id = ? "
        "ON CONFLICT DO NOTHING",
        [(digest([target, run]), digest([source, run])) for run in runs],
    )


def names(connection: Connection, address: str) -> set[str]:
    """Of the keys that a graph can read."""
    query = f"SELECT name FROM stepwire_conversation_keys WHERE conversation = ? AND {ALIVE}"
    return {name for (name,) in connection.execute(query, address, time.time()) if not name.endswith(CLEARED)}


def delete(connection: Connection, address: str) -> None:
    connection.execute("DELETE FROM stepwire_conversation_keys WHERE conversation = ?", address)


def _check_unchanged(
    connection: Connection, address: str, name: str, key: StateKey, expected: list[Json], fields: set[str]
) -> None:
    """`fields` are those that the run wrote, if the key is an `update` one."""
    kept = _kept(connection, digest([address, name]), MISSING)
    if kept is MISSING and key.ttl is not None:
        return  # It has expired, which is no other run's write.
    found = [kept] if kept is not MISSING else [key.initial] if key.has_default else []
    if key.merge == "update":
        found, expected = (
            [{field: value[field] for value in values if isinstance(value, dict) for field in fields & value.keys()}]
            for values in (found, expected)
        )
    if not same(found, expected):
        raise Failure(
            "conflict",
            f"Another run changed the conversation's '{name}' after this run read it, so none of this run's writes "
            "were kept. Start a new run. For runs to add to the key at once, give it the merge rule sum or append.",
        )


def _restarted(connection: Connection, address: str, name: str, key: StateKey, restart: Restart) -> list[Change]:
    """The writes that clear what a run saw in a sum, less what other runs have cleared of that since."""
    seen, cleared = restart["seen"], _kept(connection, digest([address, name + CLEARED]), 0)
    cleared_since = cleared - restart["cleared"]
    _, still_there, _ = sorted((0, seen - cleared_since, seen))  # Between 0 and `seen`, which may be negative.
    _write(connection, address, name + CLEARED, key, [(name + CLEARED, Op.SET, cleared + still_there)])
    kept = _kept(connection, digest([address, name]), None)
    added_since = kept - still_there if fits(kept, "number") else 0
    return [(name, Op.SET, restart["left"] + added_since)]


def _kept(connection: Connection, owner: str, default: Json) -> Json:
    query = f"SELECT value FROM {_WITH_PARTS} WHERE id = ? AND {ALIVE} ORDER BY part"
    rows = connection.execute(query, owner, time.time())
    return _joined(data for (data,) in rows) if rows else default


def _write(connection: Connection, address: str, name: str, key: StateKey, changes: list[Change]) -> Json:
    """Gives the part that was written."""
    owner = digest([address, name])
    # Renewing the key first also keeps a sweep from removing it halfway.
    renew = f"UPDATE stepwire_conversation_keys SET expires = ?, last_part = last_part + 1 WHERE id = ? AND {ALIVE}"
    now = time.time()
    connection.execute(renew, expiry(key.ttl), owner, now)
    found = connection.execute(
        f"SELECT is_list, last_part FROM stepwire_conversation_keys WHERE id = ? AND {ALIVE}", owner, now
    )
    is_list, part = found[0] if found else (False, 0)
    if is_list and all(operation in (Op.APPEND, Op.EXTEND) for _, operation, _ in changes):
        value = folded([], changes)
    else:
        value = key.initial if key.has_default or key.merge != "replace" else MISSING
        if found and fits(kept := _kept(connection, owner, value), key.value_type):
            value = kept
        value = folded(value, changes)
        used = connection.execute("SELECT digest FROM stepwire_file_uses WHERE conversation_key = ?", owner)
        connection.execute("DELETE FROM stepwire_conversation_keys WHERE id = ?", owner)
        if value is MISSING:
            return None
        row = (owner, address, name, int(isinstance(value, list)), part, expiry(key.ttl))
        connection.execute("INSERT INTO stepwire_conversation_keys VALUES (?, ?, ?, ?, ?, ?)", *row)
        if used:  # Another run may have added files that this one never had.
            still_there = {file["sha256"] for file in files_in(value)}.intersection(name for (name,) in used)
            add_uses(connection, User(conversation_key=owner), still_there)
    connection.execute("INSERT INTO stepwire_conversation_parts VALUES (?, ?, ?)", owner, part, to_json(value))
    return value


def _joined(parts: Iterable[bytes]) -> Json:
    values = parsed(b"[%b]" % b",".join(parts))
    return values[0] if len(values) == 1 else list(chain.from_iterable(values))
