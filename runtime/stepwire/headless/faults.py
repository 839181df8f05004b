"""Mocks and injected faults, to try the paths of a graph that real answers seldom take."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Literal, TypeAlias, get_args

from stepwire.engine.calls import Answer, Call, Outside
from stepwire.engine.events import Event, node_path
from stepwire.errors import UsageError, suggestion
from stepwire.graph.node import Calling
from stepwire.graph.program import Program
from stepwire.values import Json

Fault: TypeAlias = Literal["timeout", "error", "empty", "fallback"]


class Faulty:
    """An outside on which the calls of some nodes go wrong. A fault stands for a call with all of its retries."""

    def __init__(self, outside: Outside, faults: Mapping[str, Fault], example: Callable[[Call], Json] | None = None):
        """`example` gives a usual result of a call, whose type an empty one takes."""
        self._outside, self._faults, self._example = outside, faults, example
        self.struck: set[str] = set()

    def prepare(self, call: Call) -> None:
        made = self._as_made(call)
        self._outside.prepare(made)
        call.idempotent, call.version = made.idempotent, made.version
        call.timeout, call.retries, call.cache = made.timeout, made.retries, made.cache

    def _as_made(self, call: Call) -> Call:
        request = request_under(self._faults, call.step, call.kind, call.request)
        return call if request is call.request else replace(call, request=request)

    async def perform(self, call: Call, emit: Callable[[Event], None]) -> Answer:
        place = _struck_place(self._faults, call.step)
        # An agent that is to fail need not learn of its tools, which a test written by hand could not tell it.
        if not place or (call.kind == "describe" and self._faults[place] in ("empty", "fallback")):
            return await self._outside.perform(call, emit)
        self.struck.add(place)
        if self._faults[place] == "fallback":
            return await self._outside.perform(self._as_made(call), emit)
        if self._faults[place] == "timeout":
            return Answer(None, {"kind": "timeout", "message": "An injected timeout."})
        if self._faults[place] == "error":
            kind = "model" if call.kind in ("model", "embedding", "describe") else "tool"
            return Answer(None, {"kind": kind, "message": "An injected error."})
        if call.kind == "model":
            return Answer({"text": "", "model": ""})
        if call.kind == "embedding":
            return Answer([0.0] * len(call.request["texts"]))
        if self._example:
            usual = self._example(call)
        else:
            usual = (await self._outside.perform(call, emit)).value if call.idempotent else None
        return Answer(type(usual)() if isinstance(usual, str | list | dict) else None)


def _struck_place(faults: Mapping[str, str], step: str) -> str:
    place = node_path(step)
    while place and place not in faults:
        place = place.rpartition("/")[0]
    return place


def is_replaced(faults: Mapping[str, str], step: str) -> bool:
    """Whether a fault takes the place of this step's side effects, so that none is made."""
    return faults.get(_struck_place(faults, step), "fallback") != "fallback"


def request_under(faults: Mapping[str, str], step: str, kind: str, request: Json) -> Json:
    """The request as it is really made: under `fallback`, without the node's first tool or model."""
    if faults.get(_struck_place(faults, step)) != "fallback" or "fallbacks" not in request:
        return request
    if kind == "model":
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
        if name in program.plan.number and not isinstance(program.node(name), Calling):
            raise UsageError(f"The node '{path}' makes no calls, so it cannot have a fault. Give it a mock instead.")
        if fault == "fallback" and not (name in program.plan.number and vars(program.node(name)).get("fallbacks")):
            raise UsageError(f"The node '{path}' lists no fallbacks.")


def check_nodes(root: Program, paths: Iterable[str], purpose: str) -> None:
    """Refuse a path that leads to no node, since its mock or fault would silently do nothing."""
    for path in paths:
        program = root
        for name in path.split("/"):
            if name not in program.plan.number:
                raise UsageError(f"There is no node '{path}' to {purpose}.{suggestion(name, program.plan.ids)}")
            if name not in program.included:
                break
            program = program.included[name]
