"""A finished graph's writes to conversation keys, which other runs may have changed since it began."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from stepwire.engine.removals import places_taken, replayed
from stepwire.engine.state import Log, Write, conflict_among, diverging, logged
from stepwire.engine.writes import applied, folded, without
from stepwire.values import GrowingList, Json
from stepwire.values.operations import Change

CLEARED = "~"
"""After the name of a conversation's sum, the key of all that was ever cleared from it. No template can name it."""


def lasting_changes(ended: Sequence[Log], lasting: frozenset[str], began: Mapping[str, Json]) -> list[Change]:
    """The writes of all the branches of a finished graph to its conversation keys, or a `conflict` failure."""
    log = ended[0] if ended else None
    for write in diverging([log, *ended[1:]])[1]:
        if write.key in lasting:
            log = logged(log, replayed(write, log))
    everything = [write for write in diverging([None, log])[1] if write.key in lasting]
    if failure := conflict_among(everything):
        raise failure
    by_key: dict[str, list[Write]] = {}
    for write in everything:
        by_key.setdefault(write.key, []).append(write)
    return [change for key, writes in by_key.items() for change in _portable(key, writes, began.get(key))]


def _portable(key: str, writes: list[Write], began: Json) -> list[Change]:
    """A key's writes, in a form that does not count on its value being still as it `began`."""
    ops = {write.op for write in writes}
    changes: list[Change] = [(key, write.op, write.operand) for write in writes]
    if "set" in ops or ops.isdisjoint(("remove", "take", "deduct")):
        return changes
    if "deduct" in ops:
        return [(key, "deduct", began), (key, "sum", folded(began, changes))]
    items, parts = GrowingList(began), ["old"] * len(began)
    for write in writes:
        if write.op in ("remove", "take"):
            parts = ["put"] * len(write.operand["put"]) + without(parts, places_taken(items, write.op, write.operand))
        applied(items, write.op, write.operand)
        parts += ["new"] * (len(items) - len(parts))
    put, old = parts.count("put"), parts.count("old")
    take = {"seen": began, "count": len(began) - old, "put": items[:put]}
    return [(key, "take", take), (key, "extend", items[put + old :])]


def for_the_store(changes: list[Change], began: Mapping[str, Json]) -> list[Change]:
    """A sum that was cleared says how much had been cleared when its run began, so that nothing is cleared twice."""
    cleared = dict.fromkeys(key for key, op, _ in changes if op == "deduct")
    kept = [change for change in changes if change[0] not in cleared]
    for key in cleared:
        own = [change for change in changes if change[0] == key]
        left = folded(began[key], own)
        restart = {"seen": began[key], "cleared": began.get(key + CLEARED, 0), "left": left}
        kept.append((key, "set", left) if any(op == "set" for _, op, _ in own) else (key, "restart", restart))
    return kept
