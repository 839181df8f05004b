"""Trying one node's prompt outside any run.

A *case* is a node's settings, perhaps not yet in the graph, with the values that its templates read. A *trial* sends
the case's first request to one model. It has no side effect: tools are offered but never called, and neither the
journal, the cache nor a conversation is touched.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from stepwire.debug import forks
from stepwire.debug.protocol import TrialNews
from stepwire.engine.calls import Answer, Call, Usage
from stepwire.engine.events import Event, Progress, Token
from stepwire.engine.spec import new_run_id
from stepwire.errors import Failure, UsageError
from stepwire.files import Holder, scratch
from stepwire.graph.file import Document, source_path
from stepwire.graph.node import Node
from stepwire.graph.program import Program, build_program
from stepwire.graph.templates import MISSING
from stepwire.graph.validation import parse_node
from stepwire.services.dispatch import Services
from stepwire.services.schemas import fitting_value
from stepwire.services.tools.builtin.folder import existing_file, explained
from stepwire.values import Json
from stepwire.values.files import FileValue, files_in
from stepwire.values.requests import CallKind, ModelReply, ModelRequest, ToolOffer
from stepwire.values.updates import REMOVE, with_value


class Case(NamedTuple):
    graph: Document
    """Holds the node alone, so the rest of the user's graph may be unfinished."""
    path: Path
    node: str
    state: dict[str, Json]

    @classmethod
    def of(cls, document: Document, path: Path, address: str, settings: Json, state: Mapping[str, Json]) -> Case:
        """`settings` stand in for those of the node at the address."""
        read = {key: state[key] for key in names_read(settings) if key in state}
        graph, path, _ = forks.alone(document, path, address, read, settings)
        return cls(graph, path, settings["id"], read)


class Outcome(NamedTuple):
    reply: ModelReply | None
    fault: str
    """Why there is no reply, or why the node would not accept it. Empty if all is well."""
    seconds: float
    usage: Usage | None


class Trials:
    """Those under way, each known by the number that its client gave it."""

    def __init__(self, tell: Callable[[TrialNews], None]) -> None:
        self._tell = tell
        self._tasks: dict[int, asyncio.Task[Outcome]] = {}

    async def run(self, number: int, case: Case, model: str | None) -> Outcome:
        self._tasks[number] = task = asyncio.create_task(try_case(case, model, partial(self._pass_on, number)))
        try:
            await asyncio.wait([task])
        finally:
            self._tasks.pop(number).cancel()
        return Outcome(None, "Stopped.", 0, None) if task.cancelled() else task.result()

    def stop(self, numbers: Iterable[int]) -> None:
        for number in self._tasks.keys() & numbers:
            self._tasks[number].cancel()

    def _pass_on(self, number: int, event: Event) -> None:
        if isinstance(event, Token):
            self._tell({"trial": number, "token": event})
        elif isinstance(event, Progress):
            self._tell({"trial": number, "progress": event})


def names_read(settings: Json) -> set[str]:
    """Those that one step, or one item, of such a node needs. Raises GraphError or UsageError for bad settings."""
    try:
        return parse_node(with_value(settings, "for_each", REMOVE)).reads() - {"secrets"}
    except Failure as failure:
        raise UsageError(failure.message) from None


async def first_request(case: Case) -> ModelRequest:
    """What the node would send, without its tools. Raises UsageError where its step would fail."""
    return await asyncio.to_thread(_request, build_program(case.graph, case.path), case)


async def try_case(case: Case, model: str | None, emit: Callable[[Event], None]) -> Outcome:
    """No fallback answers in the model's place. With no `model`, the default one is tried."""
    program = build_program(case.graph, case.path)
    node, request = program.node(case.node), await asyncio.to_thread(_request, program, case)
    request["model"], request["alone"] = model, True
    call = Call(CallKind.MODEL, request, "", program, timeout=node.traits.timeout, run=new_run_id())
    if files := list(files_in(request["messages"])):  # No run will ever release them, so the hold ends by itself.
        await asyncio.to_thread(replace(Holder.of_run(call.run), seconds=scratch().seconds).take, files)
    async with aclosing(Services()) as services:
        if tools := await _offered_tools(services, program, node):
            request["tools"] = tools
        began = time.monotonic()
        answer = await _perform(services, call, emit)
        seconds = time.monotonic() - began
    if answer.error:
        return Outcome(None, answer.error["message"], seconds, answer.usage)
    return Outcome(answer.value, _fault(request, answer.value), seconds, answer.usage)


def _request(program: Program, case: Case) -> ModelRequest:
    node = program.node(case.node)
    state = {name: key.initial for name, key in program.graph.state.items() if key.starts_set} | case.state
    try:
        request = node.first_request(lambda name: state.get(name, MISSING), partial(_file_at, program))
    except Failure as failure:
        raise UsageError(failure.message) from None
    if request is None:
        raise UsageError(f"'{node.id}' sends no prompt with these settings.")
    return request


def _file_at(program: Program, path: str) -> FileValue:
    if not program.access.folder:
        raise Failure("tool", f"To attach '{path}', name a folder in the graph's access.")
    with explained(path):
        return scratch().keep(existing_file(source_path(program.folder, program.access.folder).resolve(), path))


async def _offered_tools(services: Services, program: Program, node: Node) -> list[ToolOffer]:
    if not (names := [name for kind, name in node.preflight() if kind == CallKind.TOOL]):
        return []
    answer = await _perform(services, Call(CallKind.DESCRIBE, {"tools": names}, "", program), lambda event: None)
    if answer.error:
        raise UsageError(answer.error["message"])
    return [
        ToolOffer(name=tool["name"], description=tool["description"], parameters=tool["parameters"])
        for tool in answer.value
    ]


async def _perform(services: Services, call: Call, emit: Callable[[Event], None]) -> Answer:
    services.prepare(call)
    return await services.perform(call, emit)


def _fault(request: ModelRequest, reply: ModelReply) -> str:
    if reply.get("tool_calls"):
        return ""
    if "schema" not in request:
        return "" if reply["text"] else "The model's answer was empty."
    try:
        fitting_value(reply["text"], request["schema"])
    except Failure as failure:
        return failure.message
    return ""
