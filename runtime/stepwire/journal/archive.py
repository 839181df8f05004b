"""A run as one file: its graph, its records and the bytes of its files, as gzipped JSON.

It holds no tool code and no secret.
"""

from __future__ import annotations

import gzip
import re
import zlib
from base64 import b64decode, b64encode
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import get_type_hints

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from stepwire.engine import events
from stepwire.engine.calls import Answer, Usage
from stepwire.engine.replay import Replay
from stepwire.engine.spec import RunSpec, new_run_id
from stepwire.errors import Failure, StorageError, UsageError, other_format
from stepwire.files import Holder
from stepwire.files.shelf import shelf
from stepwire.graph.program import Program, from_bundle
from stepwire.home import write_atomically, writing
from stepwire.journal.packing import MARK, VALUE, Unpacker, packed_run
from stepwire.journal.report import step_reports
from stepwire.journal.store import Journal, StoredRun, default_journal
from stepwire.journal.trace import Trace
from stepwire.values import MAX_ITEMS, MAX_VALUE_BYTES, Json, check_items
from stepwire.values.requests import ASKS_A_PERSON, PersonRequest

FORMAT = 1
SUFFIX = ".stepwire-run"
MAX_RUN_BYTES = 256_000_000
MAX_RUN_ITEMS = 3 * MAX_ITEMS

_KIND = "stepwire run"
_UNSOUND = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, Failure)
_EVENT_NAMES = {**vars(events), "Answer": Answer, "Usage": Usage, "StepNotes": dict[str, Json]}
"""For checking the events of a file. A plugin's node may note anything, so any notes are taken."""


