"""One step of a run, and the context that its node works in (see `graph.context`)."""

from __future__ import annotations

import asyncio
import json
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial
from typing import TYPE_CHECKING

from stepwire.engine import nesting
from stepwire.engine.arguments import render_arguments
from stepwire.engine.budget import over_budget
from stepwire.engine.calling import answer_call
from stepwire.engine.calls import Answer, Call
from stepwire.engine.events import Edited, Event, StepEnded, Voided, node_path
from stepwire.engine.replay import AnswerPool, fingerprint
from stepwire.engine.state import State
from stepwire.engine.strands import Strand
from stepwire.engine.writes import applied, change_for, clearing, replacing
from stepwire.errors import Abort, ErrorInfo, Failure
from stepwire.graph.context import Arrived, Work
from stepwire.graph.node import Node
from stepwire.graph.templates import MISSING, Lookup, expression, render, template
from stepwire.graph.validation import parse_node
from stepwire.values import MAX_VALUE_BYTES, Json, as_text, detached, digest, encoded, to_value
from stepwire.values.operations import Change

if TYPE_CHECKING:
    from stepwire.engine.graph_run import GraphRun
    from stepwire.engine.scheduler import Branch

_STEPS_BETWEEN_YIELDS = 128
_KEPT_ROUNDS = 8
_NOT_IN_NAMES = str.maketrans("/#[]=", "_____")
KEPT = "~"
"""Before a node's id, the state key of what it keeps between rounds. No template can name it."""


