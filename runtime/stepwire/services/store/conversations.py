"""Conversation keys. A value is kept in parts: the first is whole, and each later one holds items added to a list."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, groupby
from operator import itemgetter

from pydantic_core import to_json

from stepwire.engine.conversation_writes import CLEARED
from stepwire.engine.spec import new_run_id
from stepwire.engine.writes import folded
from stepwire.graph.model import StateKey
from stepwire.graph.templates import MISSING
from stepwire.services.store.database import ALIVE, Connection, Database, expiry, parsed
from stepwire.values import Json, digest, fits
from stepwire.values.operations import Change

RECEIPT_SECONDS = 400 * 86_400
"""How long the store knows that a run's writes were applied."""
ONE_OFF = "one-off:"
ONE_OFF_SECONDS = 30 * 86_400
"""How long the memory of a one-off conversation lasts. Its run may wait for a person, or fail and be resumed."""


def one_off() -> str:
    """A conversation for a single run, which shares memory with no other and leaves none behind for good."""
    return ONE_OFF + new_run_id()


async def load(database: Database, conversation: str) -> dict[str, Json]:
    rows = await database.read(
        "SELECT name, value FROM stepwire_conversation_keys JOIN stepwire_conversation_parts ON owner = id "
        f"WHERE conversation = ? AND {ALIVE} ORDER BY name, part",
        conversation,
        time.time(),
    )
    return {name: _joined(part for _, part in parts) for name, parts in groupby(rows, itemgetter(0))}


def apply(
    connection: Connection, conversation: str, run: str, changes: Sequence[Change], keys: Mapping[str, StateKey]
) -> None:
    receipt = digest([conversation, run])
    if not connection.execute("SELECT 1 FROM stepwire_applied_runs WHERE id = ?", receipt):
        connection.execute("INSERT INTO stepwire_applied_runs VALUES (?, ?)", receipt, expiry(RECEIPT_SECONDS))
        for name, writes in groupby(sorted(changes, key=itemgetter(0)), itemgetter(0)):
            own = list(writes)
            if own[0][1] == "restart":
                own = _restarted(connection, conversation, name, keys[name], own[0][2])
            _write(connection, conversation, name, keys[name], own)


def _restarted(connection: Connection, conversation: str, name: str, key: StateKey, restart: Json) -> list[Change]:
    """The writes that clear what a run saw in a sum, less what other runs have cleared of that since."""
    seen, cleared = restart["seen"], _kept(connection, digest([conversation, name + CLEARED]), 0)
    still_there = sorted((0, seen - (cleared - restart["cleared"]), seen))[1]
    _write(connection, conversation, name + CLEARED, key, [(name + CLEARED, "set", cleared + still_there)])
    kept = _kept(connection, digest([conversation, name]), None)
    return [(name, "set", restart["left"] + (kept - still_there if fits(kept, "number") else 0))]


def _kept(connection: Connection, owner: str, default: Json) -> Json:
    rows = connection.execute(
        "SELECT value FROM stepwire_conversation_keys JOIN stepwire_conversation_parts ON owner = id "
        f"WHERE id = ? AND {ALIVE} ORDER BY part",
        owner,
        time.time(),
    )
    return _joined(data for (data,) in rows) if rows else default


def _write(connection: Connection, conversation: str, name: str, key: StateKey, changes: list[Change]) -> None:
    owner = digest([conversation, name])
    # Renewing the key first also keeps a sweep from removing it halfway.
    renew = f"UPDATE stepwire_conversation_keys SET expires = ?, last_part = last_part + 1 WHERE id = ? AND {ALIVE}"
    now = time.time()
    connection.execute(renew, expiry(key.ttl), owner, now)
    found = connection.execute(
        f"SELECT is_list, last_part FROM stepwire_conversation_keys WHERE id = ? AND {ALIVE}", owner, now
    )
    is_list, part = found[0] if found else (False, 0)
    if is_list and all(operation in ("append", "extend") for _, operation, _ in changes):
        value = folded([], changes)
    else:
        value = key.initial if key.has_default or key.merge != "replace" else MISSING
        if found and fits(kept := _kept(connection, owner, value), key.value_type):
            value = kept
        value = folded(value, changes)
        connection.execute("DELETE FROM stepwire_conversation_keys WHERE id = ?", owner)
        if value is MISSING:
            return
        row = (owner, conversation, name, int(isinstance(value, list)), part, expiry(key.ttl))
        connection.execute("INSERT INTO stepwire_conversation_keys VALUES (?, ?, ?, ?, ?, ?)", *row)
    connection.execute("INSERT INTO stepwire_conversation_parts VALUES (?, ?, ?)", owner, part, to_json(value))


def _joined(parts: Iterable[bytes]) -> Json:
    values = parsed(b"[%b]" % b",".join(parts))
    return values[0] if len(values) == 1 else list(chain.from_iterable(values))
