"""Clearing a key takes away only what the step saw, although other branches or runs may have changed it meanwhile.

Suppose that a history holds [m1, m2]. One branch compacts it to [summary], while another appends m3. The join must
give [summary, m3], whichever branch it replays first. Comparing values cannot tell which items to take, since two
messages may be equal.

- Within a graph, each item is identified by its `Origin`. `replayed` works out which origins a removal saw, and where
  those items are after the join's earlier writes.
- Between runs there are no origins. A removal brings the list that its run began with, and `places_taken` lines that
  up with the list as it is now.

A sum is treated as a list of the amounts that were added to it.
"""

from __future__ import annotations

from collections.abc import Sequence

from stepwire.engine.write_log import Log, Origin, Write
from stepwire.values import Json
from stepwire.values.messages import role_of
from stepwire.values.operations import REMOVALS, Op, Removal, Taking


def places_taken(items: list[Json], op: Op, operand: Json) -> Sequence[int]:
    """The indexes of the items that a REMOVE or a TAKE takes away."""
    if op == Op.REMOVE:
        removal: Removal = operand
        return removal.get("at", range(removal["count"]))
    return _lined_up(items, operand)


def _lined_up(items: list[Json], taking: Taking) -> Sequence[int]:
    """Other runs may have added to the end of the list, and may have put a summary in place of its front."""
    seen, count = taking["seen"], taking["count"]
    if items[: len(seen)] == seen:
        return range(count)
    start, seen_start = _system_messages(items), _system_messages(seen)
    head = [place for place in range(start) if items[place] in seen[: min(seen_start, count)]]
    for gone in range(seen_start, count):
        if items[start : start + 1] == [seen[gone]] and items[start : start + len(seen) - gone] == seen[gone:]:
            return [*head, *range(start, start + count - gone)]
    return head


def _system_messages(items: list[Json]) -> int:
    """How many stand at the front, where compacting leaves them."""
    return next((place for place, item in enumerate(items) if role_of(item) != "system"), len(items))


def replayed(write: Write, onto: Log, floor: Log = None) -> Write:
    """Another branch's write as it applies after the log `onto`. Items written below `floor` have no origin."""
    if write.op not in REMOVALS:
        return write
    write = write.original
    seen = _writes_to(write.key, write.seen, floor)
    initial = _initial_contents([*seen, write])
    if write.takes is None:
        write.takes = _taken(write, _contents(seen, initial))
    present = _contents(_writes_to(write.key, onto, floor), initial)
    if write.op == Op.DEDUCT:
        return write.with_operand(sum(amount for origin, amount in present.items() if origin in write.takes))
    at = [place for place, origin in enumerate(present) if origin in write.takes]
    return write.with_operand(write.operand | {"at": at, "of": len(present)})


def _writes_to(key: str, log: Log, floor: Log) -> list[Write]:
    found = []
    while log is not None and log is not floor:
        write, log, _ = log
        if write.key == key:
            found.append(write)
    return found[::-1]


def _added(write: Write) -> dict[Origin, float]:
    """The amount that each origin stands for. An item of a list counts as 1."""
    if write.op == Op.DEDUCT:
        return {}
    if write.op == Op.SUM or (write.op == Op.SET and not isinstance(write.operand, list)):
        return {(write, 0): write.operand}
    count = 1 if write.op == Op.APPEND else len(write.operand["put"] if write.op == Op.REMOVE else write.operand)
    return {(write, place): 1 for place in range(count)}


def _initial_contents(writes: list[Write]) -> dict[Origin, float]:
    """What the key held before these writes, worked out from how much the first removal saw."""
    added: Json = 0
    for write in writes:
        if write.op == Op.DEDUCT:
            return {(None, 0): write.operand - added}
        if write.op == Op.REMOVE:
            return {(None, place): 1 for place in range(write.operand["of"] - added)}
        if write.op == Op.SET:
            break
        added += sum(_added(write).values())
    return {}


def _taken(write: Write, seen: dict[Origin, float]) -> set[Origin]:
    return set(seen if write.op == Op.DEDUCT else list(seen)[: write.operand["count"]])


def _contents(writes: list[Write], initial: dict[Origin, float]) -> dict[Origin, float]:
    present = dict(initial)
    for write in writes:
        if write.op in REMOVALS:
            takes = _taken(write, present) if write.takes is None else write.takes
            present = _added(write) | {origin: amount for origin, amount in present.items() if origin not in takes}
        elif write.op == Op.SET:
            present = _added(write)
        else:
            present |= _added(write)
    return present