class Step:
    def __init__(self, graph: GraphRun, strand: Strand, branch: Branch, node: Node, step: str) -> None:
        run = self.run = graph.run
        self.graph = graph
        self.program = graph.program
        self.strand = strand
        self.branch = branch
        self.node = node
        self.traits = node.traits
        self.step = step
        self.lookup: Lookup = branch.state.get
        self.fresh = branch.fresh
        self.replayed = run.has_records and step in run.history.ended
        self.emit: Callable[[Event], None] | None = None if self.replayed else run.emit
        self.parent: Step | None = None
        self.work: Work | None = None
        """What a nested step does. Any other runs its node."""
        self.is_item = False
        self.extra: dict[str, Json] | None = None
        """Names that its templates see over the state."""
        self.changes: tuple[Change, ...] = ()
        self.notes: dict[str, Json] | None = None
        self.effects: AnswerPool | None = None
        """Answers to calls that acted before the step was tried again."""
        self._made: list[tuple[str, int, Call, Answer]] | None = None
        self._names: dict[str, int] | None = None
        self._calls = 0
        self._checked: Json = None
        """A value that is known to be within the limits, so that passing a large one on costs nothing."""

    @property
    def owner(self) -> Step:
        """The step of a node or an item that this one is, or is nested in."""
        return self.parent.owner if self.parent and self.work else self

    async def perform(self) -> Json:
        """Do the work, and gather the writes in `changes`. Whoever calls this tells how the step started and ended."""
        run = self.run
        run.steps += 1
        if run.steps > run.most_steps:
            await self.lose(over_budget("steps", run.most_steps).error)
            raise over_budget("steps", run.most_steps)
        if not run.steps % _STEPS_BETWEEN_YIELDS:
            await run.breathe()
        given = self._from_records() if run.has_records else MISSING
        if run.supervisor and not self.replayed:
            await run.supervisor.before(self)
        while True:
            if self.strand.cancelled:
                raise asyncio.CancelledError
            try:
                result = await self._work(given)
                if result is not self._checked:
                    result = _storable(result)
                if self.parent is None and (key := self.traits.result_key):
                    self.changes += (change_for(self.program.key_rules, key, result, self.traits.extends),)
                return result
            except Abort as abort:
                await self.lose(abort.error)
                raise
            except Exception as error:
                failure = self._as_failure(error)
                retriable = not (self.work or self.replayed or "step" in failure.detail)
                if not (retriable and run.supervisor and await run.supervisor.failed(self, failure)):
                    raise failure from None
            self._start_over()

    async def lose(self, error: ErrorInfo, handler: Step | None = None) -> None:
        if self.run.supervisor and not self.replayed:
            await self.run.supervisor.lost(self, Failure.of(error), handler)

    def _work(self, given: Json) -> Awaitable[Json]:
        if self.branch.conflict and self.parent is None:
            conflict, self.branch.conflict = self.branch.conflict, None
            raise conflict
        if given is not MISSING:
            self.note(pinned=True)
            if not self.work:
                self.node.stand_in(self, given)
            return _at_hand(given)
        if self.work:
            return self.work(self)
        if self.traits.for_each is not None and not self.is_item:
            return nesting.each_item(self)
        return self.node.run(self)

    def _as_failure(self, error: Exception) -> Failure:
        if isinstance(error, Failure):
            return error
        self.note(traceback=traceback.format_exc())
        return Failure("tool", f"{type(error).__name__}: {error}")

    def _from_records(self) -> Json:
        """Apply what a resumed run or a rerun knows of this step, and give a result that stands in for its work."""
        run, spec, step = self.run, self.run.spec, self.step
        if self.parent is None and (node := run.edited_nodes.get((self.program.key, self.node.id))):
            self.node, self.traits = node, node.traits
        if edited := run.history.edits.get(step):
            self._apply(edited)
        elif step in spec.edits and not self.fresh:
            self.edit(spec.edits[step])
        given = MISSING if self.fresh else spec.results.get(step, MISSING)
        self.fresh = self.fresh or step == spec.from_step
        error = self.replayed and run.history.ended[step].error
        if error and (step in run.history.composite or error["kind"] == "template"):
            # How far its inner steps got depended on timing, and a later release may take the template.
            raise Failure.of(error)
        if given is MISSING and spec.pins and not self.is_item:
            return spec.pins.get(node_path(step), MISSING)
        return given

    def recorded_otherwise(self, result: Json, failed: bool) -> StepEnded | None:
        """How a replayed step finished, if it would now go another way, as it may after an upgrade."""
        end = self.run.history.ended[self.step]
        differs = end.status == "finished" and (failed or self.node.port_for(result) != self.node.port_for(end.result))
        return end if differs else None

    def edit(self, values: dict[str, Json], node: dict[str, Json] | None = None) -> None:
        """For a supervisor, before a step or after its failure: set state keys, or replace the node's settings."""
        edited = Edited(self.step, to_value(values), node)
        for key, value in edited.values.items():
            self.program.check_value(key, value)
            writes = replacing(self.program.keys, key, self.branch.state.get(key), value)
            edited = edited._replace(changes=edited.changes + writes)
        self._apply(edited)
        self.run.tell(edited)

    def _apply(self, edited: Edited) -> None:
        if edited.node:
            self.node = self.run.edited_nodes[self.program.key, self.node.id] = parse_node(edited.node)
            self.traits, self.run.has_records = self.node.traits, True
        for change in edited.writes:
            self.branch.state.write(*change, self.node.id)

    def _start_over(self) -> None:
        self.effects = self.effects or AnswerPool()
        for step, number, call, answer in self._made or ():
            self.run.tell(Voided(step, number))
            if not call.idempotent and not answer.error:
                self.effects.add(step, fingerprint(call.kind, call.request, call.version), answer)
        self._made, self._names, self._calls, self.changes, self.notes = None, None, 0, (), None

    def end(self, status: str, result: Json = None, port: str | None = None, error: ErrorInfo | None = None) -> None:
        if self.emit:
            changes = self.changes if self.parent is None and status != "cancelled" else ()
            self.emit(StepEnded(self.step, self.run.now(), status, result, port, changes, error, self.notes))

    def cut_short(self, cause: BaseException) -> None:
        """Tell how the step ended, when the cause is no failure that a wire could handle."""
        self.changes = ()
        if isinstance(cause, Abort):
            error = cause.error | {"node": self.node.id, "step": self.step}
            self.emit = self.run.emit
            self.end("failed", error=error)
            self.run.abort(error)
        elif not self.run.suspending:
            self.end("cancelled")

    @property
    def conversation(self) -> str | None:
        return self.run.spec.conversation

    @property
    def arrived(self) -> list[Arrived]:
        return [Arrived(self.program.plan.ids[node], result, failed) for _, node, result, failed in self.branch.after]

    @property
    def earlier(self) -> list[Json]:
        return list(self.read(KEPT + self.node.id, ()))

    def keep(self, value: Json) -> None:
        self.changes += ((KEPT + self.node.id, "set", [*self.earlier, value][-_KEPT_ROUNDS:]),)

    def read(self, key: str, default: Json = None) -> Json:
        value = self.lookup(key)
        return default if value is MISSING else value

    def render(self, setting: Json) -> Json:
        value = render(setting, self.lookup)
        if type(setting) is str and (parsed := template(setting)) and parsed.path:
            self._checked = value
        return value

    def text(self, setting: str) -> str:
        return as_text(render(setting, self.lookup))

    def evaluate(self, source: str) -> Json:
        return expression(source).render(self.lookup)

    def arguments(self, setting: dict[str, Json]) -> dict[str, Json]:
        return (
            render_arguments(setting, self.lookup) if self.program.secrets else {"args": render(setting, self.lookup)}
        )

    def write(self, key: str, value: Json, *, extend: bool = False) -> None:
        self.changes += (change_for(self.program.key_rules, key, _storable(value), extend),)

    def take_away(self, key: str, count: int | None = None, put: Sequence[Json] = ()) -> None:
        self.changes += (clearing(self.program.keys, key, self.lookup(key), count, put),)

    def note(self, **facts: Json) -> None:
        self.notes = self.notes | facts if self.notes else facts

    def call(
        self, kind: str, request: Json, *, idempotent: bool | None = None, reusable: bool = True
    ) -> Coroutine[object, object, Json]:
        own = self.traits
        call = Call(
            kind, request, self.step, self.program, idempotent, own.timeout, own.retries, own.cache, own.stale_on_error
        )
        if self.work:  # An agent's retries are for its model, and must not repeat a tool that may have acted.
            call.retries, call.safe_retries = None, call.retries
        around = self.graph.around
        while around:
            if call.cache is None:
                call.cache, call.stale_on_error = (
                    around.traits.cache,
                    call.stale_on_error or around.traits.stale_on_error,
                )
            if call.safe_retries is None and call.retries is None:
                call.safe_retries = around.traits.retries
            around = around.graph.around
        if self.fresh:
            call.cache = None
        return self._make(call, reusable)

    async def ask(self, prompt: str, choices: Sequence[str] = ()) -> Json:
        seen: list[Json] = []
        step: Step | None = self
        while step:
            seen += [step.branch.state.values(), step.extra]
            step = step.graph.around
        call = Call("human", {"prompt": prompt, "choices": list(choices)}, self.step, self.program, True)
        call.version = digest(json.dumps(seen, sort_keys=True, default=lambda _: None))
        return await self._make(call, True)

    async def _make(self, call: Call, reusable: bool) -> Json:
        number = self._calls
        self._calls += 1
        answer = await answer_call(self, call, number, reusable)
        if self.run.supervisor:
            owner = self.owner
            owner._made = [*(owner._made or ()), (self.step, number, call, answer)]
        return self.value_of(answer)

    def value_of(self, answer: Answer) -> Json:
        if answer.error:
            raise Failure.of(answer.error)
        if answer.source == "stale":
            self.note(stale=True)
        self._checked = answer.value
        return answer.value

    async def nested(self, name: str, work: Work) -> Json:
        return await nesting.one(self, self.child(self._nested_id(name), self.node, None, work))

    async def parallel(self, works: Sequence[tuple[str, Work]], *, settle: bool = False) -> list[Json]:
        children = [self.child(self._nested_id(name), self.node, None, work) for name, work in works]
        return await nesting.together(self, iter(children), len(children), len(children), settle)

    async def run_nodes(self, nodes: Sequence[Node], values: dict[str, Json]) -> list[Json]:
        written: dict[str, Json] = {}
        for key, op, operand in self.changes:
            written[key] = applied(written[key] if key in written else detached(self.lookup(key)), op, operand)
        values = written | values
        children = [self.child(self._nested_id(node.id), node, values, None) for node in nodes]
        return await nesting.together(self, iter(children), len(children), len(children))

    async def run_included(self, inputs: dict[str, Json]) -> dict[str, Json]:
        return await self.graph.run_included(self, inputs)

    def _nested_id(self, name: str) -> str:
        name = name.translate(_NOT_IN_NAMES)[:100]
        names = self._names = self._names or {}
        names[name] = names.get(name, 0) + 1
        return f"{self.step}/{name}#{names[name]}"

    def child(self, step: str, node: Node, extra: dict[str, Json] | None, work: Work | None) -> Step:
        child = Step(self.graph, self.strand, self.branch, node, step)
        child.parent, child.work, child.fresh = self, work, self.fresh
        if names := (self.extra | extra if self.extra and extra else extra or self.extra):
            child.extra, child.lookup = names, partial(_over_state, names, self.branch.state)
        return child


async def _at_hand(value: Json) -> Json:
    return value


def _over_state(names: dict[str, Json], state: State, name: str) -> Json:
    return names[name] if name in names else state.get(name)


def _storable(value: Json) -> Json:
    kind = type(value)
    if value is None or kind is bool or (kind is str and value.isascii() and len(value) < MAX_VALUE_BYTES):
        return value
    if not isinstance(value, list | dict):
        return to_value(value)
    encoded(value)
    return detached(value)
