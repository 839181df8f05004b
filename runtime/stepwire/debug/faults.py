"""Mocks and injected faults, to try the paths of a graph that real answers seldom take."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Literal, TypeAlias, get_args

from stepwire.engine.calls import Answer, Call
from stepwire.engine.events import Event, innermost_named
from stepwire.engine.outside import Outside
from stepwire.errors import UsageError
from stepwire.graph.node_paths import check_nodes
from stepwire.graph.program import Program
from stepwire.values import Json
from stepwire.values.requests import CallKind, ModelReply

Fault: TypeAlias = Literal["timeout", "error", "empty", "fallback"]


class Faulty:
    """Wraps a run's outside, so that the calls of some nodes go wrong. A fault stands for a call and its retries."""

    def __init__(self, outside: Outside, faults: Mapping[str, Fault], example: Callable[[Call], Json] | None = None):
        """`example` gives a usual result of a call, whose type an empty one takes."""
        self._outside, self._faults, self._example = outside, faults, example
        self.injected: set[str] = set()
        """The nodes whose fault has met a call."""

    def prepare(self, call: Call) -> None:
        made = self._as_made(call)
        self._outside.prepare(made)
        call.idempotent, call.version = made.idempotent, made.version
        call.timeout, call.retries, call.cache = made.timeout, made.retries, made.cache

    def _as_made(self, call: Call) -> Call:
        request = request_under(self._faults, call.step, call.kind, call.request)
        return call if request is call.request else replace(call, request=request)

    async def perform(self, call: Call, emit: Callable[[Event], None]) -> Answer:
        node = innermost_named(call.step, self._faults) or ""
        fault = self._faults.get(node)
        # An agent that is to fail need not learn of its tools, which a test written by hand could not tell it.
        if fault is None or (call.kind == CallKind.DESCRIBE and fault in ("empty", "fallback")):
            return await self._outside.perform(call, emit)
        self.injected.add(node)
        if fault == "fallback":
            return await self._outside.perform(self._as_made(call), emit)
        if fault == "timeout":
            return Answer(None, {"kind": "timeout", "message": "An injected timeout."})
        if fault == "error":
            kind = "model" if call.kind in (CallKind.MODEL, CallKind.EMBEDDING, CallKind.DESCRIBE) else "tool"
            return Answer(None, {"kind": kind, "message": "An injected error."})
        if call.kind == CallKind.MODEL:
            return Answer(ModelReply(text="", model=""))
        if call.kind == CallKind.EMBEDDING:
            return Answer([0.0] * len(call.request["texts"]))
        if self._example:
            usual = self._example(call)
        else:
            usual = (await self._outside.perform(call, emit)).value if call.idempotent else None
        return Answer(type(usual)() if isinstance(usual, str | list | dict) else None)


def _fault_at(faults: Mapping[str, str], step: str) -> str | None:
    return faults[node] if (node := innermost_named(step, faults)) else None


def is_replaced(faults: Mapping[str, str], step: str) -> bool:
    """Whether a fault takes the place of this step's side effects, so that none is made."""
    return _fault_at(faults, step) not in (None, "fallback")


def request_under(faults: Mapping[str, str], step: str, kind: str, request: Json) -> Json:
    """The request as it is really made: under `fallback`, without the node's first tool or model."""
    if _fault_at(faults, step) != "fallback" or "fallbacks" not in request:
        return request
    if kind == CallKind.MODEL:
        first, *others = request["fallbacks"]
        return request | {"model": first, "fallbacks": others}
    first, *others = request["fallbacks"]["tools"]
    kept = {key: value for key, value in request.items() if key != "listed"}
    return kept | {"tool": first, "fallbacks": request["fallbacks"] | {"tools": others}}


def check_faults(root: Program, faults: Mapping[str, str]) -> None:
    check_nodes(root, faults, "inject a fault into")
    for path, fault in faults.items():
        if fault not in get_args(Fault):
            raise UsageError(f"There is no fault '{fault}'. Choose from: {', '.join(get_args(Fault))}.")
        program, name = root.around(path), path.rpartition("/")[2]
        node = program.node(name) if name in program.plan.number else None
        if node and not node.makes_calls():
            raise UsageError(f"The node '{path}' makes no calls, so it cannot have a fault. Give it a mock instead.")
        if fault == "fallback" and not (node and node.has_fallbacks()):
            raise UsageError(f"The node '{path}' lists no fallbacks.")
