"""A finished run's writes to its conversation (run rule 12).

Another run may have changed the conversation since this one began. So the store is not given the keys' final values,
but changes that keep the other run's work, or that fail where it cannot be kept.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from stepwire.engine.removals import places_taken, replayed
from stepwire.engine.state import conflict_among
from stepwire.engine.write_log import Log, diverging, logged
from stepwire.engine.writes import applied, folded, without
from stepwire.graph.model import StateKey
from stepwire.values import GrowingList, Json
from stepwire.values.operations import Change, Op, Restart, Taking

CLEARED = "~"
"""After the name of a conversation's sum, the key of all that was ever cleared from it. No template can name it."""


def input_change(declared: StateKey, key: str, value: Json, is_stored: bool) -> Change:
    """An input to a conversation key is a write to it, by its merge rule. It stands in place of a default."""
    op = Op.SET if declared.default and not is_stored else declared.rule[0]
    return key, Op.EXTEND if op == Op.APPEND else op, value


def conversation_changes(logs: Sequence[Log], began: Mapping[str, Json]) -> list[Change]:
    """Merge the logs of a graph's branches, or raise a `conflict`. `began` has each conversation key's first value."""
    merged = logs[0] if logs else None
    for write in diverging([merged, *logs[1:]])[1]:
        if write.key in began:
            merged = logged(merged, replayed(write, merged))
    writes = [write for write in diverging([None, merged])[1] if write.key in began]
    if failure := conflict_among(writes):
        raise failure
    by_key = _by_key([(write.key, write.op, write.operand) for write in writes])
    return [change for key, changes in by_key.items() for change in _without_positions(key, changes, began[key])]


def for_the_store(
    changes: list[Change], began: Mapping[str, Json], keys: Mapping[str, StateKey], read: Collection[str]
) -> list[Change]:
    """Add what the store needs to notice other runs. `read` are the keys that the run read before it wrote them."""
    stored: list[Change] = []
    for key, own in _by_key(changes).items():
        ops = {op for _, op, _ in own}
        if key in read and keys[key].merge in ("replace", "update"):
            stored.append((key, Op.EXPECT, [began[key]] if key in began else []))
        if Op.DEDUCT not in ops:
            stored += own
        elif Op.SET in ops:
            stored.append((key, Op.SET, folded(began[key], own)))
        else:
            restart = Restart(seen=began[key], cleared=began.get(key + CLEARED, 0), left=folded(began[key], own))
            stored.append((key, Op.RESTART, restart))
    return stored


def _by_key(changes: list[Change]) -> dict[str, list[Change]]:
    by_key: dict[str, list[Change]] = {}
    for change in changes:
        by_key.setdefault(change[0], []).append(change)
    return by_key


def _without_positions(key: str, changes: list[Change], began: Json) -> list[Change]:
    """Restate a key's changes as: take away so much of what the run began with, and then add this."""
    ops = {op for _, op, _ in changes}
    if Op.SET in ops or ops.isdisjoint((Op.REMOVE, Op.TAKE, Op.DEDUCT)):
        return changes
    if Op.DEDUCT in ops:
        return [(key, Op.DEDUCT, began), (key, Op.SUM, folded(began, changes))]
    items, sources = GrowingList(began), ["old"] * len(began)
    for _, op, operand in changes:
        if op in (Op.REMOVE, Op.TAKE):
            sources = ["put"] * len(operand["put"]) + without(sources, places_taken(items, op, operand))
        applied(items, op, operand)
        sources += ["new"] * (len(items) - len(sources))
    put, old = sources.count("put"), sources.count("old")
    taking = Taking(seen=began, count=len(began) - old, put=items[:put])
    return [(key, Op.TAKE, taking), (key, Op.EXTEND, items[put + old :])]
