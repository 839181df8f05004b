"""Events as compact JSON records, in which a large value stands once however often it is passed on.

A record is a list: a tag, then an event's fields in order. A `value` record defines the next numbered value. Inside
values, an object with the key MARK is a reference: a number, the pieces of a list, or the pairs of a user's object
that itself has that key.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import fields
from itertools import compress, count, islice
from operator import is_not
from typing import Any

from pydantic_core import to_json

from stepwire.engine import events
from stepwire.engine.calls import Answer, Usage
from stepwire.engine.spec import RunSpec
from stepwire.values import Json, detached
from stepwire.values.operations import Change, Op

MARK = "\0"
ENCODED_MARK = b"\\u0000"
LARGE = 200
"""About the bytes from which a value is worth a number."""
_LONG_LIST = 16
_ANCHORED = 32
_REMEMBERED_ITEMS = 1_000_000

# The tags and the order of fields are the stored format. Each event lists the fields that can hold large values.
_EVENTS: dict[str, tuple[Any, tuple[int, ...]]] = {
    "run": (events.RunStarted, ()),
    "graph": (events.GraphEntered, (1,)),
    "step": (events.StepStarted, ()),
    "call": (events.CallStarted, (4,)),
    "answer": (events.CallEnded, (3,)),
    "end": (events.StepEnded, (3, 5, 6, 7)),
    "caught": (events.Caught, (1,)),
    "edit": (events.Edited, (1, 2, 3)),
    "void": (events.Voided, ()),
    "ended": (events.RunEnded, (2, 3, 4)),
}
_TAGS = {kind: (tag, tuple(field + 1 for field in large)) for tag, (kind, large) in _EVENTS.items()}
_SCALARS = frozenset((int, float, bool, type(None)))


def _json(records: object) -> bytes:
    return to_json(records, inf_nan_mode="null", fallback=repr)


class Packer:
    def __init__(self, values: Iterable[Json] = ()) -> None:
        """`values` are those that the run's earlier records define."""
        self.records: list[Json] = []
        self._count = 0
        self._weight = 0
        self._texts: dict[str, Json] = {}
        # Containers are known by identity, which keeps them alive; so those not met for a while are forgotten.
        self._recent: dict[int, tuple[Json, Json]] = {}
        self._older: dict[int, tuple[Json, Json]] = {}
        self._anchors: dict[int, tuple[list[Json], int, int]] = {}
        self._older_anchors: dict[int, tuple[list[Json], int, int]] = {}
        self._held = 0
        for value in values:
            self._number(value)

    def add(self, event: events.Event) -> None:
        if (known := _TAGS.get(type(event))) is not None:
            record: list[Json] = [known[0], *event]
            for field in known[1]:
                if type(record[field]) not in _SCALARS:
                    record[field] = self._pack(record[field])
            self.records.append(record)

    def encoded(self, event: events.Event) -> bytes:
        """Add the event, and take away all the records as JSON with commas between them."""
        if not (self._count or self.records) and (known := _TAGS.get(type(event))):
            # Until a run has shown a large value, trying costs less than searching for one.
            data = _json((known[0], *event))
            if len(data) < 2 * LARGE and ENCODED_MARK not in data:
                return data
        self.add(event)
        return self.take()

    def take(self) -> bytes:
        records, self.records = self.records, []
        return _json(records)[1:-1]

    def add_spec(self, spec: RunSpec) -> None:
        self.records.append(["spec", self._pack(dict(vars(spec)))])

    def _pack(self, value: Json) -> Json:
        kind = type(value)
        if kind is str:
            if len(value) < LARGE:
                self._weight += len(value)
                return value
            return self._texts.get(value) or self._define(value, value)
        if isinstance(value, tuple):
            return [item if type(item) in _SCALARS else self._pack(item) for item in value]
        if kind is not dict and kind is not list:
            return (
                self._pack(detached(value))
                if isinstance(value, list | dict) and detached(value) is not value
                else value
            )
        if known := self._recent.get(id(value)) or self._older.get(id(value)):
            self._recent[id(value)] = known
            return known[1]
        before = self._weight
        self._weight += 8 * len(value)
        if kind is dict:
            packed: Json = {key: item if type(item) in _SCALARS else self._pack(item) for key, item in value.items()}
            if MARK in value:
                packed = {MARK: {"pairs": list(packed.items())}}
        elif len(value) >= _LONG_LIST:
            packed = self._long_list(value)
            self._weight = before
            return packed
        else:
            packed = [item if type(item) in _SCALARS else self._pack(item) for item in value]
        if self._weight - before < 2 * LARGE:
            return packed
        self._weight = before
        return self._define(value, packed)

    def _long_list(self, items: list[Json]) -> Json:
        """A list is often an earlier one and a little more, as a chat's history is, so it refers to their stretches."""
        pieces: list[Json] = []
        starts: list[int] = []
        position = 0
        while position < len(items):
            item = items[position]
            near_edge = len(starts) < _ANCHORED or position >= len(items) - _ANCHORED
            anchor, length = None, 0
            if near_edge:
                starts.append(position)
                if anchor := self._anchors.get(id(item)) or self._older_anchors.get(id(item)):
                    earlier, number, start = anchor
                    differing = map(is_not, islice(items, position, None), islice(earlier, start, None))
                    length = next(compress(count(), differing), min(len(items) - position, len(earlier) - start))
            if anchor and length >= 4:
                pieces.append({"of": number, "from": start, "to": start + length})
                position += length
                continue
            if not pieces or type(pieces[-1]) is dict:
                pieces.append([])
            pieces[-1].append(item if type(item) in _SCALARS else self._pack(item))
            position += 1
        reference = self._define(items, {MARK: pieces})
        for position in reversed(starts):
            self._anchors[id(items[position])] = items, reference[MARK], position
        return reference

    def _define(self, value: Json, packed: Json) -> Json:
        self.records.append(["value", packed])
        return self._number(value)

    def _number(self, value: Json) -> Json:
        reference = {MARK: self._count}
        self._count += 1
        if type(value) is str:
            self._texts[value] = reference
            return reference
        self._held += len(value) + 100
        if self._held > _REMEMBERED_ITEMS:
            self._older, self._recent, self._held = self._recent, {}, 0
            self._older_anchors, self._anchors = self._anchors, {}
        self._recent[id(value)] = value, reference
        return reference


