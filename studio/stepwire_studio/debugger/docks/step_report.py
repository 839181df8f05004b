"""Writes out all that is recorded of one step."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from stepwire.debug.origins import about_to_use, state_at
from stepwire.debug.timeline import Moment
from stepwire.errors import counted, duration
from stepwire.graph.templates import MISSING
from stepwire.journal.trace import TracedCall, TracedStep
from stepwire.settings import model_label
from stepwire.values import Json
from stepwire.values.messages import FunctionCall, Message, role_of, text_of, tool_calls_of
from stepwire.values.operations import Op
from stepwire.values.requests import ASKS_A_PERSON, CallKind, ModelReply, ModelRequest, RequestedCall
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.docks.sheet import Sheet, Span, aside, link, show_value
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.view import RunView

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror

_MOST = 30
_MOST_MESSAGES = 8
_SOURCES = {
    "reused": "Reused from the earlier run: the request was the same.",
    "cache": "Answered from the cache.",
    "stale": "The call failed, and an expired cached answer stood in.",
}
_TOLD = {"why", "held", "pinned", "stale", "sent", "printed", "traceback", "failed_attempts", "turned_away", "ended"}
_TOLD |= {"files_read", "files_left"}
"""The notes that have a place of their own in the report, or none. Json other is listed by its name."""
_VERBS: dict[str, str] = {
    Op.SET: "set it to",
    Op.SUM: "added",
    Op.APPEND: "appended",
    Op.EXTEND: "appended",
    Op.UPDATE: "merged in",
}


class StepReport:
    def __init__(self, hub: Hub, view: RunView, run: RunMirror, step: TracedStep, sheet: Sheet) -> None:
        self._hub, self._view, self._run, self._step, self._sheet = hub, view, run, step, sheet

    def write(self) -> None:
        step, sheet, notes = self._step, self._sheet, self._step.notes or {}
        hold = self._run.holds.get(step.step)
        if error := step.error or (hold and hold.error):
            with sheet.card("danger"):
                sheet.say(Span(f"Failed: {error['kind']}", "danger", strong=True))
                sheet.value("Error", error["message"])
        if notes.get("pinned"):
            sheet.say(aside("This result was given by you. The node did not run.", "violet"))
        if hold and hold.phase == "before" and (filled := about_to_use(self._run.trace, step)):
            sheet.section("About to use")
            for name, value in islice(filled.items(), _MOST_MESSAGES):
                with sheet.card():
                    sheet.say(Span(wording.one_line(name), "muted", strong=True, small=True))
                    sheet.value(name, value)
        calls = list(step.calls.values())
        for call in calls[-_MOST_MESSAGES:]:
            self._call(call)
        answers = [call.answer.value for call in calls[-1:] if call.answer]
        said = [answer.get("text") if isinstance(answer, dict) else answer for answer in answers]
        if step.in_graph and self._run.trace.node_of(step).role == "end":
            for name, value in islice((step.result or {}).items(), _MOST):
                sheet.section("Output", aside(f"   {name}"))
                with sheet.card("success"):
                    sheet.value(name, value)
        elif step.result is not None and step.result not in (*answers, *said, step.port):
            self._card("Result", step.result, "success")
        self._notes(notes)
        self._inside()
        self._route(None if error and notes.get("why", "") in error["message"] else notes.get("why"))
        self._reads()
        self._writes()
        if self._view.traced:
            self._history(*self._view.traced)

    def _card(self, title: str, value: Json, tone: str = "", mono: bool = False) -> None:
        self._sheet.section(title)
        with self._sheet.card(tone):
            self._sheet.value(title, value, mono=mono)

    def _step_link(self, step: TracedStep) -> Span:
        return link(wording.step_name(step.step), partial(self._hub.show_step, self._view, step, self._view.traced))

    def _call(self, call: TracedCall) -> None:
        sheet, started, answer = self._sheet, call.started, call.answer
        request, notes = started.request, (answer and answer.notes) or {}
        if started.kind == CallKind.DESCRIBE and not (answer and answer.error):
            return
        if started.kind == CallKind.MODEL:
            self._exchange(call, notes.get("sent") or request["messages"])
        elif started.kind in ASKS_A_PERSON:
            self._card("Asked", request["prompt"])
            if answer and not answer.error:
                self._card("Answer", answer.value, "success")
        else:
            self._request(started.kind, request)
            if answer and not answer.error:
                self._card("Answer", answer.value, "success")
        if answer and answer.source in _SOURCES:
            sheet.say(aside(_SOURCES[answer.source], "teal"), above=5)
        if failed := notes.get("failed_attempts"):
            sheet.section("Attempts")
            for number, error in enumerate(failed[-_MOST:], max(len(failed) - _MOST, 0) + 1):
                sheet.say(aside(f"{number}.  "), Span(wording.one_line(error["message"], 300), "danger"))
            outcome = "failed too" if answer and answer.error else "answered"
            sheet.say(aside(f"{len(failed) + 1}.  "), Span(outcome))
        self._notes(notes)

    def _request(self, kind: str, request: dict[str, Json]) -> None:
        if kind == CallKind.CODE:
            self._card("Code", request["source"], mono=True)
            if request["inputs"]:
                self._card("Inputs", request["inputs"])
            return
        is_tool = kind == CallKind.TOOL
        self._sheet.section("Call" if is_tool else kind, aside(f"   {request['tool']}" if is_tool else ""))
        with self._sheet.card():
            self._sheet.value("Request", request.get("args", request) if is_tool else request)

    def _exchange(self, call: TracedCall, messages: list[Message]) -> None:
        """One call to a model: the messages as they were sent, and the reply or what has streamed of it."""
        sheet, answer = self._sheet, call.answer
        request: ModelRequest = call.started.request
        reply: ModelReply | None = answer.value if answer else None
        exact = link(
            "exact request", partial(show_value, sheet, "Request", request | {"messages": messages}), small=True
        )
        sheet.section("Sent", aside("   "), exact)
        if (left_out := len(messages) - _MOST_MESSAGES) > 0:
            sheet.say(aside(f"{counted(left_out, 'earlier message')} are in the exact request."))
        for message in messages[-_MOST_MESSAGES:]:
            with sheet.card():
                sheet.say(Span(str(role_of(message)), "violet", strong=True, small=True))
                self._message(text_of(message), [one["function"] for one in tool_calls_of(message)])
        settings = dict(request.get("parameters") or {})
        if tools := request.get("tools"):
            settings["tools"] = [tool["name"] for tool in tools]
        model = model_label((reply and reply.get("model")) or call.started.version)
        facts = [model, wording.named_values(settings), "with a schema" if "schema" in request else ""]
        sheet.say(aside(" · ".join(filter(None, facts))), above=5)
        if not answer and (stream := self._run.streams.get(self._step.step)):
            reply = {"text": stream.text[-3000:], "reasoning": stream.reasoning}
        if reply and reply.get("reasoning"):
            self._card("Reasoning", reply["reasoning"])
        if reply and (answer or reply["text"]):
            usage = answer and answer.usage
            spent = f"   {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out" if usage else ""
            sheet.section("Reply", aside(spent))
            with sheet.card("success" if answer else "info"):
                self._message(reply["text"], reply.get("tool_calls", ()))

    def _message(self, text: str, calls: Sequence[FunctionCall | RequestedCall]) -> None:
        if text or not calls:
            self._sheet.value("Message", text)
        for call in calls[:_MOST]:
            arguments = wording.one_line(call["arguments"], 600)
            self._sheet.say(Span(f"{call['name']} ", "teal", strong=True, mono=True), Span(arguments, mono=True))

    def _notes(self, notes: dict[str, Json]) -> None:
        if notes.get("printed"):
            self._card("Printed", notes["printed"], mono=True)
        if notes.get("traceback"):
            self._card("Traceback", notes["traceback"], mono=True)
        for name, value in notes.items():
            if name not in _TOLD:
                self._sheet.say(
                    aside(f"{name.replace('_', ' ').capitalize()}: {wording.one_line(value, 400)}"), above=5
                )

    def _inside(self) -> None:
        if not (children := self._step.children):
            return
        self._sheet.section("Inside")
        for child in children[:_MOST]:
            status = self._run.status_of(child)
            said = wording.one_line(child.error["message"] if child.error else child.result, 70)
            said = wording.look_of(status).word.lower() if child.result is None and not child.error else said
            self._sheet.say(self._step_link(child), aside(f"  {said}", "danger" if child.error else "muted"))
        if len(children) > _MOST:
            self._sheet.say(aside(f"And {len(children) - _MOST:,} more, on the timeline."))

    def _route(self, why: str | None) -> None:
        step, trace = self._step, self._run.trace
        if not (why or step.port not in (None, "next")):
            return
        self._sheet.section("Why" if step.port in (None, "next") else "Wire taken")
        if step.port not in (None, "next"):
            plan = trace.program_of(step).plan
            targets = ", ".join(plan.ids[plan.wires[number].target] for number in trace.wires_taken(step))
            self._sheet.say(Span(str(step.port), strong=True), Span(f" → {targets or 'no wire'}"))
        if why:
            self._sheet.say(Span(wording.one_line(why, 1000), "muted"))

    def _reads(self) -> None:
        step, trace, sheet = self._step, self._run.trace, self._sheet
        moment = Moment(step, False)
        names = trace.reads(step)[:_MOST]
        if trace.node_of(step).role == "start":
            values, title = dict(islice(trace.state(step).items(), _MOST)), "Began with"
        else:
            values, title = {name: trace.value(step, name) for name in names}, "Read"
        if not step.in_graph and "]" in step.step[len(step.node_step.step) :]:
            values = {"item": state_at(trace, moment).get("item")} | values
        if values:
            sheet.section(title)
        for name, value in values.items():
            origin = partial(self._hub.show_writer, self._view, moment, (name,))
            said = aside("not set", "warning") if value is MISSING else Span(wording.one_line(value, 140))
            sheet.say(link(name, origin, strong=True), Span("  "), said, above=3)

    def _writes(self) -> None:
        step, sheet = self._step, self._sheet
        changes = [change for change in step.changes if change[0].isidentifier() and change[1] != Op.CLEAR_ERROR]
        if changes or step.edits:
            sheet.section("Wrote")
        for key, value in (step.edits or {}).items():
            sheet.say(Span(key, strong=True), aside("  set by you to  ", "violet"), Span(wording.one_line(value)))
        for key, op, value in changes[:_MOST]:
            before = self._run.trace.value(step, key) if op in (Op.SET, Op.SUM, Op.UNSET) else MISSING
            history = partial(self._hub.show_step, self._view, step, (Moment(step, True), key))
            said = "" if op in (Op.UNSET, Op.REMOVE, Op.DISCARD) else wording.one_line(value, 100)
            verb = "" if op == Op.SET else _VERBS.get(op, "cleared")
            sheet.say(link(key, history, strong=True), aside(f"  {verb} " if verb else "  "), Span(said), above=3)
            if before is not MISSING and not (op == Op.SET and wording.plainly_same(before, value)):
                sheet.say(aside(f"was {wording.one_line(before, 100)}"), above=0)

    def _history(self, moment: Moment, key: str) -> None:
        trace, sheet = self._run.trace, self._sheet
        writes = list(islice(trace.writes_to(moment.step, key, after=moment.after), _MOST + 1))
        sheet.section("History", aside(f"   {key}, newest first"))
        for write in writes[:_MOST]:
            writer = trace.by_id[write.by]
            at = duration((writer.ended or writer.started) - (trace.started or 0))
            sources = ", ".join(trace.reads(writer)[:6])
            said = f"{_VERBS[write.op]} {wording.one_line(write.operand, 80)}" if write.op in _VERBS else "cleared it"
            sheet.say(self._step_link(writer), Span(f" {said}"), above=5)
            sheet.say(aside(f"at {at}, from {sources}" if sources else f"at {at}"), above=0)
        if len(writes) > _MOST:
            oldest = trace.by_id[writes[-1].by]
            sheet.say(
                link("Earlier writes", partial(self._hub.show_step, self._view, oldest, (Moment(oldest, True), key))),
                above=5,
            )
        elif not writes:
            sheet.say(aside("No step wrote it: it is an input, a default, or from the conversation."))
