"""Events as compact JSON records, in which a large value stands once however often it is passed on.

A record is a list: a tag, then an event's fields in order. A `value` record defines the next numbered value. Inside
values, an object with the key MARK is a reference: a number, the parts of a list, or the pairs of a user's object
that itself has that key.

A list is often an earlier one and a little more, as a chat's history is, so a long list is packed as *stretches* of
earlier lists with its new items between them. To find a stretch, the packer notes where it has seen the items near the
ends of each long list: its *anchors*. Values are never changed, so they are recognised by identity.

In the journal, a turn of a conversation also has `shared` records. Each defines the next numbered value too, by the
root of its `pieces`, which other runs may have stored already.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import fields
from itertools import compress, count, islice
from operator import is_not
from typing import Any, NamedTuple

from pydantic_core import to_json

from stepwire.engine import events
from stepwire.engine.calls import Answer, Usage
from stepwire.engine.spec import RunSpec
from stepwire.journal.pieces import Tree
from stepwire.values import Json, detached
from stepwire.values.operations import Change, Op

MARK = "\0"
ENCODED_MARK = b"\\u0000"
_MARK_AS_KEY = b'"\\u0000":'
VALUE, SHARED = "value", "shared"
LARGE = 200
"""About the bytes from which a value is worth a number."""
_SHARED_BYTES = 1_000
_SHARED_FIELDS = 32
_LONG_LIST = 16
_SHORTEST_STRETCH = 4
_ANCHORED = 32
"""Items at each end of a list."""
_REMEMBERED_ITEMS = 1_000_000

# The tags and the order of fields are the stored format. Each event lists the fields that can hold large values.
_EVENTS: dict[str, tuple[Any, tuple[int, ...]]] = {
    "run": (events.RunStarted, ()),
    "graph": (events.GraphEntered, (1,)),
    "step": (events.StepStarted, ()),
    "call": (events.CallStarted, (4, 7)),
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


class _Anchor(NamedTuple):
    items: list[Json]
    number: int
    position: int


class Packer:
    def __init__(self, values: Iterable[Json] = (), *, shares: bool = False) -> None:
        """`values` are those that the run's earlier records define. One that `shares` writes `shared` records."""
        self.records: list[Json] = []
        self._shares = shares
        self.shared: list[Tree] = []
        """The values that `shared` records stand for. Each must be stored no later than its record."""
        self._count = 0
        self._weight = 0
        """About the bytes packed so far, not counting those of numbered values."""
        self._texts: dict[str, Json] = {}
        # Knowing a container by identity keeps it alive, so those that were not met for a while are forgotten.
        self._recent: dict[int, tuple[Json, Json]] = {}
        self._older: dict[int, tuple[Json, Json]] = {}
        self._anchors: dict[int, _Anchor] = {}
        self._older_anchors: dict[int, _Anchor] = {}
        self._held = 0
        for value in values:
            self._number(value)

    def add(self, event: events.Event) -> None:
        if (known := _TAGS.get(type(event))) is not None:
            tag, large_fields = known
            if type(event) is events.RunEnded and len(event.waiting) >= _LONG_LIST:
                self._number_each(event.waiting)
            record: list[Json] = [tag, *event]
            for field in large_fields:
                record[field] = self._pack(record[field])
            self.records.append(record)

    def add_spec(self, spec: RunSpec) -> None:
        self.records.append(["spec", self._pack(dict(vars(spec)))])

    def encoded(self, event: events.Event) -> bytes:
        """Add the event, and `take`."""
        if not (self._count or self.records) and (known := _TAGS.get(type(event))):
            # Until a run has shown a large value, most events need no packing, and trying costs less than searching.
            data = _json((known[0], *event))
            if len(data) < 2 * LARGE and ENCODED_MARK not in data:
                return data
        self.add(event)
        return self.take()

    def take(self) -> bytes:
        """Take away all the records, as JSON with commas between them."""
        records, self.records = self.records, []
        return _json(records)[1:-1]

    def _number_each(self, questions: Iterable[Json]) -> None:
        """However small they are, since most of them wait again each time that the run is resumed."""
        for question in questions:
            if id(question) not in self._recent and id(question) not in self._older:
                self._define(question, self._fields(question))

    def _pack(self, value: Json) -> Json:
        kind = type(value)
        if kind in _SCALARS:
            return value
        if kind is str:
            if len(value) < LARGE:
                self._weight += len(value)
                return value
            return self._texts.get(value) or self._share(value) or self._define(value, value)
        if kind is dict or kind is list:
            return self._container(value)
        if isinstance(value, tuple):
            return [self._pack(item) for item in value]
        copy = detached(value)  # The state may yet add to its own lists and objects.
        return value if copy is value else self._pack(copy)

    def _container(self, value: Json) -> Json:
        if known := self._recent.get(id(value)) or self._older.get(id(value)):
            self._recent[id(value)] = known
            return known[1]
        before = self._weight
        self._weight += 8 * len(value)
        if type(value) is list and len(value) >= _LONG_LIST:
            reference = self._long_list(value)
        elif len(value) < _SHARED_FIELDS or not (reference := self._share(value)):
            packed = self._fields(value) if type(value) is dict else [self._pack(item) for item in value]
            if self._weight - before < 2 * LARGE:
                return packed
            reference = self._define(value, packed)
        self._weight = before
        return reference

    def _fields(self, value: dict[str, Json]) -> Json:
        packed = {key: self._pack(item) for key, item in value.items()}
        return {MARK: {"pairs": list(packed.items())}} if MARK in value else packed

    def _long_list(self, items: list[Json]) -> Json:
        parts: list[Json] = []  # Stretches, and lists of the items between them.
        anchored: list[int] = []
        position = 0
        while position < len(items):
            stretch = None
            if len(anchored) < _ANCHORED or position >= len(items) - _ANCHORED:
                anchored.append(position)
                stretch = self._stretch_at(items, position)
            if stretch:
                parts.append(stretch)
                position += stretch["to"] - stretch["from"]
                continue
            if not parts or type(parts[-1]) is dict:
                parts.append([])
            parts[-1].append(items[position])
            position += 1
        new_items = sum(len(part) for part in parts if type(part) is list)
        reference = self._share(items) if new_items >= _LONG_LIST else None
        if reference is None:
            packed = [part if type(part) is dict else [self._pack(item) for item in part] for part in parts]
            reference = self._define(items, {MARK: packed})
        for position in reversed(anchored):
            self._anchors[id(items[position])] = _Anchor(items, reference[MARK], position)
        return reference

    def _stretch_at(self, items: list[Json], position: int) -> dict[str, int] | None:
        anchor = self._anchors.get(id(items[position])) or self._older_anchors.get(id(items[position]))
        if anchor is None:
            return None
        longest = min(len(items) - position, len(anchor.items) - anchor.position)
        differing = map(is_not, islice(items, position, None), islice(anchor.items, anchor.position, None))
        length = next(compress(count(), differing), longest)  # The first difference, found without a loop in Python.
        if length < _SHORTEST_STRETCH:
            return None
        return {"of": anchor.number, "from": anchor.position, "to": anchor.position + length}

    def _share(self, value: Json) -> Json:
        """A reference to the value as a shared one, or None if it is not to be shared."""
        data = _json(value) if self._shares else b""
        if len(data) < _SHARED_BYTES or _MARK_AS_KEY in data:  # It will be read as packed, so that key would mislead.
            return None
        self.shared.append(tree := Tree(data))
        self.records.append([SHARED, tree.root.hex()])
        return self._number(value)

    def _define(self, value: Json, packed: Json) -> Json:
        self.records.append([VALUE, packed])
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
            if tag == VALUE:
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
        for part in reference:
            items += self._unpack(part) if type(part) is list else self.values[part["of"]][part["from"] : part["to"]]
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
