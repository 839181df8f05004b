"""What a write does to a value, and which write a key's merge rule calls for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from stepwire.engine.removals import places_taken
from stepwire.errors import Failure
from stepwire.graph.model import KeyRule, StateKey
from stepwire.graph.templates import MISSING
from stepwire.values import GrowingDict, GrowingList, Json, brief, detached, fits, same, type_name
from stepwire.values.files import FILE_LIST
from stepwire.values.operations import Change, Op, Removal

_UNDECLARED: KeyRule = (Op.SET, None, False)
_LARGEST_TERM = 1e295
"""The most that one write may add to a sum. No run has enough steps to overflow a float with such terms."""
_ON_COLLECTIONS = (Op.APPEND, Op.EXTEND, Op.UPDATE, Op.REMOVE, Op.TAKE, Op.DISCARD)


def applied(value: Json, op: Op, operand: Json) -> Json:
    """The value after a write; MISSING for none. A GrowingList or GrowingDict is changed in place."""
    if op == Op.SET:
        return operand
    if op == Op.UNSET:
        return MISSING
    if op == Op.CLEAR_ERROR:
        return MISSING if isinstance(value, dict) and value.get("node") == operand else value
    if op == Op.SUM:
        return (0 if value is MISSING else value) + operand
    if op == Op.DEDUCT:
        return (0 if value is MISSING else value) - operand
    if op in (Op.UPDATE, Op.DISCARD):
        fields = value if type(value) is GrowingDict else GrowingDict({} if value is MISSING else value)
        if op == Op.UPDATE:
            fields.update(operand)
        else:
            for name in [name for name, seen in operand.items() if name in fields and same(fields[name], seen)]:
                del fields[name]
        return fields
    items = value if type(value) is GrowingList else GrowingList(() if value is MISSING else value)
    if op == Op.APPEND:
        items.append(operand)
    elif op == Op.EXTEND:
        items.extend(operand)
    else:
        items[:] = operand["put"] + without(items, places_taken(items, op, operand))
    return items


def folded(value: Json, changes: Iterable[Change]) -> Json:
    for _, op, operand in changes:
        value = applied(value, op, operand)
    return value


def without(items: list[Json], places: Sequence[int]) -> list[Json]:
    taken = set(places)
    return [item for place, item in enumerate(items) if place not in taken]


def change_for(rules: Mapping[str, KeyRule], key: str, value: Json, extend: bool = False) -> Change:
    """The write that gives a key this value by its merge rule, or a `type` failure."""
    op, wanted, constant = rules.get(key, _UNDECLARED)
    if constant:
        raise Failure("type", f"'{key}' is a constant, and cannot be written.")
    if extend:
        if op != Op.APPEND:
            raise Failure("type", f'\'{key}\' cannot be extended. Declare it with "merge": "append".')
        op, wanted = Op.EXTEND, FILE_LIST if wanted == "file" else "array"
    if wanted and not fits(value, wanted):
        raise Failure("type", f"'{key}' takes a value of type {wanted}, not {type_name(value)}: {brief(value)}.")
    if op == Op.SUM and abs(value) > _LARGEST_TERM:
        raise Failure("type", f"'{key}' could overflow: a number that is added to it must be within {_LARGEST_TERM}.")
    return key, op, value


def clearing(keys: Mapping[str, StateKey], key: str, seen: Json, count: int | None, put: Sequence[Json]) -> Change:
    """The write that takes away what a step saw in a key, and leaves what others add meanwhile."""
    declared = keys.get(key) or StateKey()
    if declared.constant:
        raise Failure("type", f"'{key}' is a constant, and cannot be cleared.")
    match declared.merge:
        case "append":
            return key, Op.REMOVE, Removal(count=len(seen[:count]), of=len(seen), put=list(put))
        case "sum":
            return key, Op.DEDUCT, seen
        case "update":
            return key, Op.DISCARD, dict(seen)
    if isinstance(seen, list) and (count is not None or put):
        return key, Op.SET, [*put, *seen[len(seen) if count is None else count :]]
    return (key, Op.SET, declared.default) if declared.has_default else (key, Op.UNSET, None)


def replacing(keys: Mapping[str, StateKey], key: str, seen: Json, value: Json) -> tuple[Change, ...]:
    """The writes that put a whole value in place of what a step saw, and leave what others add meanwhile."""
    declared = keys.get(key)
    if declared is None or declared.merge == "replace" or declared.constant:
        return ((key, Op.SET, value),)
    if declared.merge == "append":
        return (clearing(keys, key, seen, None, value),)
    return clearing(keys, key, seen, None, ()), (key, Op(declared.merge), value)


class Later:
    """A write to a shared list or object, put off until someone needs the value."""

    __slots__ = ("before", "op", "operand")

    def __init__(self, before: Json, op: Op, operand: Json) -> None:
        self.before, self.op, self.operand = before, op, operand

    def value(self, *, in_place: bool = False) -> Json:
        writes, value = [], self
        while type(value) is Later:
            writes.append(value)
            value = value.before
        value = value if in_place else detached(value)
        for write in reversed(writes):
            if write.op == Op.APPEND and type(value) is GrowingList:
                value.append(write.operand)
            else:
                value = applied(value, write.op, write.operand)
        return value


def deferred(value: Json, op: Op, operand: Json) -> Json:
    """Like `applied`, but leaves the old value as it is."""
    return Later(value, op, operand) if op in _ON_COLLECTIONS else applied(value, op, operand)
