"""What clients and workers say to each other through Temporal. Graphs and code are named by digest, and never sent."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any, TypeAlias, TypedDict

from pydantic_core import from_json, to_json
from temporalio.api.common.v1 import Payload
from temporalio.converter import CompositePayloadConverter, EncodingPayloadConverter

from stepwire.engine.calls import Answer, Call, Usage
from stepwire.engine.events import CallStarted, Event, Recorded
from stepwire.errors import ErrorInfo, Failure, UsageError
from stepwire.graph.file import ONLY_DRAWN
from stepwire.graph.program import Program
from stepwire.journal.packing import Packer, Unpacker
from stepwire.services.tools.needs import tool_needs
from stepwire.values import Json, digest
from stepwire.values.requests import CallKind

FORMAT = 1
RUN, ADMIT, CALL, ANSWER = "stepwire.run", "stepwire.admit", "stepwire.call", "answer"
_UNVERSIONED = (*ONLY_DRAWN, "$schema", "id")


class Order(TypedDict):
    """A workflow's first argument. Each further one is a Batch, and together they are the run so far."""

    spec: dict[str, Json]
    answers: list[tuple[str, Json]]
    retry_unknown: bool


class Batch(TypedDict):
    """A stretch of a run's events. It is the first argument of every activity, and a finished workflow's result."""

    first: int
    count: int
    records: list[Json]


class Admission(TypedDict, total=False):
    """A worker's reply to a run that asks to start."""

    remembered: dict[str, Json]
    """What its conversation holds."""
    refused: str


class Outcome(TypedDict, total=False):
    """An activity's result. A failure travels as a result too, so that Temporal does not retry it."""

    value: Json
    storage: str
    """The message of a StorageError."""
    failure: ErrorInfo
    seconds: float
    """How long a quick call took."""


PackedCall: TypeAlias = dict[str, Json]
"""The fields of a Call, with its program named by key."""


def workflow_id(run: str) -> str:
    return f"stepwire-{run}"


class Edition:
    """One version of a graph with its subgraphs and tool files. Each has a task queue of its own."""

    def __init__(self, program: Program) -> None:
        if program.functions:
            raise UsageError("Functions handed over as tools cannot reach a worker. Put them in a tool file.")
        self.program = program
        self.graph = digest(program.file)[:6]
        """The same for every version of the graph."""

    @cached_property
    def version(self) -> str:
        try:
            files = tool_needs(self.program).files
        except Failure as failure:
            raise UsageError(failure.message) from None
        code = sorted(digest(path.read_bytes().replace(b"\r\n", b"\n").hex()) for path in files)
        documents = {
            key: {name: part for name, part in one.document.items() if name not in _UNVERSIONED}
            for key, one in self.program.family.items()
        }
        return digest([FORMAT, version("stepwire"), documents, code])[:12]

    def queue(self, base: str) -> str:
        return f"{base}/{self.program.name[:50]}/{self.version}"

    @cached_property
    def _sources(self) -> dict[str, str]:
        """The graph's code, by digest."""
        nodes = self.program.family_nodes
        sources = (getattr(node, setting) for node in nodes for setting in node.settings_with(editor="code"))
        return {digest(source): source for source in sources}

    def _sent(self, kind: str, request: Json) -> Json:
        if kind == CallKind.CODE and (name := digest(request["source"])) in self._sources:
            return request | {"source": name}
        return request

    def _received(self, kind: str, request: Json) -> Json:
        if kind == CallKind.CODE and request["source"] in self._sources:
            return request | {"source": self._sources[request["source"]]}
        return request

    def pack(self, events: Iterable[Event], first: int) -> Batch:
        """Each batch stands alone, so that it does not matter which worker made the one before."""
        packer, count = Packer(), 0
        for event in events:
            if type(event) is CallStarted:
                event = event._replace(request=self._sent(event.kind, event.request))
            packer.add(event)
            count += 1
        return {"first": first, "count": count, "records": packer.records}

    def unpack(self, batch: Batch) -> list[Recorded]:
        return [
            event._replace(request=self._received(event.kind, event.request)) if type(event) is CallStarted else event
            for event in Unpacker().events(batch["records"])
        ]

    def pack_call(self, call: Call) -> PackedCall:
        packed = {one.name: getattr(call, one.name) for one in fields(call) if one.init and one.name != "is_current"}
        return packed | {"program": call.program.key, "request": self._sent(call.kind, call.request)}

    def unpack_call(self, packed: PackedCall) -> Call:
        call = Call(**packed)
        program = self.program.family[packed["program"]]
        return replace(call, program=program, request=self._received(call.kind, call.request))


def unpack_answer(packed: list[Json]) -> Answer:
    answer = Answer(*packed)
    return answer._replace(usage=answer.usage and Usage(*answer.usage))


class _OrderedJson(EncodingPayloadConverter):
    """Temporal's own JSON sorts the keys of objects, whose order shows in prompts and outputs."""

    @property
    def encoding(self) -> str:
        return "json/plain"

    def to_payload(self, value: Any) -> Payload:
        return Payload(metadata={"encoding": self.encoding.encode()}, data=to_json(value, inf_nan_mode="null"))

    def from_payload(self, payload: Payload, type_hint: type | None = None) -> Any:
        return from_json(payload.data)


class Converter(CompositePayloadConverter):
    def __init__(self) -> None:
        super().__init__(_OrderedJson())
