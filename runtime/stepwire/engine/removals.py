"""Taking away only what a step saw, where other branches or runs have changed the key meanwhile.

Values cannot tell, since two messages may be equal. So within a graph each item is known by the write that added it.
Between runs, a removal brings the whole list that its run began with, and is lined up with the list as it is by then.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from stepwire.values import Json

if TYPE_CHECKING:
    from stepwire.engine.state import Log, Write

REMOVALS = ("remove", "deduct")

Origin: TypeAlias = "tuple[Write | None, int]"
"""The write that added an item or an amount (None if it was there before the log began), and its place in that."""


def places_taken(items: list[Json], op: str, operand: Json) -> Sequence[int]:
    """`remove` has a `count` from the front, or the places `at` which a join has put those items.

    `take` has a `count` from the front of the list `seen`, which others may since have shortened and added to.
    """
    if op == "remove":
        return operand.get("at", range(operand["count"]))  # type: ignore[no-any-return]
    seen, count = operand["seen"], operand["count"]
    if items[: len(seen)] == seen:
        return range(count)
    start, own = _head_length(items), _head_length(seen)
    head = [place for place in range(start) if items[place] in seen[: min(own, count)]]
    for gone in range(own, count):
        if items[start : start + 1] == [seen[gone]] and items[start : start + len(seen) - gone] == seen[gone:]:
            return [*head, *range(start, start + count - gone)]
    return head


def _head_length(items: list[Json]) -> int:
    """Compacting leaves system messages at the front."""
    plain = (place for place, item in enumerate(items) if not (isinstance(item, dict) and item.get("role") == "system"))
    return next(plain, len(items))


def replayed(write: Write, onto: Log, floor: Log = None) -> Write:
    """Another branch's write as it applies after the log `onto`. What lies below `floor` is no longer told apart."""
    if write.op not in REMOVALS:
        return write
    write = write.first
    own = _writes_to(write.key, write.view, floor)
    before = _at_first([*own, write])
    if write.takes is None:
        write.takes = _taken(write, _contents(own, before))
    present = _contents(_writes_to(write.key, onto, floor), before)
    if write.op == "deduct":
        return write.moved(sum(amount for origin, amount in present.items() if origin in write.takes))
    at = [place for place, origin in enumerate(present) if origin in write.takes]
    return write.moved(write.operand | {"at": at, "of": len(present)})


def _writes_to(key: str, log: Log, floor: Log) -> list[Write]:
    found = []
    while log is not None and log is not floor:
        if log[0].key == key:
            found.append(log[0])
        log = log[1]
    return found[::-1]


def _added(write: Write) -> dict[Origin, Json]:
    if write.op == "sum" or (write.op == "set" and not isinstance(write.operand, list)):
        return {(write, 0): write.operand}
    items = [None] if write.op == "append" else write.operand["put"] if write.op == "remove" else write.operand
    return {} if write.op == "deduct" else {(write, place): 1 for place in range(len(items))}


def _at_first(writes: list[Write]) -> dict[Origin, Json]:
    """What the key held before these writes, worked out from how much the first removal saw."""
    added = 0
    for write in writes:
        if write.op == "deduct":
            return {(None, 0): write.operand - added}
        if write.op == "remove":
            return {(None, place): 1 for place in range(write.operand["of"] - added)}
        if write.op == "set":
            break
        added += sum(_added(write).values())
    return {}


def _taken(write: Write, seen: dict[Origin, Json]) -> set[Origin]:
    return set(seen if write.op == "deduct" else list(seen)[: write.operand["count"]])


def _contents(writes: list[Write], before: dict[Origin, Json]) -> dict[Origin, Json]:
    present = dict(before)
    for write in writes:
        if write.op in REMOVALS:
            takes = _taken(write, present) if write.takes is None else write.takes
            present = _added(write) | {origin: amount for origin, amount in present.items() if origin not in takes}
        elif write.op == "set":
            present = _added(write)
        else:
            present |= _added(write)
    return present
