"""The context that a node works in. `graph.context` says what each method does for the node's author."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from typing import Protocol, Unpack, cast

from stepwire.engine.arguments import render_arguments
from stepwire.engine.calling import Caller
from stepwire.engine.calls import Call
from stepwire.engine.spec import RunSpec
from stepwire.engine.step import KEPT, MadeCall, Step
from stepwire.engine.writes import applied, change_for, clearing
from stepwire.errors import Failure
from stepwire.graph.context import Arrived, Work
from stepwire.graph.node import Node
from stepwire.graph.templates import MISSING, expression, render, template
from stepwire.values import Json, JsonSchema, as_text, detached, digest, storable
from stepwire.values.approvals import YES_OR_NO, Verdict, approval_prompt
from stepwire.values.operations import Op
from stepwire.values.requests import CallKind, PersonRequest, QuestionDetails, ToolArguments

_KEPT_ROUNDS = 8
_NOT_IN_NAMES = str.maketrans("/#[]=", "_____")


class Nesting(Protocol):
    """Runs steps inside a step. `execution.Executor` does."""

    caller: Caller
    spec: RunSpec

    def child(
        self, parent: Step, step: str, node: Node, work: Work | None = None, names: dict[str, Json] | None = None
    ) -> Step: ...

    async def perform_child(self, child: Step) -> Json: ...

    async def perform_children(self, parent: Step, children: Sequence[Step], settle: bool) -> list[Json]: ...

    async def run_included(self, step: Step, inputs: dict[str, Json]) -> dict[str, Json]: ...


class NodeContext:
    """One is made for each try of a step."""

    def __init__(self, step: Step, nesting: Nesting) -> None:
        self.step, self.program = step.step, step.scope.program
        self.within_limits: Json = None
        """The last value that came from the state or from a call. As a result, it need not be measured again."""
        self._step, self._nesting = step, nesting
        self._calls = 0
        self._children: Counter[str] | None = None

    @property
    def conversation(self) -> str | None:
        return self._nesting.spec.conversation

    @property
    def arrived(self) -> list[Arrived]:
        return list(self._step.branch.after)

    @property
    def earlier(self) -> list[Json]:
        return list(self.read(KEPT + self._step.node.id, ()))

    def keep(self, value: Json) -> None:
        self._step.changes += ((KEPT + self._step.node.id, Op.SET, [*self.earlier, value][-_KEPT_ROUNDS:]),)

    def read(self, key: str, default: Json = None) -> Json:
        value = self._step.read(key)
        return default if value is MISSING else value

    def render(self, setting: Json) -> Json:
        value = render(setting, self._step.read)
        if type(setting) is str and (parsed := template(setting)) and parsed.path:
            self.within_limits = value
        return value

    def text(self, setting: str) -> str:
        return as_text(render(setting, self._step.read))

    def evaluate(self, source: str) -> Json:
        return expression(source).render(self._step.read)

    def arguments(self, setting: dict[str, Json]) -> ToolArguments:
        if self.program.secrets:
            return render_arguments(setting, self._step.read)
        return {"args": render(setting, self._step.read)}

    def write(self, key: str, value: Json, *, extend: bool = False) -> None:
        self._step.changes += (change_for(self.program.key_rules, key, storable(value), extend),)

    def take_away(self, key: str, count: int | None = None, put: Sequence[Json] = ()) -> None:
        seen = self._step.lookup(key) if count is None and not put else self._step.read(key)
        self._step.changes += (clearing(self.program.keys, key, seen, count, put),)

    def note(self, **facts: Json) -> None:
        self._step.note(**facts)

    async def call(self, kind: str, request: Json, *, idempotent: bool | None = None, reusable: bool = True) -> Json:
        step, own = self._step, self._step.node.traits
        call = Call(
            kind, request, self.step, self.program, idempotent, own.timeout, own.retries, own.cache, own.stale_on_error
        )
        if step.work:  # An agent's retries are for its model, and must not repeat a tool that may have acted.
            call.retries, call.safe_retries = None, call.retries
        if step.scope.caller:
            _inherit_from_subgraph_nodes(call, step)
        call.run = self._nesting.spec.id
        if kind == CallKind.MEMORY:
            call.memory_address = self._nesting.spec.memory_address
        if step.fresh:
            call.cache = None
        return await self._make(call, reusable)

    async def ask(self, prompt: str, choices: Sequence[str] = (), **details: Unpack[QuestionDetails]) -> Json:
        request = cast(PersonRequest, {"prompt": prompt, "choices": list(choices), **details})
        return await self._make(self._question(request), True)

    async def approve(self, tool: str, args: dict[str, Json], schema: JsonSchema) -> Verdict:
        call = self._question({"prompt": approval_prompt(tool, args), "choices": list(YES_OR_NO)})
        call.argument_schema = schema
        return Verdict.of(await self._make(call, True), args)

    async def nested(self, name: str, work: Work) -> Json:
        return await self._nesting.perform_child(self._child(name, self._step.node, work))

    async def parallel(self, works: Sequence[tuple[str, Work]], *, settle: bool = False) -> list[Json]:
        children = [self._child(name, self._step.node, work) for name, work in works]
        return await self._nesting.perform_children(self._step, children, settle)

    async def run_nodes(self, nodes: Sequence[Node], values: dict[str, Json]) -> list[Json]:
        written: dict[str, Json] = {}
        for key, op, operand in self._step.changes:
            written[key] = applied(written[key] if key in written else detached(self._step.lookup(key)), op, operand)
        names = written | values
        children = [self._child(node.id, node, None, names) for node in nodes]
        return await self._nesting.perform_children(self._step, children, False)

    async def run_included(self, inputs: dict[str, Json]) -> dict[str, Json]:
        return await self._nesting.run_included(self._step, inputs)

    def _question(self, request: PersonRequest) -> Call:
        version = self._nesting.caller.recorded_version(self._step, self._calls) or self._digest_of_state(
            "schema" in request
        )
        return Call(CallKind.HUMAN, request, self.step, self.program, True, version=version)

    def _digest_of_state(self, is_form: bool) -> str:
        """It is a question's version, so that a rerun asks again if anything in the state has changed.

        The states of the graphs around a subgraph count too. But a form in one item of a `for_each` is not asked again
        for the sake of the other items: of thirty checked documents, none is when one more joins the list.
        """
        seen = [*_all_seen_by(self._step)]
        for caller in self._step.callers():
            seen += _seen_by_item(caller) if is_form and caller.is_item else _all_seen_by(caller)
        return digest(json.dumps(seen, sort_keys=True, default=lambda _: None))

    async def _make(self, call: Call, reusable: bool) -> Json:
        number = self._calls
        self._calls += 1
        answer = await self._nesting.caller.answer(self._step, call, number, reusable)
        if (made := self._step.owner.calls_made) is not None:
            made.append(MadeCall(number, call, answer))
        if answer.error:
            raise Failure.of(answer.error)
        if answer.source == "stale":
            self.note(stale=True)
        self.within_limits = answer.value
        return answer.value

    def _child(self, name: str, node: Node, work: Work | None, names: dict[str, Json] | None = None) -> Step:
        name = name.translate(_NOT_IN_NAMES)[:100]
        counts = self._children = self._children or Counter()
        counts[name] += 1
        return self._nesting.child(self._step, f"{self.step}/{name}#{counts[name]}", node, work, names)


def _all_seen_by(step: Step) -> tuple[Json, Json]:
    return step.branch.state.values(), step.local_names


def _seen_by_item(step: Step) -> tuple[Json, Json]:
    """Without the list that it is an item of, and its place in that."""
    source = step.node.traits.for_each
    listing = parsed.names if isinstance(source, str) and (parsed := template(source)) else ()
    state = step.branch.state.values()
    rest = {key: value for key, value in state.items() if not (key in listing and isinstance(value, list))}
    return rest, step.lookup("item")


def _inherit_from_subgraph_nodes(call: Call, step: Step) -> None:
    """A subgraph node's `cache` and `retries` serve the calls inside it that set none."""
    for caller in step.callers():
        around = caller.node.traits
        if call.cache is None:
            call.cache, call.stale_on_error = around.cache, call.stale_on_error or around.stale_on_error
        if call.safe_retries is None and call.retries is None:
            call.safe_retries = around.retries