def packed_run(spec: RunSpec, recorded: Iterable[events.Event]) -> list[Json]:
    """A whole run as records that stand alone."""
    packer = Packer()
    packer.add_spec(spec)
    for event in recorded:
        packer.add(event)
    return packer.records


class Unpacker:
    def __init__(self) -> None:
        self.values: list[Json] = []
        self.spec = RunSpec()

    def events(self, records: Iterable[list[Json]], has_references: bool = True) -> Iterator[events.Recorded]:
        for tag, *record in records:
            if tag == "value":
                self.values.append(self._unpack(record[0]))
            elif tag == "spec":
                stored = self._unpack(record[0])
                self.spec = RunSpec(
                    **{field.name: stored[field.name] for field in fields(RunSpec) if field.name in stored}
                )
            else:
                kind, large = _EVENTS[tag]
                for field in large if has_references else ():
                    if field < len(record):  # A field with a default may be left out.
                        record[field] = self._unpack(record[field])
                yield _typed(kind, record)

    def _unpack(self, value: Json) -> Json:
        if type(value) is list:
            return [self._unpack(item) for item in value]
        if type(value) is not dict:
            return value
        if MARK not in value:
            return {key: self._unpack(item) for key, item in value.items()}
        reference = value[MARK]
        if type(reference) is int:
            return self.values[reference]
        if type(reference) is dict:
            return {key: self._unpack(item) for key, item in reference["pairs"]}
        items: list[Json] = []
        for piece in reference:
            items += (
                self._unpack(piece) if type(piece) is list else self.values[piece["of"]][piece["from"] : piece["to"]]
            )
        return items


def _typed(kind: Any, record: list[Json]) -> Any:
    """The event, with the tuples that JSON turned into lists."""
    if kind is events.StepStarted:
        record[2] = tuple(record[2])
    elif kind is events.StepEnded:
        record[5] = _changes(record[5])
    elif kind is events.CallEnded:
        value, error, source, usage, notes = record[3]
        record[3] = Answer(value, error, source, usage and Usage(*usage), notes)
    elif kind is events.Edited:
        record[3:] = map(_changes, record[3:])
    elif kind is events.RunEnded:
        record[5] = Usage(*record[5])
    return kind(*record)


def _changes(stored: list[Json]) -> tuple[Change, ...]:
    return tuple((key, Op(operation), operand) for key, operation, operand in stored)