def save_run(stored: StoredRun, path: Path) -> None:
    records = packed_run(replace(stored.spec, labels={}), stored.events)
    graph = {"file": stored.bundle["file"], "files": stored.bundle["files"]}
    document = {"kind": _KIND, "format": FORMAT, "graph": graph, "records": records}
    if sizes := Holder.of_run(stored.id).sizes():
        _refuse_if_too_large(stored.id, sum(sizes.values()) * 4 // 3)
        document["contents"] = [b64encode(_content(name, stored.id)).decode() for name in sorted(sizes)]
    data = to_json(document)
    _refuse_if_too_large(stored.id, len(data))
    _check_items(data, f"Run {stored.id}")
    with writing(path):
        write_atomically(path, gzip.compress(data, compresslevel=4))


def _content(digest: str, run: str) -> bytes:
    try:
        return shelf().path(digest).read_bytes()
    except OSError as error:
        raise StorageError(f"Cannot read a file of run {run}, {error.filename}: {error.strerror}.") from None


def _refuse_if_too_large(run: str, size: int) -> None:
    if size > MAX_RUN_BYTES:
        raise UsageError(f"Run {run} takes {size:,} bytes; the limit for a run file is {MAX_RUN_BYTES:,}.")


def import_run(path: Path, journal: Journal | None = None) -> str:
    """Add the run to the journal, to be looked at, and give its id. It can be rerun only on a graph file from here."""
    document = _read(path)
    try:
        program, spec, recorded = _unpacked(document)
        contents = [b64decode(text, validate=True) for text in document.pop("contents", ())]
    except UsageError as error:
        raise UsageError(f"The graph in {path} cannot be opened: {error}") from None
    except _UNSOUND:
        raise UsageError(f"{path} is damaged: its records do not make up a run.") from None
    journal = journal or default_journal()
    if journal.has(spec.id):
        if journal.open(spec.id).events == recorded:
            return spec.id
        spec.id = new_run_id()
    spec.labels = {"imported": path.name.encode(errors="replace").decode()}
    for content in contents:  # It gets the bytes that it brought, and none that its values merely name.
        Holder.of_run(spec.id).keep(content)
    recorder = journal.begin(program, spec)
    try:
        for event in recorded:
            recorder.add(event)
        recorder.writer.commit(recorder)
    finally:
        recorder.close()
    return spec.id


def _read(path: Path) -> dict[str, Json]:
    try:
        with gzip.open(path) as file:
            data = file.read(MAX_RUN_BYTES + 1)
        if len(data) > MAX_RUN_BYTES:
            raise UsageError(f"{path} holds more than the limit of {MAX_RUN_BYTES:,} bytes.")
        _check_items(data, str(path))
        document = from_json(data, allow_inf_nan=False)
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError):
        raise UsageError(f"{path} is not a saved run, or it is damaged.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if not isinstance(document, dict) or document.get("kind") != _KIND:
        raise UsageError(f"{path} is not a saved run.")
    if (found := document.get("format")) != FORMAT:
        raise UsageError(other_format(path, found, FORMAT))
    return document


def _check_items(data: bytes, place: str) -> None:
    try:
        check_items(data, MAX_RUN_ITEMS)
    except Failure:
        raise UsageError(f"{place} holds more than a run file's limit of {MAX_RUN_ITEMS:,} items and fields.") from None


def _unpacked(document: dict[str, Json]) -> tuple[Program, RunSpec, list[events.Recorded]]:
    """Also replays and reports the whole run, so that a damaged file is refused now, and cannot break a view later."""
    files = document["graph"]["files"]
    program = from_bundle({"path": None, "file": document["graph"]["file"], "files": files})
    if program.bundle()["files"].keys() != files.keys():
        raise ValueError("A subgraph is missing.")
    _check_expansion(document["records"])
    unpacker = Unpacker()
    recorded = list(unpacker.events(document["records"]))
    spec = TypeAdapter(RunSpec).validate_python(vars(unpacker.spec))
    if not re.fullmatch(r"[\w-]{1,100}", spec.id, re.ASCII) or not isinstance(recorded[0], events.RunStarted):
        raise ValueError("Not a run.")
    for event in recorded:
        _check_event(event)
    Replay(recorded).questions()
    trace = Trace(program, recorded)
    for _ in step_reports(trace):
        pass
    followed = {source for step in trace.steps for source in step.after}
    for step in trace.steps:
        if step.parent is None and step.step not in followed:
            trace.state(step, after=True)
    return program, spec, recorded


def _check_event(event: events.Recorded) -> None:
    kind: type = type(event)
    _shape(kind).validate_python(event, strict=True)
    error = event.answer.error if isinstance(event, events.CallEnded) else getattr(event, "error", None)
    sound = error is None or (isinstance(error["kind"], str) and isinstance(error["message"], str))
    sound &= 0 <= getattr(event, "time", 0) < 1e11
    match event:
        case events.RunEnded():
            sound &= not error or "node" in error
        case events.CallStarted() if event.kind in ASKS_A_PERSON:
            _question_shape().validate_python(event.request, strict=True)
    if not sound:
        raise ValueError("Not an event.")


@cache
def _question_shape() -> TypeAdapter[PersonRequest]:
    return TypeAdapter(PersonRequest)


@cache
def _shape(kind: type) -> TypeAdapter[Json]:
    hints = tuple(get_type_hints(kind, _EVENT_NAMES).values())
    return TypeAdapter(tuple[hints])  # type: ignore[valid-type]


def _check_expansion(records: list[Json]) -> None:
    """Values refer to earlier ones, so a few records could stand for more than any memory holds."""
    sizes: list[tuple[float, int]] = []

    def measure(value: Json) -> tuple[float, int]:
        """About its bytes, and its items."""
        if isinstance(value, list):
            return 1 + sum(measure(item)[0] for item in value), len(value)
        if not isinstance(value, dict):
            return 1 + (len(value) if isinstance(value, str) else 0), 0
        reference = value.get(MARK)
        if isinstance(reference, int):
            return sizes[reference]
        if not isinstance(reference, list):
            return measure([*value, *value.values()])[0], len(value)
        parts = [measure(part) if isinstance(part, list) else stretch(part) for part in reference]
        return sum(size for size, _ in parts), sum(items for _, items in parts)

    def stretch(part: dict[str, int]) -> tuple[float, int]:
        size, items = sizes[part["of"]]
        taken = len(range(items)[part["from"] : part["to"]])
        return size * taken / items, taken

    for record in records:
        measured = measure(record[1] if record[0] == VALUE else record)
        if measured[0] > 4 * MAX_VALUE_BYTES:
            raise ValueError("A value is too large.")
        if record[0] == VALUE:
            sizes.append(measured)
